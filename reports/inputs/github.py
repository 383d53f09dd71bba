"""The little of GitHub's REST API that `gfxmatrix fetch` needs."""

import io
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import IO, TypeVar
from urllib.parse import urlsplit

import msgspec
import requests
from urllib3.exceptions import InvalidHeader, MaxRetryError
from urllib3.util import Retry

from gfxmatrix.matrix.errors import UsageError

from ..model.text import one_line

ATTEMPTS = 5
LONGEST_WAIT = 600  # seconds
SECONDARY_LIMIT_WAIT = 60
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
    """GitHub answered with an error that another attempt would not mend."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class GitHub:
    """A session with the API. `say` is told of each wait."""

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
        """Yield each page of an answer, decoded as `kind`."""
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
        """Save a body in `file`, trying again as GitHub asks.

        Each attempt starts at the API, because a download's address lasts only a minute. So the
        `Retry` is stepped here: in an adapter it would repeat only the last hop, and no body.
        """
        retry = Retry(total=ATTEMPTS - 1, backoff_factor=1)
        while True:
            asked = None
            try:
                with self._session.get(url, stream=True, timeout=(10, 60)) as response:
                    if response.ok:
                        _save(response, file, limit, url)
                        return response
                    status, said = response.status_code, _message(response)
                    problem = f"{status} {said}".strip()
                    asked = _asked_wait(response, said, retry)
                if asked is None and status < 500:
                    raise Refused(status, f"{url}: {problem}. {_HINTS.get(status, '')}".strip())
            # Only the kind of error: its text can hold a signed address.
            except _BROKEN_OFF as error:
                problem = type(error).__name__
            except requests.RequestException as error:
                raise UsageError(f"{url}: {type(error).__name__}.") from None
            try:
                retry = retry.increment("GET", url)
            except MaxRetryError:
                raise UsageError(f"{url}: {problem}, after {ATTEMPTS} attempts.") from None
            wait = retry.get_backoff_time() if asked is None else asked
            if wait > LONGEST_WAIT:
                raise UsageError(f"{url}: {problem}. Try again in {wait / 60:.0f} minutes.")
            self._say(f"{problem}. Trying again in {wait:.0f} s.")
            time.sleep(wait)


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


def _asked_wait(response: requests.Response, said: str, retry: Retry) -> float | None:
    """Return the seconds that GitHub's rules for rate limits ask us to wait, if they apply."""
    status, headers = response.status_code, response.headers
    if status < 500 and status not in (403, 429):
        return None
    with suppress(KeyError, InvalidHeader):
        return retry.parse_retry_after(headers["retry-after"])
    reset = headers.get("x-ratelimit-reset", "")
    if headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal():
        return max(int(reset) - time.time(), 0) + 1
    # A secondary rate limit can come as a 403 with no header, which only its text tells apart.
    if status == 429 or "rate limit" in said.lower():
        return SECONDARY_LIMIT_WAIT << len(retry.history)
    return None
