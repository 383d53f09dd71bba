"""Downloading the records of earlier nights from GitHub Actions artifacts."""

import hashlib
import re
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote

import msgspec

from gfxmatrix.matrix.errors import UsageError

from ..model.text import count, one_line
from .github import GitHub, Refused

MAX_ARCHIVE_BYTES = 1 << 30
MAX_UNPACKED_BYTES = 4 << 30
MAX_RECORDS = 10_000
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError)  # the last: encryption


class _Repository(msgspec.Struct):
    default_branch: str


class _Run(msgspec.Struct):
    repository_id: int | None = None
    head_repository_id: int | None = None
    head_branch: str | None = None


class _Artifact(msgspec.Struct):
    id: int
    name: str
    expired: bool
    digest: str | None = None
    workflow_run: _Run | None = None


class _Artifacts(msgspec.Struct):
    artifacts: list[_Artifact]


def fetch(
    github: GitHub, repository: str, name: str, branch: str | None, nights: int, out: Path
) -> Iterator[str]:
    """Unpack each artifact into OUT/<its id>/, newest first, saying what became of it."""
    if not re.fullmatch(r"[\w-]+/(?!\.+$)[\w.-]+", repository, re.ASCII):
        raise UsageError(f"a repository is written OWNER/REPO, not {repository!r}.")
    base = f"/repos/{repository}"
    branch = branch or next(github.pages(base, _Repository)).default_branch
    pages = github.pages(f"{base}/actions/artifacts?per_page=100&name={quote(name)}", _Artifacts)
    # By id, because an upload during the listing shifts every page by one.
    found = {one.id: one for page in pages for one in page.artifacts if _wanted(one, name, branch)}
    out.mkdir(parents=True, exist_ok=True)
    if not found:
        yield f"{repository} has no unexpired artifact named {name} from the branch {branch}."
    damaged = []
    for number in sorted(found, reverse=True)[:nights]:
        folder = out / str(number)
        try:
            said = "already here" if folder.exists() else _take(github, base, found[number], folder)
            yield f"{folder}: {said}"
        except _DAMAGE as error:
            damaged.append(f"artifact {number} was left out: {one_line(str(error))}")
    if damaged:
        raise UsageError("\n".join(damaged))


def _wanted(artifact: _Artifact, name: str, branch: str) -> bool:
    run = artifact.workflow_run
    # A pull request from a fork can upload under any name, from a branch of any name.
    return (
        run is not None
        and run.head_repository_id == run.repository_id
        and (artifact.name, run.head_branch, artifact.expired) == (name, branch, False)
    )


def _take(github: GitHub, base: str, artifact: _Artifact, folder: Path) -> str:
    """Download and unpack an artifact. The folder appears whole or not at all."""
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".fetch-") as scratch:
        archive, unpacked = Path(scratch, "archive.zip"), Path(scratch, "records")
        try:
            with archive.open("w+b") as file:
                path = f"{base}/actions/artifacts/{artifact.id}/zip"
                github.download(path, file, MAX_ARCHIVE_BYTES)
                file.seek(0)
                digest = f"sha256:{hashlib.file_digest(file, 'sha256').hexdigest()}"
        except Refused as refusal:
            if refusal.status in (404, 410):
                return "expired or deleted since it was listed"
            raise
        if artifact.digest not in (None, digest):
            raise zipfile.BadZipFile("it does not match its checksum.")
        records = _unpack(archive, unpacked)
        unpacked.rename(folder)
    return count(records, "record")


def _unpack(archive: Path, folder: Path) -> int:
    """Extract the records under names of our own, so that no path or link in it has effect."""
    folder.mkdir()
    with zipfile.ZipFile(archive) as zipped:
        members = [one for one in zipped.infolist() if one.filename.endswith(".jsonl")]
        # zipfile gives no more than a member's stated size, and bounds its memory for these two.
        if any(m.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for m in members):
            raise zipfile.BadZipFile("it is compressed in a way that GitHub does not use.")
        if len(members) > MAX_RECORDS or sum(m.file_size for m in members) > MAX_UNPACKED_BYTES:
            raise zipfile.BadZipFile(
                f"it holds more than {MAX_RECORDS:,} records or {MAX_UNPACKED_BYTES >> 30} GiB."
            )
        for number, member in enumerate(members, start=1):
            with zipped.open(member) as source, (folder / f"{number}.jsonl").open("xb") as file:
                shutil.copyfileobj(source, file)
    return len(members)
