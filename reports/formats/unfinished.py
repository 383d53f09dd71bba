"""What a folder's reports say while a run is under way, and go on saying if it is killed."""

from datetime import datetime
from pathlib import Path

from .badges import voided_badge
from .files import locked, replace_file

_VERDICTS = ("junit.xml", "summary.md", "annotations.txt")
# The page's template has these, and all other text in it is escaped.
_TITLE, _BODY = b"<title>gfxmatrix: ", b"<body>"


def mark_unfinished(out: Path, started: datetime) -> None:
    """Keep an earlier run's reports from speaking for the one that has just started."""
    with locked(out):
        for name in _VERDICTS:
            (out / name).unlink(missing_ok=True)
        for path in (out / "badges").glob("*.svg"):
            replace_file(path, [voided_badge(path.read_bytes(), "run not finished")])
        page = out / "index.html"
        if page.exists() and _BODY in (html := page.read_bytes()):
            notice = (
                '<body class="outdated"><p id="unfinished" class="warning" role="alert">'
                f"<strong>Out of date.</strong> A run that began at {started:%Y-%m-%d %H:%M} UTC "
                "has not finished. This page is from before it.</p>"
            )
            html = html.replace(_TITLE, _TITLE + b"out of date: ", 1)
            replace_file(page, [html.replace(_BODY, notice.encode(), 1)])
