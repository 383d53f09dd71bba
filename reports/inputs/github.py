"""The little of GitHub's REST API that `gfxmatrix fetch` needs."""

import io
import time
from collections.abc import Callable, Iterator
from typing import IO, TypeVar
from urllib.parse import urlsplit

import msgspec
import requests

from gfxmatrix.matrix.errors import UsageError

from ..model.text import one_line

ATTEMPTS = 5
LONGEST_WAIT = 600  # seconds
MOST_PAGES = 200
MAX_PAGE_BYTES = 16 << 20
_BROKEN_OFF = (
    requests.ConnectionError,
    requests.Timeout,
    requests.exceptions.ChunkedEncodingError,
)
_HINTS = {
    401: "Set GITHUB_TOKEN to a valid token: artifacts need one, even in a public repository.",
    403: "The token needs the permission `actions: read`.",
    404: "Check the name. A private repository needs GITHUB_TOKEN.",
}
_Body = TypeVar("_Body")


class Refused(UsageError):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class GitHub:
    def __init__(self, url: str, token: str, say: Callable[[str], None]) -> None:
        self.url = url.rstrip("/")
        self._token = token.strip()
        self._say = say
        parts = urlsplit(url)
        local = parts.scheme == "http" and parts.hostname in ("localhost", "127.0.0.1", "::1")
        if not (parts.scheme == "https" or local):
            raise UsageError(f"the API's address must start with https://, and {url!r} does not.")
        if not (self._token.isascii() and self._token.isprintable()):
            raise UsageError("the token holds characters that no token has.")
        self._session = requests.Session()
        self._session.headers["Accept"] = "application/vnd.github+json"
        self._session.headers["X-GitHub-Api-Version"] = "2022-11-28"
        # requests takes the header off again at a redirect to another host or port.
        self._session.auth = self._sign

    def _sign(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        if self._token:
            request.headers["Authorization"] = f"Bearer {self._token}"
        return request

    def pages(self, path: str, kind: type[_Body]) -> Iterator[_Body]:
        url = self.url + path
        for _ in range(MOST_PAGES):
            body = io.BytesIO()
            response = self._get(url, body, MAX_PAGE_BYTES)
            try:
                yield msgspec.json.decode(body.getvalue(), type=kind)
            except (msgspec.DecodeError, RecursionError) as error:
                raise UsageError(f"{url} did not answer as GitHub does: {error}.") from error
            if "next" not in response.links:
                return
            url = response.links["next"]["url"]
            if not url.startswith(self.url + "/"):
                raise UsageError(f"{self.url} named a next page on another host.")
        raise UsageError(f"{self.url + path} has more than {MOST_PAGES} pages.")

    def download(self, path: str, file: IO[bytes], limit: int) -> None:
        self._get(self.url + path, file, limit)

    def _get(self, url: str, file: IO[bytes], limit: int) -> requests.Response:
        """Each attempt starts at the API, because a download's address lasts only a minute."""
        for attempt in range(ATTEMPTS):
            wait: float | None = 2**attempt
            try:
                with self._session.get(url, stream=True, timeout=(10, 60)) as response:
                    if response.ok:
                        _save(response, file, limit, url)
                        return response
                    said = _message(response)
                    problem = f"{response.status_code} {said}".strip()
                    wait = _wait(response, said, attempt)
            # Only the kind of error: its text can hold a signed address.
            except _BROKEN_OFF as error:
                problem = type(error).__name__
            except requests.RequestException as error:
                raise UsageError(f"{url}: {type(error).__name__}.") from None
            if wait is None:
                hint = _HINTS.get(response.status_code, "")
                raise Refused(response.status_code, f"{url}: {problem}. {hint}".strip())
            if wait > LONGEST_WAIT:
                raise UsageError(f"{url}: {problem}. Try again in {wait / 60:.0f} minutes.")
            if attempt + 1 < ATTEMPTS:
                self._say(f"{problem}. Trying again in {wait:.0f} s.")
                time.sleep(wait)
        raise UsageError(f"{url}: {problem}, after {ATTEMPTS} attempts.")


def _save(response: requests.Response, file: IO[bytes], limit: int, url: str) -> None:
    file.seek(0)
    file.truncate()
    for chunk in response.iter_content(1 << 16):
        file.write(chunk)
        if file.tell() > limit:
            raise UsageError(f"{url} is larger than the limit of {limit >> 20} MiB.")


class _Error(msgspec.Struct):
    message: str


def _message(response: requests.Response) -> str:
    try:
        start = next(response.iter_content(1 << 14), b"")
        return one_line(msgspec.json.decode(start, type=_Error).message).rstrip(".")
    except (msgspec.DecodeError, RecursionError):
        return one_line(response.reason or "")


def _wait(response: requests.Response, said: str, attempt: int) -> float | None:
    """In the order that GitHub documents. None: another attempt would not help."""
    status, headers = response.status_code, response.headers
    if status >= 500 or status in (403, 429):
        if (after := headers.get("retry-after", "")).isdecimal():
            return int(after)
        reset = headers.get("x-ratelimit-reset", "")
        if headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal():
            return max(int(reset) - time.time(), 0) + 1
        if status == 429 or "rate limit" in said.lower():
            return 60 << attempt
    return 1 << attempt if status >= 500 else None
