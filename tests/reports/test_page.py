"""The page in a headless Chromium."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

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
    return [cell.get_attribute("data-cell") for cell in cells.all()]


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
