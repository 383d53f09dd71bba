"""GitHub Actions annotations, one for each cause."""

from gfxmatrix.matrix.outcomes import Cause

from ..model.findings import Finding
from ..model.report import Report
from ..model.text import for_log, listed, one_line

MOST_PER_LEVEL = 10  # GitHub shows no more from one step
_MESSAGE = str.maketrans({"%": "%25", "\n": "%0A"})
_PROPERTY = str.maketrans({"%": "%25", ":": "%3A", ",": "%2C"})


def workflow_commands(report: Report) -> bytes:
    """Return the annotations. There is an error among them just when the exit code is not 0."""
    errors = [(f"Runner fault on {fault.where}", [fault.message]) for fault in report.faults]
    errors += [_annotation(finding.title, finding) for finding in report.unexpected]
    errors += [_annotation(f"Answer lost. {finding.title}", finding) for finding in report.lost]
    errors += [
        _annotation(finding.shortfall, finding)
        for finding in report.missing
        if not (report.faults and finding.example.cause is Cause.RUNNER_FAULT)  # told above
    ]
    if report.exit_code and not errors:
        errors.append(("gfxmatrix", [report.headline]))
    warnings = [("gfxmatrix", [warning]) for warning in report.warnings]
    if report.earlier:
        warnings.insert(0, ("gfxmatrix", [report.earlier_text]))
    if report.disagreements:
        warnings.insert(0, (report.agreement, [report.disagreements[0].hardware.id]))
    lines = []
    for level, items in (("error", errors), ("warning", warnings)):
        if len(items) > MOST_PER_LEVEL:
            rest = len(items) - MOST_PER_LEVEL + 1
            items[MOST_PER_LEVEL - 1 :] = [(f"{rest} more causes", ["See the report."])]
        for title, texts in items:
            message = "\n".join(for_log(text) for text in texts if text).translate(_MESSAGE)
            lines.append(
                f"::{level} title={one_line(title, 200).translate(_PROPERTY)}::{message}\n"
            )
    return "".join(lines).encode()


def _annotation(title: str, finding: Finding) -> tuple[str, list[str]]:
    lines = [f"{finding.size}. {finding.message}".strip(), listed(finding.tests, 5)]
    return f"{title}: {finding.where}", [*lines, finding.example.reproduce]
