"""The page in a headless Chromium."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from gfxmatrix.matrix.selectors import select
from gfxmatrix.matrix.target_id import TargetId
from gfxmatrix.reports.formats import drawer
from tests.conftest import needs
from tests.reports.made_up import HOSTILE, expected, hostile_records, record, result, write_reports

LDS = {"resource": "lds", "required": 98304, "limit": 65536, "kernel": "matmul_kernel"}


def night(day):
    results = [
        result("pass", target, library, dtype, hardware=target == "gfx950", version=f"4.{day}")
        for target in ("gfx90a:xnack+", "gfx942", "gfx950", "gfx1010")
        for library in ("rocblas", "triton")
        for dtype in ("fp16", "bf16")
    ]
    for stages in 3, 4:
        place = {"target": "gfx90a:xnack+", "library": "triton", "params": {"stages": stages}}
        outcome, more = ("out_of_resources", LDS) if day else ("pass", {})
        results.append(result(outcome, version=f"4.{day}", **place, **more))
    known = expected("no_solution", link="https://tracker.invalid/1")
    return record(*results, result("no_solution", params={"n": 1}, expected=known), day=day)


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    needs(program, "chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a report. Any console message, error, alert or request fails the test."""
    trouble, contexts = [], []

    def open_page(records=None, fragment="", **options):
        url = write_reports(records or [night(0), night(1)], tmp_path).as_uri()
        contexts.append(browser.new_context(offline=True, **options))
        page = contexts[-1].new_page()
        for event in "console", "pageerror", "dialog":
            page.on(event, lambda happened: trouble.append(happened))
        page.on("request", lambda r: r.url.startswith((url, "blob:")) or trouble.append(r.url))
        page.goto(url + fragment)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not trouble


def shown(page):
    cells = page.locator("a.cell:visible:not(.dim)")
    return cells.evaluate_all("cells => cells.map(cell => cell.dataset.cell)")


def test_filter_open_a_cell_and_follow_its_address(visit):
    page = visit()
    page.get_by_role("searchbox").fill("MI300X mi355x rocblas bf16")
    assert shown(page) == ["gfx942/rocblas/bf16", "gfx950/rocblas/bf16"]
    page.get_by_label("Evidence").select_option("hardware")
    page.locator("a.cell:visible").click()
    expect(page.get_by_role("dialog")).to_contain_text("rocblas bf16 on gfx950")

    other = visit(fragment="#" + page.url.partition("#")[2])
    expect(other.get_by_role("dialog")).to_contain_text("ran on that GPU")
    assert shown(other) == ["gfx950/rocblas/bf16"]
    page.go_back()
    expect(page.get_by_role("dialog")).to_be_hidden()
    page.get_by_role("searchbox").fill("nonsense")
    assert shown(page) == []


