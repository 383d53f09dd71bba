"""A cell answers the reader's question: can I use this here, and if not, what instead?"""

import io
import json

import pytest

from gfxmatrix.matrix.outcomes import Cause, Evidence
from gfxmatrix.matrix.results import Expected, OurLimit
from gfxmatrix.reports.formats.terminal import print_summary
from gfxmatrix.reports.model.findings import by_cause
from tests.reports.made_up import Site, expected, only_cell, record, report, result, write_reports

DEBIAN = {"versions": {"build": "debian", "rocblas": "5.2"}}


def cells(*records):
    return {str(key): cell for key, cell in report(*records).table.cells.items()}


def computes(target, bf16, **fields):
    return [
        result("pass", target, params={"compute": "fp32"}),
        result(bf16, target, params={"compute": "bf16"}, **fields),
    ]


def states(*records):
    return [cell.state for cell in cells(*records).values()]


def test_a_combination_that_no_gpu_offers_colours_no_cell_and_is_still_listed():
    run = record(*computes("gfx942", "not_implemented"), *computes("gfx950", "not_implemented"))
    for cell in cells(run).values():
        assert (cell.state, cell.note) == (
            "supported",
            "except compute bf16, refused on every GPU tested",
        )
        assert cell.outcomes == {"pass": 1, "not_implemented": 1}


@pytest.mark.parametrize(
    ("here", "there"),
    [
        ("not_implemented", "pass"),
        ("not_implemented", "not_run"),
        ("no_solution", "no_solution"),
        ("failed", "failed"),
    ],
)
def test_any_other_refusal_does(here, there):
    assert states(record(*computes("gfx942", here), *computes("gfx950", there)))[0] == "partial"


def test_a_combination_that_used_to_work_colours_every_cell():
    nights = [
        record(*computes("gfx942", outcome), *computes("gfx950", outcome), day=day)
        for day, outcome in enumerate(["pass", "not_implemented", "not_implemented"])
    ]
    assert states(*nights) == ["partial", "partial"]


@pytest.mark.parametrize(("every_target", "state"), [(True, "supported"), (False, "partial")])
def test_with_one_gpu_only_a_rule_for_every_gpu_can_say_so(every_target, state):
    rule = expected("not_implemented", every_target=every_target)
    assert states(record(*computes("gfx942", "not_implemented", expected=rule))) == [state]


@pytest.mark.parametrize(
    ("one", "status", "note"),
    [
        (result("missing_kernels", **DEBIAN), "not_in_build", "no kernels in ROCm from Debian"),
        (
            result("missing_kernels", library_path="/usr/lib/x86_64-linux-gnu/librocblas.so.5"),
            "not_in_build",
            "no kernels in ROCm from Debian",
        ),
        (
            result("missing_kernels", suite="check", library="hip", **DEBIAN),
            "not_in_build",
            "no kernels",
        ),
        (result("missing_kernels", dtype="tf32"), "not_in_build", "no kernels"),
        (result("missing_kernels", "gfx90a", dtype="fp8_e4m3"), "gpu_cannot", "no OCP fp8"),
        (result("no_solution", dtype="fp8_e4m3fnuz"), "gpu_cannot", "no FNUZ fp8"),
        (result("no_solution", "gfx908", params={"sparse": "a"}), "gpu_cannot", "no sparse"),
        (
            result("failed", "gfx908", dtype="mxfp4", expected=expected("failed")),
            "gpu_cannot",
            "no mxfp4",
        ),
        (result("failed", "gfx908", dtype="mxfp4"), "broken", "failed"),
        (result("crash", "gfx908", dtype="mxfp4", expected=expected("crash")), "broken", "crash"),
        (result("failed", dtype="mxfp4", expected=expected("failed")), "broken", "failed"),
        (result("pass", "gfx908", dtype="mxfp4"), "supported", ""),
        (result("no_solution"), "unsupported", "no solution"),
        (result("fallback"), "falls_back", ""),
        (result(suite="check"), "unknown", "passed, but its kernels were not executed"),
        (
            result(
                "no_solution", dtype="tf32", expected=Expected(("fallback", "no_solution"), "r")
            ),
            "unsupported",
            "no tf32 instructions, and no fallback",
        ),
        (
            result("missing_kernels", expected=expected("missing_kernels"), **DEBIAN),
            "not_in_build",
            "known: a known reason",
        ),
        (
            result("no_solution", expected=expected("no_solution")),
            "unsupported",
            "known: a known reason",
        ),
        (
            result("no_solution", expected=Expected(("pass", "no_solution"), "r")),
            "unsupported",
            "no solution",
        ),
        (result("no_solution", expected=expected("fallback")), "unsupported", "no solution"),
        (
            result("missing_kernels", "gfx942", dtype="fp8_e4m3"),
            "gpu_cannot",
            "no OCP fp8 instructions, and no kernels in this build",
        ),
        (
            result("out_of_resources", resource="lds"),
            "gpu_cannot",
            "these cases need more shared memory (LDS) than it has",
        ),
        (
            result("not_implemented", library="migraphx", details={"routed_to": "rocblas"}),
            "unsupported",
            "sent to rocblas: not implemented",
        ),
    ],
)
def test_why_a_cell_is_not_supported(one, status, note):
    cell = only_cell(report(record(one)))
    assert cell.status == status
    assert cell.note.startswith(note) if note else not cell.note


