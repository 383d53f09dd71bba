import tomllib

import pytest

from gfxmatrix.matrix.expansion import expand
from gfxmatrix.matrix.expectations import Expectations
from gfxmatrix.matrix.file import load_matrix
from gfxmatrix.matrix.outcomes import Outcome
from gfxmatrix.matrix.results import result_of
from tests.reports.made_up import cli, expected, record, result, save

MATRIX = """\
# Ours.
targets = ["gfx1100", "gfx1151", "gfx90a:xnack+", "gfx90a"]  # the ones we ship to

[[grid.resources]]
kernel   = "softmax"   # odd spacing
warps = [4, 8]
# the end"""


@pytest.fixture
def path(tmp_path):
    (tmp_path / "gfxmatrix.toml").write_text(MATRIX)
    return tmp_path / "gfxmatrix.toml"


def accept(path, fails, *options, ran=lambda case: True):
    """Returns the rules, having checked that they expect the failures and nothing else."""
    cases = [case for case in expand(load_matrix(path)) if ran(case)]
    results = [result_of(c, Outcome.CRASH if fails(c) else Outcome.PASS) for c in cases]
    cli("accept", save(path.parent, record(*results)), "--matrix", path, *options)
    matrix = load_matrix(path)
    known = Expectations(matrix.expectations)
    assert {c.id for c in expand(matrix) if known.of(c)} == {c.id for c in cases if fails(c)}
    return tomllib.loads(path.read_text(encoding="utf-8-sig"))["expect"]


def test_one_cause_becomes_one_rule_and_the_file_is_kept(path):
    rules = accept(path, lambda c: c.target in ("gfx1100", "gfx1151"), "--reason", 'a "bug"\n')
    assert rules == [
        {
            "suite": "resources",
            "library": "triton",
            "target": ["gfx1100", "gfx1151"],
            "dtype": ["fp32", "fp16", "bf16"],
            "kernel": "softmax",
            "width": 1000,
            "warps": [4, 8],
            "outcome": "crash",
            "reason": 'a "bug"\n',
        }
    ]
    assert path.read_text().startswith(MATRIX)


@pytest.mark.parametrize("later", ["warps = [4, 8, 16]", "warps = [4, 8]\nwidth = [1000, 64]"])
def test_a_case_that_is_added_later_is_not_accepted(path, later):
    accept(path, lambda c: c.target == "gfx1100")
    before = {case.id for case in expand(load_matrix(path))}
    path.write_text(path.read_text().replace("warps = [4, 8]", later, 1))
    new = [case for case in expand(load_matrix(path)) if case.id not in before]
    assert set(covered(path, *new)) == {False}


def test_an_axis_that_explains_the_failures_is_named(path):
    (rule,) = accept(path, lambda c: c.target == "gfx1100" and c.params["warps"] == 8)
    assert rule["warps"] == 8


def test_cases_that_the_run_left_out_are_not_accepted(path):
    accept(path, lambda c: c.target == "gfx1100", ran=lambda c: c.dtype == "fp16")


def test_a_rule_does_not_spill_onto_another_target_id(path):
    (rule,) = accept(path, lambda c: c.target == "gfx90a")
    assert len(rule["id"]) == 6


def test_accepting_twice_changes_nothing(path):
    accept(path, lambda c: c.target == "gfx1100")
    before = path.read_bytes()
    accept(path, lambda c: c.target == "gfx1100")
    assert path.read_bytes() == before


def test_a_file_from_windows_keeps_its_form(path):
    path.write_bytes(before := ("\ufeff" + MATRIX).replace("\n", "\r\n").encode())
    accept(path, lambda c: c.target == "gfx1100")
    assert path.read_bytes().startswith(before)
    assert b"\n" not in path.read_bytes().replace(b"\r\n", b"")


def test_expectations_written_inline_are_extended(path):
    path.write_text("expect = []  # none yet\n" + MATRIX)
    accept(path, lambda c: c.target == "gfx1100")
    assert "# none yet" in path.read_text()


def test_faults_and_canaries_are_never_accepted(path):
    canary = result("crash", dtype="bf16", expected=expected("wrong_result", "canary"))
    cli("accept", save(path.parent, record(result("runner_fault"), canary)), "--matrix", path)
    assert path.read_text() == MATRIX


def test_a_flaky_case_may_also_pass_and_a_missing_file_is_created(tmp_path):
    path = tmp_path / "new.toml"
    run = save(tmp_path, record(result("crash", suite="check", library="mine", flaky=True)))
    assert "[[expect]]" in cli("accept", run, "--matrix", path, "--dry-run").stdout
    assert not path.exists()
    cli("accept", run, "--matrix", path)
    assert tomllib.loads(path.read_text())["expect"][0]["outcome"] == ["crash", "pass"]


