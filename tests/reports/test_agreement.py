"""Over generated runs and nights, every way of reading the verdict gives the same one."""

import io
import tempfile
from pathlib import Path
from xml.etree import ElementTree

from hypothesis import given, settings
from hypothesis import strategies as st

from gfxmatrix.harness.run.recorder import Recorder
from gfxmatrix.matrix.file import load_matrix
from gfxmatrix.matrix.outcomes import Cause
from gfxmatrix.reports.formats.annotations import workflow_commands
from gfxmatrix.reports.formats.badges import badges
from gfxmatrix.reports.formats.junit import junit_xml
from gfxmatrix.reports.formats.terminal import print_summary
from gfxmatrix.reports.model.board import board_of
from gfxmatrix.reports.model.diff import Diff
from gfxmatrix.reports.model.nights import in_memory
from tests.reports.made_up import Site, cli, excuse, expected, record, report, result

NO_RULES = load_matrix(None)

GREEN = "#1a7f37"
HARMLESS = {"skipped", "gpu_unused", "not_installed", "not_modelled", "too_large", "no_compiler"}
HARMLESS |= {"host_memory"}
CASES = [
    (target, library, dtype)
    for target in ("gfx942", "gfx950")
    for library, dtype in (("rocblas", "fp16"), ("rocblas", "bf16"), ("triton", "fp16"))
]


@st.composite
def results(draw, case, calm):
    """A case's result. In a calm night, each result would let its run exit 0 by itself."""
    kind = draw(st.sampled_from(["pass"] * 4 + ["failure", "unanswered"]))
    has_rule = draw(st.booleans())
    if kind == "unanswered":
        causes = sorted(HARMLESS if calm and not has_rule else map(str, Cause))
        cause = draw(st.sampled_from(causes))
        named = cause == "not_installed" and not calm and draw(st.booleans())
        rule = excuse(cause) if has_rule else None
        return result("not_run", *case, cause=cause, named=named, expected=rule)
    failures = st.sampled_from(["fallback", "no_solution", "missing_kernels", "failed", "crash"])
    outcome = "pass" if kind == "pass" else draw(failures)
    rule = None
    if calm and kind == "failure":
        rule = expected(outcome)
    elif not calm and has_rule:
        rule = expected(draw(failures))
    return result(outcome, *case, expected=rule)


@st.composite
def nights(draw):
    cases = draw(st.lists(st.sampled_from(CASES), min_size=1, unique=True))
    calm = draw(st.integers(0, 3)) > 0
    return [draw(results(case, calm)) for case in cases]


def is_excused(one):
    return one.expected is not None and one.cause in one.expected.causes


def model_is_red(history):
    """The rule for exit 0, written out again without the product's code."""
    *earlier, tonight = history
    for one in tonight:
        if one.outcome != "not_run":
            if one.outcome not in (one.expected.outcomes if one.expected else ["pass"]):
                return True
        elif not is_excused(one):
            if one.cause not in HARMLESS or one.named:
                return True
            if all(other.outcome == "not_run" for other in tonight if other.target == one.target):
                return True
            past = [old for night in earlier for old in night if old.id == one.id]
            telling = [old for old in past if old.outcome != "not_run" or is_excused(old)]
            if telling and telling[-1].outcome != "not_run":
                return True  # it had an answer, and nothing has excused its loss since
    return False


def is_fine(one):
    """Whether this result may stand behind a green badge."""
    if one.outcome == "not_run":
        return is_excused(one) or (one.cause in HARMLESS and not one.named)
    return one.outcome in (one.expected.outcomes if one.expected else ["pass"])


@settings(max_examples=250, deadline=None, derandomize=True)
@given(st.lists(nights(), min_size=1, max_size=4), st.integers(0, 6))
def test_every_reading_of_a_night_agrees_with_the_rule(history, cut):
    *earlier, tonight = history
    records = [record(*night, day=day) for day, night in enumerate(earlier)]
    shards = [part for part in (tonight[:cut], tonight[cut:]) if part]
    records += [record(*part, day=len(earlier)) for part in shards]
    made, red = report(*records), model_is_red(history)

    assert bool(made.exit_code) == red
    assert made.headline.startswith("As expected") != red
    answered = sum(one.outcome != "not_run" for one in tonight)
    assert f"({answered} of {len(tonight)} case" in made.headline
    junit = ElementTree.fromstring(b"".join(junit_xml(made)))
    tags = {one.tag for one in junit.iter()}
    assert bool(tags & {"failure", "error"}) == red
    assert ("failure" in tags) == (made.exit_code == 1)
    assert sorted(one.get("name") for one in junit.iter("testcase")) == sorted(
        r.id for r in tonight
    )
    assert (b"::error" in workflow_commands(made)) == red

    svgs = {name: svg.decode() for name, svg in badges(made)}
    lost = {one.id for finding in made.lost for one in finding.results}
    for one in tonight:
        for svg in svgs[f"{one.target}.svg"], svgs[f"{one.target}-{one.library}.svg"]:
            assert GREEN not in svg or (is_fine(one) and one.id not in lost)
            assert "answered" in svg or one.outcome != "not_run"
    if lost:
        before, after = (board_of(list(map(in_memory, part))) for part in (records[:1], records))
        assert Diff(before, after).exit_code


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.lists(nights(), min_size=1, max_size=3))
def test_a_run_agrees_with_its_reports_whatever_its_folder_holds(history):
    with tempfile.TemporaryDirectory() as name:
        out = Path(name)
        for night in history:
            recorder = Recorder(out, record(*night).header, NO_RULES)
            for one in night:
                recorder.add(one)
            code = recorder.finish()
        red, site = model_is_red(history[-1:]), Site(out)
        assert bool(code) == red
        assert site.headline.startswith("As expected") != red
        assert bool(site.red) == bool(site.errors) == red
        print_summary(recorder.results, recorder.header, terminal := io.StringIO())
        assert terminal.getvalue().splitlines()[-1].startswith("As expected") != red
        cli("report", recorder.path, "--out", out / "again", "--exit-code", exits=code)


def test_a_run_that_never_finishes_leaves_no_earlier_verdict(tmp_path):
    (tmp_path / "junit.xml").write_text("<testsuites/>")
    recorder = Recorder(tmp_path, record().header, NO_RULES)
    assert not (tmp_path / "junit.xml").exists()
    recorder.finish()