def test_a_build_that_lacks_a_gpu_reads_differently_from_a_gpu_that_cannot(tmp_path):
    run = record(
        result("missing_kernels", dtype="fp8_e4m3", expected=expected("missing_kernels"), **DEBIAN),
        result("no_solution", "gfx942", dtype="fp8_e4m3", expected=expected("no_solution")),
        selectors=["mi300x, MI350X"],
    )
    page = write_reports([run], tmp_path).read_text()
    site = Site(tmp_path)
    print_summary(run.results, run.header, terminal := io.StringIO())
    for text in page, site.summary, terminal.getvalue():
        for words in "◇ not in this build", "⊘ this GPU cannot", "5.2 from Debian", "MI300X":
            assert words in text
    assert "MI325X" not in site.summary + terminal.getvalue()
    assert site.badge("gfx950") == "not in this build (Debian)"
    assert site.badge("gfx942") == "this GPU cannot"
    assert [(one["state"], one["builds"]) for one in site.cells.values()] == [
        ("unsupported", []),
        ("unsupported", ["Debian"]),
    ]
    targets = json.loads((tmp_path / "support.json").read_text())["targets"]
    assert [one["asked_for"] for one in targets] == [["MI300X"], ["MI350X"]]


def test_a_cell_counts_the_passes_whose_numbers_were_checked():
    evidence = ["hardware", "emulated", "dispatched", "compiled"]
    run = record(
        *(result(params={"n": n}, evidence=Evidence(one)) for n, one in enumerate(evidence))
    )
    assert only_cell(report(run)).checked_text == "2 of 4 checked"
    assert only_cell(report(record(result(suite="check", hardware=True)))).checked_text == ""


def test_a_pass_that_was_not_executed_says_why(tmp_path):
    limit = OurLimit(Cause.TOO_LARGE, "it needs 9e12 operations")
    run = record(result(our_limit=limit), result(params={"n": 1}, evidence=Evidence.EMULATED))
    for text in everywhere(run, tmp_path):
        assert "Numbers not checked" in text
        assert "it needs 9e12 operations" in text


def gemm(outcome, library="hipblaslt", dtype="fp8_e4m3", trans="NT", target="gfx942", **fields):
    params = {"trans": trans, "shape": "8x8x8"} | fields.pop("params", {})
    fields.setdefault("evidence", Evidence.NONE if outcome == "not_run" else Evidence.EMULATED)
    return result(outcome, target, library, dtype, params=params, **fields)


@pytest.mark.parametrize(
    ("other", "instead"),
    [
        (gemm("pass", "rocblas"), "rocblas"),
        (gemm("pass", dtype="fp8_e4m3fnuz"), "fp8_e4m3fnuz"),
        (gemm("pass", "triton", "fp8_e4m3fnuz"), "triton fp8_e4m3fnuz"),
        (gemm("pass", trans="TN"), "trans TN"),
        (gemm("pass", stack="rocm72"), "rocm72"),
        (gemm("pass", "migraphx", suite="routing"), "migraphx (other cases)"),
        (gemm("pass", "rocblas", evidence=Evidence.DISPATCHED), "rocblas (not checked)"),
        (gemm("fallback", "triton"), "triton (falls back)"),
        (gemm("pass", "rocblas", target="gfx950"), ""),
        (gemm("pass", dtype="fp16"), ""),
        (gemm("wrong_result", "triton"), ""),
        (gemm("pass", "hipsparselt", suite="sparse", params={"sparse": "a"}), ""),
        (result("pass", "gfx942", "hip", "fp8_e4m3", suite="waves"), ""),
    ],
)
def test_what_works_instead(other, instead):
    cell = cells(record(gemm("no_solution"), other))["gfx942/hipblaslt/fp8_e4m3"]
    assert cell.instead == instead