def test_a_change_links_to_its_cause(visit):
    page = visit(permissions=["clipboard-read", "clipboard-write"])
    expect(page.locator("h1")).to_contain_text("2 cases regressed")
    page.locator("#changes").get_by_role("link", name="gfx90a:xnack+").click()
    opened = page.get_by_role("dialog")
    for text in (
        "Needs more shared memory (LDS) than the GPU has 2 cases",
        "98,304 required, limit 65,536",
        "matmul_kernel",
        "First broke on 2026-03-02. Changed then: triton 4.0 → 4.1",
    ):
        expect(opened).to_contain_text(text)
    opened.get_by_role("button", name="Copy").first.click()
    expect(opened.get_by_role("button", name="Copied")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()") == "gfxmatrix run --target gfx90a:xnack+"


def test_a_remembered_answer_and_a_probe_are_marked(visit):
    probe = result("crash", params={"n": 1}, expected=expected("out_of_resources", "probe"))
    page = visit([record(result(cached=True), probe)], "#cell=gfx950/rocblas/fp16")
    expect(page.locator("body")).to_contain_text("1 probe case")
    page.get_by_role("dialog").get_by_text("Passes").click()
    expect(page.get_by_role("dialog").get_by_text("cached")).to_have_count(1)


def test_the_keyboard_alone(visit):
    page = visit()
    page.keyboard.press("/")
    for key in ["Tab", "Tab", "Tab", "ArrowRight", "ArrowRight", "Enter"]:
        page.keyboard.press(key)
    link = page.get_by_role("dialog").get_by_role("link")
    expect(link).to_have_attribute("href", "https://tracker.invalid/1")
    page.keyboard.press("Escape")
    expect(page.locator('[data-cell="gfx950/rocblas/fp16"]')).to_be_focused()
    page.wait_for_url(lambda url: "cell=" not in url)


def test_the_table_reads_without_javascript(visit):
    page = visit(java_script_enabled=False)
    text = page.locator('[data-cell="gfx90a:xnack+/triton/fp16"]').inner_text()
    for part in "◐ partial", "fails: stages 3, 4", "dispatched", "2026-03-02":
        assert part in text
    assert "AMD: not listed" in page.locator("#targets th").last.inner_text()


def test_themes_phone_and_print(visit):
    def colour(page, selector="body"):
        return page.locator(selector).first.evaluate("e => getComputedStyle(e).backgroundColor")

    light = visit(color_scheme="light")
    dark = visit(color_scheme="dark", viewport={"width": 360, "height": 700})
    assert colour(light) != colour(dark)
    assert colour(light, "a.supported.hardware") != colour(light, "a.supported.dispatched")
    assert dark.evaluate("document.documentElement.scrollWidth") == 360
    dark.emulate_media(media="print")
    assert colour(dark) == colour(light)
    expect(dark.locator("#filters")).to_be_hidden()


@pytest.mark.parametrize("text", HOSTILE)
def test_text_stays_text(visit, text):
    page = visit(hostile_records(text))
    expect(page.locator("#faults")).to_contain_text(HOSTILE[text])
    page.locator("#changes a").first.click()
    expect(page.locator("#drawer pre").first).to_have_text(HOSTILE[text])
    assert [page.locator(tag).count() for tag in ("script", "img", "#drawer a")] == [2, 0, 0]


def test_a_large_cell_lists_every_case(visit, monkeypatch):
    monkeypatch.setattr(drawer, "FULL_CASES", 100)
    monkeypatch.setattr(drawer, "SAMPLE_CASES", 10)
    results = [result(params={"n": n}) for n in range(150)]
    page = visit([record(*results)], "#cell=gfx950/rocblas/fp16")
    page.get_by_role("button", name="50 more").click()
    assert (page.locator(".case").count(), page.locator(".name").count()) == (10, 140)


TARGETS = "gfx908 gfx90a:xnack+ gfx90a:xnack- gfx942 gfx950 gfx1030 gfx1100 gfx1151 gfx1200 gfx1201"


def wide_night(day):
    """A table that is wider and taller than any of the screens, under several findings."""
    results = [
        result("pass", target, library, dtype)
        for target in TARGETS.split()
        for library in ("hipblaslt", "rocblas", "triton")
        for dtype in ("fp32", "fp16", "bf16", "int8", "fp8_e4m3", "fp8_e5m2")
    ]
    for number, one in enumerate(results[:5] if day else ()):
        results[number] = result("failed", one.target, one.library, one.dtype, message=one.dtype)
    return record(*results, day=day)


@pytest.fixture(params=[390, 1280], ids=["phone", "desktop"])
def screen(request, visit):
    size = {"viewport": {"width": request.param, "height": 700}, "has_touch": request.param < 1000}
    return lambda fragment="", records=None: visit(
        records or [wide_night(0), wide_night(1)], fragment, **size
    )


def test_the_filter_selects_the_targets_that_the_command_line_would(visit):
    page = visit([wide_night(0)])
    queries = ["strix halo mi300x", "mi300x 7900 xtx", "Ryzen AI Max+ 395", "strix-halo", "cdna 3"]
    queries += ["cdna", "rdna4, MI355X", "gfx120x", "gfx9*", "!wave64", "wmma !rdna4", "fp8_fnuz"]
    queries += ["gfx90a:xnack+", "AMD Instinct MI210", "gfx12-generic"]
    for query in queries:
        page.get_by_role("searchbox").fill(f"{query} rocblas bf16")
        chosen = select(query)
        wanted = [t for t in TARGETS.split() if any(map(TargetId.parse(t).compatible_with, chosen))]
        assert sorted(shown(page)) == sorted(f"{target}/rocblas/bf16" for target in wanted), query


def test_the_filter_knows_datatypes_and_says_what_the_report_lacks(screen):
    page = screen()
    for query, rows, said in [
        ("f16 triton", ["triton/fp16"], "f16: fp16."),
        ("bfloat16 i8 rocblas", ["rocblas/bf16", "rocblas/int8"], "2 of 180 cells."),
        ("fp8 tri", ["triton/fp8_e4m3", "triton/fp8_e5m2"], "tri: triton."),
        ("triton rocblas half", ["rocblas/fp16", "triton/fp16"], "mi300x: gfx942."),
        ("RX 7800 XT fp32 triton", ["triton/fp32"], "This report has no RX 7800 XT (gfx1101)."),
        ("fp64", [], "This report has no fp64."),
        ("rtx4090 (", [], "Nothing in this report is called “rtx4090”."),
        ("RX 570 fp32 triton", ["triton/fp32"], "570, taken for RX 5700, Radeon RX 5700 XT"),
    ]:
        page.get_by_role("searchbox").fill(f"mi300x {query}")
        assert shown(page) == [f"gfx942/{row}" for row in rows], query
        expect(page.locator("#shown")).to_contain_text(said)
    page.get_by_role("searchbox").fill("RX 7800 XT")
    assert shown(page) == []
    page.get_by_role("searchbox").fill("w7900")
    expect(page.locator("#targets th:visible .product")).to_have_text("PRO W7900")


def test_a_stack_may_be_named_like_a_brand(visit):
    page = visit([record(*(result(stack=stack) for stack in ("amd", "debian")))])
    for query, stacks in ("amd mi355x", ["amd"]), ("radeon", ["amd", "debian"]):
        page.get_by_role("searchbox").fill(query)
        assert shown(page) == [f"gfx950/rocblas/fp16/{stack}" for stack in stacks]


def test_a_link_brings_the_table_into_view_or_says_that_its_cell_is_absent(screen):
    expect(screen("#q=mi300x").locator("a.cell:visible").first).to_be_in_viewport(ratio=1)
    absent = screen("#cell=gfx1101/rocblas/bf16").locator("#absent")
    expect(absent).to_have_text("This report has no cell gfx1101/rocblas/bf16.")
    expect(absent).to_be_in_viewport()


# Whether each corner of an element is on the screen, with nothing on top of it.
UNCOVERED = """(element) => {
  const box = element.getBoundingClientRect();
  return [box.left + 3, box.right - 3].every((x) => [box.top + 3, box.bottom - 3].every(
    (y) => element.contains(document.elementFromPoint(x, y))));
}"""


@pytest.mark.parametrize("screen", [390, 768, 1280], indirect=True)
def test_arrow_keys_keep_the_cell_and_its_headers_in_view(screen):
    page = screen()
    page.get_by_label("Evidence").focus()
    page.keyboard.press("Tab")
    moves = ["ArrowRight"] * 9 + ["ArrowDown"] * 17 + ["ArrowLeft"] * 9 + ["ArrowUp"] * 16
    check = f"""() => {{
      const cell = document.activeElement, place = cell.parentElement;
      const head = document.querySelector("#targets").cells[place.cellIndex];
      return [cell, head, place.parentElement.cells[0]].map({UNCOVERED});
    }}"""
    for key in moves:
        page.keyboard.press(key)
        assert page.evaluate(check) == [True] * 3, key
    expect(page.locator('[data-cell="gfx908/hipblaslt/fp16"]')).to_be_focused()
    expect(page.get_by_role("rowheader", name="hipblaslt fp16")).to_be_in_viewport()
    assert page.evaluate("document.documentElement.scrollWidth") == page.viewport_size["width"]


def test_the_header_stays_in_view_as_the_page_scrolls(screen):
    page = screen()
    page.locator('[data-cell="gfx908/triton/int8"]').evaluate("e => e.scrollIntoView(false)")
    expect(page.locator("#targets th").first).to_be_in_viewport(ratio=1)


def test_opening_and_closing_a_cell(screen):
    page = screen()
    panel, cell = page.get_by_role("dialog"), page.locator('[data-cell="gfx908/hipblaslt/fp32"]')
    start = page.url
    cell.dblclick(delay=30)
    expect(panel.locator("pre").first).to_be_visible()

    box = panel.locator("pre").first.bounding_box()
    page.mouse.move(box["x"] + box["width"] - 9, box["y"] + 9)
    page.mouse.down()
    page.mouse.move(1, box["y"] + 9)
    page.mouse.up()
    expect(panel).to_be_visible()

    panel.evaluate("e => { e.firstChild.style.height = '3000px'; e.scrollTop = 2000 }")
    close = panel.get_by_role("button", name="Close")
    assert close.evaluate(UNCOVERED)
    close.tap() if page.viewport_size["width"] < 1000 else close.click()
    page.wait_for_url(start)
    expect(cell).to_be_focused()
    page.go_back()
    assert "cell=" not in page.url


def test_escape_returns_to_the_link_or_the_cell(screen):
    page = screen("#cell=gfx1201/triton/int8")
    expect(page.get_by_role("dialog")).to_be_visible()
    page.keyboard.press("Escape")
    cell = page.locator('[data-cell="gfx1201/triton/int8"]')
    expect(cell).to_be_focused()
    assert cell.evaluate(UNCOVERED)
    link = page.locator("#changes a").first
    link.click()
    expect(page.get_by_role("dialog")).to_be_visible()
    page.keyboard.press("Escape")
    expect(link).to_be_focused()


def test_a_refused_cell_leads_to_what_works(screen):
    refused = result("missing_kernels", "gfx942", "hipblaslt", versions={"build": "therock"})
    lacking = result("no_solution", "gfx942", "hipblaslt", "mxfp4")
    page = screen(records=[record(refused, lacking, result("pass", "gfx942"))])
    cell, other = page.locator("a.not_in_build"), page.locator("a.gpu_cannot")
    for text in "not in this build", "no kernels in ROCm from TheRock", "works: rocblas":
        expect(cell).to_contain_text(text)
    colours = [one.locator("b").evaluate("e => getComputedStyle(e).color") for one in (cell, other)]
    assert colours[0] != colours[1]
    expect(page.locator("#targets .product")).to_have_text("MI325X, MI300X, MI300A")
    cell.click()
    page.get_by_role("dialog").get_by_role("link", name="rocblas").click()
    expect(page.get_by_role("dialog").get_by_role("heading")).to_have_text("rocblas fp16 on gfx942")
    page.go_back()
    expect(page.get_by_role("dialog").get_by_role("heading")).to_contain_text("hipblaslt fp16")
    page.go_forward()
    expect(page.get_by_role("dialog").get_by_role("heading")).to_contain_text("rocblas fp16")
    page.keyboard.press("Escape")
    page.wait_for_url("**/index.html")
    expect(cell).to_be_focused()


def test_a_link_to_what_the_report_no_longer_has_shows_nothing_else_in_its_place(visit):
    assert shown(visit(fragment="#state=not_in_build")) == []
    expect(visit(fragment="#q=gfx90a:xnack-").locator("#shown")).to_contain_text("no gfx90a:xnack-")
    page = visit(fragment="#cell=gfx950/rocblas/fp16&case=gemm n:7")
    expect(page.get_by_role("dialog")).to_contain_text("This cell has no case gemm n:7.")


def test_the_changed_filter_has_every_kind_of_bad_news(visit):
    def night(*outcomes, day):
        cases = zip(outcomes, ("fp32", "fp16", "bf16"), strict=True)
        return record(*(result(outcome, dtype=dtype) for outcome, dtype in cases), day=day)

    nights = [night("pass", "no_solution", "pass", day=0), night("pass", "crash", "not_run", day=1)]
    assert shown(visit(nights, "#state=changed")) == ["gfx950/rocblas/fp16", "gfx950/rocblas/bf16"]


def test_going_to_the_table_takes_the_focus_along_and_a_librarys_name_stays_whole(screen):
    page = screen("#q=mi300x mi355x bf16")
    page.get_by_role("link", name="Go to the table").press("Enter")
    expect(page.locator("a.cell:visible").first).to_be_focused()
    assert page.locator("th small:visible").first.bounding_box()["height"] < 20


def test_history_is_in_words_and_a_flaky_case_links_to_itself(screen):
    def one_night(day):
        steady = result("crash" if day > 2 else "pass", params={"n": 1}, version=f"4.{day > 2:d}")
        return record(steady, result("failed" if day % 2 else "pass", params={"n": 2}), day=day)

    page = screen(records=[one_night(day) for day in range(5)])
    page.locator("#flaky a").click()
    panel = page.get_by_role("dialog")
    expect(panel.locator(".group[open] .case[open] summary")).to_contain_text("gemm n:2")
    for text in "2026-03-04 to 2026-03-05✗ broken", "First broke on 2026-03-04":
        expect(panel).to_contain_text(text)
    for text in "the last 14 nights", "amber if it is from before":
        expect(page.locator(".legend")).to_contain_text(text)


def test_a_lost_answer_is_red_and_keeps_what_it_was(visit):
    page = visit([record(result()), record(result("not_run", cause="load_error"), day=1)])
    expect(page.locator("h1.bad")).to_have_text("1 answer lost (0 of 1 case answered)")
    page.locator("#lost a").click()
    expect(page.get_by_role("dialog")).to_contain_text("pass on 2026-03-01, with rocblas 4.4")


def test_the_theme_is_remembered_and_copy_resets(visit):
    page = visit(color_scheme="light", permissions=["clipboard-write"])
    page.get_by_role("button", name="Switch theme").click()
    page.clock.install()
    page.reload()
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")
    page.locator("a.cell").first.click()
    page.get_by_role("button", name="Copy").click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    page.clock.run_for(3000)
    expect(page.get_by_role("button", name="Copied")).to_be_hidden()