def own(name, outcome="failed", **fields):
    fields = {"suite": "check", "library": "pytest", "dtype": "any"} | fields
    return result(outcome, **{"params": {"test": name}} | fields)


def covered(path, *cases):
    known = Expectations(load_matrix(path).expectations)
    return [known.of(case) is not None for case in cases]


@pytest.mark.parametrize("name", ["a.py::test_bug[1-x]", "test *", " odd, name ", "123"])
@pytest.mark.parametrize("axis", ["test", "command"])
def test_a_rule_for_a_users_test_names_it_and_hides_no_other(path, axis, name):
    def case(text):
        return own("", params={axis: text})

    cli("accept", save(path.parent, record(case(name))), "--matrix", path)
    others = case("test other"), case(name + "2"), own("", params={axis: name}, target="gfx942")
    assert covered(path, case(name), *others) == [True, False, False, False]


def test_cases_that_this_matrix_does_not_list_are_named_by_id(path):
    failed, other = (result("crash", params={"shape": shape}) for shape in ("1x1x1", "2x2x2"))
    cli("accept", save(path.parent, record(failed)), "--matrix", path)
    assert covered(path, failed, other) == [True, False]


def test_a_lost_answer_is_accepted_only_on_request_and_an_accident_never(path):
    gone = own("a", "not_run", cause="skipped")
    cut_off = own("b", "not_run", cause="interrupted")
    save(path.parent, record(own("a", "pass"), own("b", "pass")))
    save(path.parent, record(gone, cut_off, day=1))
    cli("accept", path.parent, "--matrix", path)
    assert path.read_text() == MATRIX
    cli("accept", path.parent, "--matrix", path, "--unanswered")
    assert covered(path, gone, cut_off, own("a")) == [True, False, False]


def test_a_test_marked_xfail_needs_no_rule(path):
    cli(
        "accept", save(path.parent, record(own("a", expected=expected("failed")))), "--matrix", path
    )
    assert path.read_text() == MATRIX


def test_accepting_the_lost_tests_of_a_skipped_module_ends_their_loss(path):
    module = own("a.py", "not_run", cause="skipped")
    save(path.parent, record(own("a.py::test", "pass"), own("b", "pass")))
    save(path.parent, record(module, own("b", "pass"), day=1))
    cli("accept", path.parent, "--matrix", path, "--unanswered")
    module.expected = Expectations(load_matrix(path).expectations).of(module)
    save(path.parent, record(module, own("b", "pass"), day=2))
    output = cli("report", path.parent / "runs", "--out", path.parent, "--exit-code").output
    assert output.startswith("As expected (1 of 3 cases answered).\nReport")


def rule(test, more='outcome = "failed"\n'):
    return f'[[expect]]\nsuite = "check"\ntest = {test}\nreason = "a bug"  # why\n{more}'


MENDED = rule('"mended"')
KEPT = [
    rule('"still broken"'),
    rule('"not run"'),
    rule('"flaky"', 'outcome = ["failed", "pass"]\n'),
    rule('"old"', 'outcome = "failed"\n[expect.versions]\nhip = "<7"\n'),
]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("position", [0, 2, 4])
def test_prune_removes_what_no_longer_holds_and_nothing_else(path, position, newline):
    def text(rules):
        return "".join(f"\n# A comment.\n{one}" for one in rules).replace("\n", newline).encode()

    path.write_bytes(text([*KEPT[:position], MENDED, *KEPT[position:]]))
    passes = [own(name, "pass", versions={"hip": "7.2"}) for name in ("mended", "flaky", "old")]
    run = save(path.parent, record(*passes, own("still broken"), own("new failure")))
    cli("accept", run, "--matrix", path, "--prune")
    assert path.read_bytes() == text([*KEPT[:position], "", *KEPT[position:]])
    assert "Every rule still holds" in cli("accept", run, "--matrix", path, "--prune").stderr


def test_prune_overrules_a_rule_that_holds_in_part(path):
    path.write_text(rule('["mended", "still broken", "not run"]'))
    cli("accept", save(path.parent, record(own("mended", "pass"))), "--matrix", path, "--prune")
    known = Expectations(load_matrix(path).expectations)
    wanted = [known.of(own(name)).outcomes for name in ("mended", "still broken", "not run")]
    assert wanted == [("pass",), ("failed",), ("failed",)]


def test_prune_undoes_accept_once_the_whole_matrix_passes(path):
    accept(path, lambda c: c.target == "gfx1100")
    cases = expand(load_matrix(path))
    results = [result_of(case, Outcome.PASS, evidence="emulated") for case in cases]
    cli("accept", save(path.parent, record(*results)), "--matrix", path, "--prune")
    assert path.read_text().strip() == MATRIX