def test_an_alternative_must_have_passed_the_very_problem_and_still_pass_it():
    partial = [gemm("pass"), gemm("no_solution", params={"out": "fp32"})]
    name = "gfx942/hipblaslt/fp8_e4m3"
    assert cells(record(*partial, gemm("pass", "rocblas")))[name].instead == ""
    nights = [
        record(gemm("no_solution"), gemm(outcome, "rocblas"), day=day)
        for day, outcome in enumerate(["pass", "not_run"])
    ]
    assert cells(*nights)[name].instead == ""
    both = [gemm(outcome, "rocblas", trans=t) for outcome, t in (("pass", "NN"), ("failed", "NT"))]
    run = record(gemm("no_solution"), gemm("no_solution", trans="NN"), *both)
    assert cells(run)[name].instead == "rocblas (for 1 of 2)"


def instead(*records):
    return next(
        cell.instead for cell in cells(*records).values() if cell.key.library == "hipblaslt"
    )


def test_an_alternative_comes_with_what_speaks_against_it():
    refused, passes = gemm("no_solution"), gemm("pass", "triton")
    wrong = gemm("wrong_result", "triton", trans="TT")
    assert instead(record(refused, passes, wrong)) == "triton (broken in other cases)"
    assert instead(record(passes), record(refused, day=40)) == "triton (older result)"
    nights = [
        record(refused, gemm("pass" if n % 2 else "crash", "triton"), day=n) for n in range(4)
    ]
    assert instead(*nights) == "triton (flaky)"
    others = [gemm("no_solution", params={"epilogue": name}) for name in ("bias", "relu")]
    assert instead(record(refused, *others, passes)) == "triton (for 1 of 3)"
    assert (
        instead(record(gemm("no_solution", suite="sparse", params={"sparse": "a"}), passes))
        == "triton (dense)"
    )


def test_what_every_gpu_refuses_is_no_gap_in_an_alternative():
    old = [
        result("missing_kernels", "gfx942", stack="a", params={"compute": c})
        for c in ("fp32", "bf16")
    ]
    rule = expected("not_implemented", every_target=True)
    new = [
        result("pass", "gfx942", stack="b", params={"compute": "fp32"}, hardware=True),
        result("not_implemented", "gfx942", stack="b", params={"compute": "bf16"}, expected=rule),
    ]
    assert cells(record(*old, *new))["gfx942/rocblas/fp16/a"].instead == "b"


def test_tests_of_one_name_in_two_programs_are_told_apart():
    tests = [
        result("failed", suite="check", params={"program": one, "test": "A.b"}) for one in "xy"
    ]
    assert by_cause(tests)[0].tests == ["x: A.b", "y: A.b"]


def test_the_best_kind_of_alternative_hides_the_rest():
    weaker = gemm("fallback", "triton"), gemm("pass", "migraphx", suite="routing")
    assert instead(record(gemm("no_solution"), gemm("pass", "rocblas"), *weaker)) == "rocblas"


def test_a_library_that_the_case_tried_for_itself_is_an_alternative():
    route = {"routed_to": "rocblas", "served_by": "hipblaslt"}
    cell = only_cell(report(record(gemm("not_implemented", "migraphx", details=route))))
    assert cell.instead == "hipblaslt"
    run = record(gemm("not_implemented", "migraphx", details=route), gemm("missing_kernels"))
    assert cells(run)["gfx942/migraphx/fp8_e4m3"].instead == ""


