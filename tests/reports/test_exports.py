import csv
import io
import json
import re
from xml.etree import ElementTree

import jsonschema
import pytest
from markdown_it import MarkdownIt

from gfxmatrix.reports.formats.markdown import LIMIT_BYTES, summary_markdown
from gfxmatrix.reports.formats.terminal import print_summary
from tests.reports.made_up import (
    HOSTILE,
    cli,
    expected,
    hostile_records,
    record,
    report,
    result,
    save,
    write_reports,
)


@pytest.fixture(scope="module", params=HOSTILE)
def hostile(request, tmp_path_factory):
    """The text as it should read, and a site in which it fills every field."""
    out = tmp_path_factory.mktemp("hostile")
    write_reports(hostile_records(request.param), out)
    return HOSTILE[request.param], out


def test_no_export_holds_a_control_character(hostile):
    _, out = hostile
    for path in out.rglob("*.*"):
        assert not re.search(rb"[\x00-\x08\x0b\x0c\x0e-\x1f]", path.read_bytes()), path


def test_text_stays_text_in_xml(hostile):
    text, out = hostile
    root = ElementTree.parse(out / "junit.xml").getroot()
    assert text in root.find(".//failure").get("message")
    assert root.find(".//script") is None
    for badge in (out / "badges").iterdir():
        tags = {node.tag.rpartition("}")[2] for node in ElementTree.parse(badge).iter()}
        assert tags == {"svg", "title", "rect", "g", "text"}


def test_text_stays_text_in_markdown(hostile):
    text, out = hostile
    tokens = MarkdownIt().enable("table").parse((out / "summary.md").read_text())
    inline = [child for token in tokens for child in token.children or ()]
    assert {one.content for one in inline if one.type == "html_inline"} <= {
        "<br>",
        "<sup>",
        "</sup>",
    }
    assert not {"link_open", "image", "html_block", "fence"} & {t.type for t in tokens + inline}
    cells = [tokens[n + 1].children for n, token in enumerate(tokens) if token.type == "td_open"]
    assert text in ["".join(child.content for child in cell) for cell in cells]


def test_text_stays_text_in_csv_and_json(hostile):
    text, out = hostile
    for name in "cases.csv", "support.csv":
        with (out / name).open(newline="") as file:
            rows = list(csv.reader(file))
        assert len({len(row) for row in rows}) == 1
        assert not [field for row in rows for field in row if field.lstrip()[:1] in tuple("=+-@")]
        assert any(text in " ".join(field.split()) for row in rows for field in row)
    schema = json.loads((out / "support.schema.json").read_text())
    jsonschema.validate(json.loads((out / "support.json").read_text()), schema)


def test_text_starts_no_workflow_command(hostile):
    lines = (hostile[1] / "annotations.txt").read_text().splitlines()
    assert [line.split()[0] for line in lines] == ["::error", "::error", "::warning"]
    assert all(re.match(r"::\w+ title=[^:,]*::", line) for line in lines)


@pytest.mark.parametrize("text", HOSTILE)
def test_text_stays_text_in_the_terminal(text, tmp_path):
    old, new = hostile_records(text)
    print_summary(new.results, new.header, file := io.StringIO())
    for output in (
        file.getvalue(),
        cli("diff", save(tmp_path, old), save(tmp_path, new), exits=1).output,
    ):
        assert not re.search(r"^\s*::|##\[|[\x00\x1b\r]", output, re.MULTILINE)
        assert HOSTILE[text] in output.replace("##\\[", "##[")


def test_junit_keeps_failure_error_and_skipped_apart(tmp_path):
    results = [
        result(),
        result("wrong_result"),
        result(expected=expected("crash")),
        result("runner_fault"),
        result("not_run"),
        result("no_solution", expected=expected("no_solution")),
    ]
    for number, one in enumerate(results):
        one.id += f"/n:{number}"
    write_reports([record(*results)], tmp_path)
    (suite,) = ElementTree.parse(tmp_path / "junit.xml").getroot()
    cases = sorted(suite.iter("testcase"), key=lambda case: case.get("name"))
    kinds = ["".join(child.tag for child in case) for case in cases]
    assert kinds == ["", "failure", "failure", "error", "skipped", "skipped"]
    assert [suite.get(key) for key in ("tests", "failures", "errors", "skipped")] == list("6212")
    assert cases[0].attrib == {
        "name": results[0].id,
        "classname": "gfx950.gemm.rocblas.dispatched",
        "time": "0.000",
    }


@pytest.mark.parametrize("old", ["pass", "crash"])
def test_junit_shows_a_fault_and_no_older_answer(old, tmp_path):
    write_reports([record(result(old)), record(result("runner_fault"), day=1)], tmp_path)
    cases = ElementTree.parse(tmp_path / "junit.xml").iter("testcase")
    assert [case[0].tag for case in cases] == ["error"]


def test_the_schema_refuses_a_made_up_state(tmp_path):
    write_reports([record(result())], tmp_path)
    table = json.loads((tmp_path / "support.json").read_text())
    table["cells"][0]["state"] = "fine"
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(table, json.loads((tmp_path / "support.schema.json").read_text()))


def test_markdown_is_cut_to_githubs_limit():
    text = summary_markdown(
        report(record(*(result(library=f"{n}{'é' * 400}") for n in range(1500))))
    )
    assert LIMIT_BYTES - 2000 < len(text) <= LIMIT_BYTES
    assert "Cut to fit" in text.decode()[-100:]


def test_one_annotation_for_each_cause_up_to_githubs_limit(tmp_path):
    def annotations(results):
        write_reports([record(*results)], tmp_path)
        return (tmp_path / "annotations.txt").read_text().splitlines()

    assert len(annotations(result("crash", params={"n": n}) for n in range(30))) == 1
    lines = annotations(result("crash", library=f"lib{n}") for n in range(30))
    assert (len(lines), "21 more causes" in lines[-1]) == (10, True)


def test_a_badge_shows_its_evidence_and_has_a_name_that_artifacts_allow(tmp_path):
    target = "gfx90a:xnack+"
    write_reports(
        [record(result("pass", target), result("no_solution", target, dtype="int8"))], tmp_path
    )
    svg = (tmp_path / "badges" / "gfx90a-xnack-on-rocblas.svg").read_text()
    assert "gfx90a:xnack+ rocblas: 1 of 2 supported (dispatched)" in svg


def test_a_cut_off_record_opens_with_a_warning(tmp_path):
    path = save(tmp_path, record(result(), result(dtype="bf16")))
    path.write_bytes(path.read_bytes()[:-20])
    done = cli("report", path, "--out", tmp_path, "--exit-code", exits=3)
    for text in done.stderr, (tmp_path / "index.html").read_text():
        assert "the last line was cut off" in text
    cells = json.loads((tmp_path / "support.json").read_text())["cells"]
    assert [cell["state"] for cell in cells] == ["supported", "unknown"]


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ('{"format": 99}\n', "Upgrade gfxmatrix"),
        (
            '{"format":1,"run_id":"a","planned":[],"started":"0001-01-01T00:00:00+05:00"}',
            "out of range",
        ),
        ("", "not a gfxmatrix record"),
        (None, "no record"),
    ],
)
def test_what_cannot_be_read_is_refused(content, said, tmp_path):
    if content is not None:
        (tmp_path / "run.jsonl").write_text(content)
    assert said in cli("report", tmp_path, "--out", tmp_path / "site", exits=2).stderr
    assert not (tmp_path / "site").exists()
