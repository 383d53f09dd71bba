"""Records that release 0.1.0 wrote. Only their host's name and their folders have been changed.

Each case is named for the outcome or the cause that it must have today.
"""

import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from gfxmatrix.cli import main
from gfxmatrix.matrix.record import read_record

RECORDS = sorted(Path(__file__).with_name("format1").iterdir())


@pytest.mark.parametrize("path", RECORDS, ids=lambda path: path.stem)
def test_every_key_is_kept_and_every_missing_answer_gets_its_cause(path):
    header, *lines = map(json.loads, path.read_text().splitlines())
    record = read_record(path)
    assert (header["format"], record.warnings) == (1, [])
    for line, result in zip(lines, record.results, strict=False):
        assert all(getattr(result, key) == line[key] for key in line.keys() - {"expected"})
        assert bool(result.expected) == ("expected" in line)
    assert len(record.results) >= max(3, len(header["planned"]))
    for result in record.results:
        assert result.id.partition("/stack:")[0].endswith(result.cause or result.outcome) or (
            result.outcome == "runner_fault" == result.cause
        )


@pytest.mark.parametrize(("name", "code"), [("run", 3), ("check", 3), ("imported", 1)])
def test_they_make_a_report(tmp_path, name, code):
    (path,) = (str(path) for path in RECORDS if path.stem == name)
    done = CliRunner().invoke(main, ["report", path, "--out", str(tmp_path), "--exit-code"])
    assert (done.exit_code, (tmp_path / "index.html").exists()) == (code, True), done.output


def test_in_a_later_format_a_message_gives_no_cause(tmp_path):
    (path,) = (path for path in RECORDS if path.stem == "imported")
    (tmp_path / "r.jsonl").write_text(path.read_text().replace('"format":1', '"format":2'))
    assert {one.cause for one in read_record(tmp_path / "r.jsonl").results} == {None, "unknown"}