@pytest.mark.parametrize(
    ("other", "status", "note"),
    [
        (
            result("fallback", "gfx1100", dtype="tf32"),
            "unsupported",
            "no tf32 instructions, and no fallback as on gfx1100",
        ),
        (result("pass", "gfx1151", dtype="tf32", stack="new"), "unsupported", "no solution"),
        (result("pass", "gfx1151", "triton", "tf32"), "unsupported", "no solution"),
        (result("pass", "gfx942", dtype="tf32"), "gpu_cannot", "no tf32 instructions"),
        (
            result("pass", "gfx1151", "pytest", "tf32", suite="tests"),
            "gpu_cannot",
            "no tf32 instructions",
        ),
    ],
)
def test_a_gpu_is_not_blamed_for_what_was_done_without_its_instructions(other, status, note):
    cell = cells(record(result("no_solution", "gfx1151", dtype="tf32"), other))[
        "gfx1151/rocblas/tf32"
    ]
    assert (cell.status, cell.note) == (status, note)


@pytest.mark.parametrize(
    ("targets", "suite"), [("gfx1200 gfx1201", "gemm"), ("gfx942 gfx1201", "tests")]
)
def test_neither_one_family_nor_a_users_test_shows_what_a_library_offers_nowhere(targets, suite):
    cases = [
        result(outcome, target, suite=suite, params={"test": outcome})
        for target in targets.split()
        for outcome in ("pass", "not_implemented")
    ]
    assert states(record(*cases)) == ["partial", "partial"]


def test_a_badge_counts_cases_that_need_too_much_of_the_gpu(tmp_path):
    known = expected("out_of_resources")
    write_reports(
        [record(result(), result("out_of_resources", dtype="bf16", expected=known))], tmp_path
    )
    assert Site(tmp_path).badge("gfx950").startswith("1 of 2 supported")


def everywhere(run, out):
    """The page, the Markdown and the terminal's output."""
    page = write_reports([run], out).read_text()
    print_summary(run.results, run.header, terminal := io.StringIO())
    return page, Site(out).summary, terminal.getvalue()


def test_every_format_says_which_cases_fail_or_have_no_answer(tmp_path):
    known = expected("no_solution")
    run = record(
        *(
            result(outcome, params={"wave": wave})
            for outcome, wave in (("pass", 32), ("not_run", 64))
        ),
        gemm("pass", trans="TN"),
        gemm("no_solution", expected=known),
    )
    for text in everywhere(run, tmp_path):
        for words in "no answer: wave 64", "fails: trans NT", "orks: trans TN":
            assert words in text


def test_a_column_names_only_the_virtual_product_whose_answers_stand():
    def run(product, day):
        fields = {"selectors": ["mi300x,mi300a"], "virtual_products": {"gfx942": product}}
        return record(result(target="gfx942"), day=day, **fields)

    [column] = report(run("MI300X", 0), run("MI300A", 1)).table.columns
    assert column.caption == "MI300A"


def test_a_column_names_the_product_that_answered_beside_the_one_asked_for(tmp_path):
    platforms = {"gfx942": {"product": "AMD Instinct MI325X"}}
    run = record(result(target="gfx942", hardware=True), selectors=["mi300x"], platforms=platforms)
    for text in everywhere(run, tmp_path):
        assert "MI300X" in text
        assert "ran on MI325X" in text


def test_a_finding_names_only_the_places_that_have_it():
    places = [("gfx942", "a"), ("gfx950", "a"), ("gfx950", "b")]
    (finding,) = by_cause(result("crash", target, stack=stack) for target, stack in places)
    assert finding.where == "rocblas fp16 on gfx942, gfx950 in a; rocblas fp16 on gfx950 in b"


def test_operands_of_two_flavours_are_explained():
    run = record(
        gemm("pass", target="gfx950"),
        gemm("no_solution", target="gfx950", params={"b": "fp8_e5m2fnuz"}),
    )
    made = report(run)
    assert "one operand is OCP fp8 and the other FNUZ" in made.unexpected[0].title
    assert only_cell(made).state == "supported"


def test_a_finding_names_its_tests_and_their_lines_once(tmp_path):
    def test(number):
        own = {"params": {"test": f"test_a.py::test_{number}"}, "location": f"test_a.py:{number}"}
        return result("failed", suite="check", message="fixture 'gpu2' not found", **own)

    run = record(*map(test, range(163)))
    write_reports([run], tmp_path)
    site = Site(tmp_path)
    print_summary(run.results, run.header, terminal := io.StringIO())
    (annotation,) = site.errors
    for text in terminal.getvalue(), site.summary, annotation:
        assert text.count("fixture 'gpu2' not found") == 1
        assert "test_1 at test_a.py:1" in text
        assert "158 more" in text
