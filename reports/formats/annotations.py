"""GitHub Actions annotations, one for each cause."""

from ..model.report import Report
from ..model.text import for_log, one_line

MOST_PER_LEVEL = 10  # GitHub shows no more from one step
_MESSAGE = str.maketrans({"%": "%25", "\n": "%0A"})
_PROPERTY = str.maketrans({"%": "%25", ":": "%3A", ",": "%2C"})


def workflow_commands(report: Report) -> bytes:
    errors = [(f"Runner fault on {fault.where}", [fault.message]) for fault in report.faults]
    errors += [
        (
            f"{cause.title}: {cause.where}",
            [f"{cause.size}. {cause.message}", cause.example.reproduce],
        )
        for cause in report.unexpected
    ]
    warnings = [("gfxmatrix", [warning]) for warning in report.warnings]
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
