"""Made-up results and records."""

import itertools
import json
from datetime import UTC, datetime, timedelta
from pathlib import Path
from xml.etree import ElementTree

from click.testing import CliRunner

from gfxmatrix.cli import main
from gfxmatrix.matrix.cases import make_case
from gfxmatrix.matrix.outcomes import UNANSWERED, Cause, Evidence, Outcome, Role
from gfxmatrix.matrix.record import FORMAT, Header, Record, RecordWriter
from gfxmatrix.matrix.results import Expected, result_of
from gfxmatrix.reports.formats.site import write_site
from gfxmatrix.reports.model.board import board_of
from gfxmatrix.reports.model.nights import in_memory
from gfxmatrix.reports.model.report import Report

START = datetime(2026, 3, 1, 2, tzinfo=UTC)
_serial = itertools.count()


def result(
    outcome="pass",
    target="gfx950",
    library="rocblas",
    dtype="fp16",
    *,
    hardware=False,
    version="4.4",
    params=(),
    stack="",
    message="",
    suite="gemm",
    **fields,
):
    case = make_case(suite, target, library, dtype, dict(params), stack)
    if Outcome(outcome) not in UNANSWERED:
        fields = {
            "evidence": Evidence.HARDWARE if hardware else Evidence.DISPATCHED,
            "device": "GPU-1" if hardware else "virtual",
            "versions": {library: version},
            "reproduce": f"gfxmatrix run --target {target}",
        } | fields
    else:
        usual = "runner_fault" if outcome == "runner_fault" else "skipped"
        fields["cause"] = Cause(fields.get("cause", usual))
    return result_of(case, Outcome(outcome), message, **fields)


def expected(outcome, role="support", link="", **fields):
    return Expected((Outcome(outcome),), "a known reason", link, Role(role), **fields)


def excuse(cause):
    return Expected((), "a known reason", causes=(Cause(cause),))


def record(*results, day=0, **fields):
    serial = next(_serial)
    header = Header(
        format=FORMAT,
        run_id=f"run-{serial:06}",
        started=START + timedelta(days=day, milliseconds=serial),
        planned=[one.id for one in results],
        **fields,
    )
    return Record(Path("made-up.jsonl"), header, list(results))


def save(folder, one):
    writer = RecordWriter(folder, one.header)
    for line in one.results:
        writer.append(line)
    writer.close()
    return writer.path


def report(*records):
    return Report(board_of([in_memory(one) for one in records]))


def write_reports(records, out):
    out.mkdir(exist_ok=True)
    return write_site(report(*records), out)


def nightly(*results):
    """A report of one result a night."""
    return report(*(record(one, day=day) for day, one in enumerate(results)))


def only_cell(made):
    (cell,) = made.table.cells.values()
    return cell


def cli(*words, exits=0):
    done = CliRunner().invoke(main, [str(word) for word in words], catch_exceptions=False)
    assert done.exit_code == exits, done.output
    return done


class Site:
    """What a reader finds in an output folder."""

    def __init__(self, out):
        self.out = out
        self.summary = (out / "summary.md").read_text()
        self.headline = self.summary.splitlines()[0].removeprefix("## gfxmatrix: ")
        cells = json.loads((out / "support.json").read_text())["cells"]
        self.cells = {f"{c['target']} {c['library']} {c['dtype']}": c for c in cells}
        self.statuses = {name: cell["status"] for name, cell in self.cells.items()}
        junit = ElementTree.parse(out / "junit.xml")
        self.red = [one.tag for one in junit.iter() if one.tag in ("failure", "error")]
        lines = (out / "annotations.txt").read_text().splitlines()
        self.errors = [line for line in lines if line.startswith("::error")]

    def badge(self, name):
        svg = ElementTree.parse(self.out / "badges" / f"{name}.svg")
        return svg.getroot()[0].text.rpartition(": ")[2]


# Each text, and how it should read.
HOSTILE = {
    "</script><script>alert(1)</script>": "</script><script>alert(1)</script>",
    '"><img src=x onerror=alert(1)> ]]> &amp;': '"><img src=x onerror=alert(1)> ]]> &amp;',
    "a | b \\| `c` [d](https://e.invalid) *f*": "a | b \\| `c` [d](https://e.invalid) *f*",
    "\x1b[31mred\x1b[0m \x00 \x1b]0;title\x07": "red \\x00 \\x1b]0;title\\x07",
    "::error::one\r\n::error::two ##[error]three": "::error::one ::error::two ##[error]three",
    "=1+1": "=1+1",
}


def hostile_records(text):
    """Two nights, with the text in every field that a report shows."""
    fields = {"library": text, "version": text, "params": {"axis": text}}
    known = Expected((Outcome.NO_SOLUTION,), text, "javascript:alert(1)")
    more = dict.fromkeys(("message", "native", "kernel", "reproduce", "library_path"), text)
    header = dict.fromkeys(("command", "host", "commit", "job"), text) | {"warnings": [text]}
    return [
        record(result(**fields)),
        record(
            result("failed", expected=known, details={text: text}, **fields, **more),
            result(library=text, params={"axis": 2}),
            result("runner_fault", "gfx942", message=text),
            day=1,
            **header,
        ),
    ]
