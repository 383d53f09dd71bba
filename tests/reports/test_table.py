import io

import pytest

from gfxmatrix.matrix.outcomes import Evidence
from gfxmatrix.matrix.targets import known_targets
from gfxmatrix.reports.formats.terminal import print_summary
from gfxmatrix.reports.model.findings import by_cause
from gfxmatrix.reports.model.table import official_support
from tests.reports.made_up import expected, only_cell, record, report, result


def cell_of(*results):
    return only_cell(report(record(*results)))


@pytest.mark.parametrize(
    ("outcomes", "state"),
    [
        ("pass pass", "supported"),
        ("pass not_run", "supported"),
        ("pass not_implemented", "partial"),
        ("pass compile_error", "partial"),
        ("fallback", "partial"),
        ("missing_kernels not_implemented", "unsupported"),
        ("pass pass wrong_result", "broken"),
        ("pass crash", "broken"),
        ("failed not_implemented", "broken"),
        ("not_run", "unknown"),
        ("pass runner_fault", "unknown"),
        ("no_solution runner_fault", "unknown"),
    ],
)
def test_state(outcomes, state):
    results = [result(outcome, params={"n": n}) for n, outcome in enumerate(outcomes.split())]
    assert cell_of(*results).state == state


def test_an_interrupted_cell_is_not_supported():
    cell = cell_of(result(), result("not_run", params={"n": 2}, cause="interrupted"))
    assert (cell.state, cell.note) == ("unknown", "no answer: n 2. 1 of 2 answered")


@pytest.mark.parametrize(
    ("role", "outcome"), [("probe", "out_of_resources"), ("canary", "wrong_result")]
)
def test_probes_and_canaries_never_colour_a_cell_but_show_when_unexpected(role, outcome):
    planted = {"params": {"n": 2}, "expected": expected(outcome, role)}
    cell = cell_of(result(), result(outcome, **planted))
    assert (cell.state, cell.unexpected) == ("supported", [])
    cell = cell_of(
        result("missing_kernels", expected=expected("missing_kernels")), result(**planted)
    )
    assert (cell.state, len(cell.unexpected)) == ("unsupported", 1)


def test_a_cell_claims_its_weakest_evidence():
    assert cell_of(result(hardware=True), result(params={"n": 2})).evidence is Evidence.DISPATCHED


@pytest.mark.parametrize(
    ("fails", "note"),
    [
        (lambda trans, compute: compute == "bf16", "fails: compute bf16"),
        (lambda trans, compute: trans[1] == "T", "fails: trans NT, TT"),
        (lambda *axes: axes == ("TT", "bf16"), "fails: compute bf16 with trans TT"),
    ],
)
def test_partial_says_which_cases_fail(fails, note):
    results = [
        result("no_solution" if fails(t, c) else "pass", params={"trans": t, "compute": c})
        for t in ("NN", "NT", "TN", "TT")
        for c in ("fp32", "bf16")
    ]
    assert cell_of(*results).note == note


def test_one_cause_across_targets_and_figures_but_not_across_statuses():
    messages = ["gfx90a: status 6 at 0x7f00 after 12 ms", "gfx1100: status 6 at 0x1 after 3.5 ms"]
    messages.append("gfx90a: status 7 at 0x7f00 after 12 ms")
    causes = by_cause(result("failed", message=message) for message in messages)
    assert [len(cause.results) for cause in causes] == [2, 1]


def test_what_was_expected_instead_does_not_split_a_cause():
    (cause,) = by_cause([result("crash", expected=expected("no_solution")), result("crash")])
    assert cause.expectation == ""


def test_columns_go_by_family_and_say_what_amd_lists():
    made = report(record(*(result(target=t) for t in ("gfx1010", "gfx9999", "gfx90a:xnack+"))))
    assert [(c.target, c.family, c.official) for c in made.table.columns] == [
        ("gfx90a:xnack+", "CDNA2", True),
        ("gfx1010", "RDNA1", False),
        ("gfx9999", "Other", False),
    ]
    assert official_support().targets <= known_targets().targets.keys()


def test_the_terminal_fits_ten_targets_and_tells_each_cause_once():
    targets = [target.name for target in known_targets() if target.family == "RDNA2"]
    targets += ["gfx1100", "gfx1150", "gfx1151"]
    absent = {"cause": "not_installed", "message": "not installed: get it"}
    run = record(
        *(result("pass", t, "hipsparselt", "fp8_e4m3fnuz") for t in targets),
        *(result("missing_kernels", t, message=f"no file for {t}") for t in targets[-2:]),
        *(result("not_run", t, "migraphx", **absent) for t in targets),
    )
    print_summary(run.results, run.header, file := io.StringIO())
    lines = file.getvalue().splitlines()
    assert max(map(len, lines)) <= 100
    assert lines[1].split() == targets
    assert lines[3].count("✓ disp") == 10
    assert ["migraphx", "not", "installed"] in [line.split() for line in lines]
    assert [line for line in lines if "$" in line] == ["    $ gfxmatrix run --target gfx1150"]
    assert lines[-3:] == [
        "  migraphx, 10 cases: not installed: get it",
        "",
        "2 unexpected results (12 of 22 cases answered).",
    ]
