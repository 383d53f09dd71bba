"""Against two local servers: GitHub's API as it is documented, and its storage."""

import hashlib
import io
import json
import threading
import time
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest

from gfxmatrix.reports.inputs import fetch
from tests.reports.made_up import cli, record, result, save

TOKEN = "made-up-token"


class Server(ThreadingHTTPServer):
    def __init__(self, answer):
        self.answer, self.requests, self.first = answer, [], []
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.requests.append((self.path, self.headers["Authorization"]))
        status, headers, body = server.first.pop(0) if server.first else server.answer(self.path)
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class FakeGitHub:
    def __init__(self, out):
        self.out, self.artifacts, self.archives, self.waits = out, [], {}, []
        self.api = Server(self.answer)
        self.storage = Server(lambda path: (200, {}, self.archives[int(urlsplit(path).path[1:])]))
        self.next_host = self.api.url

    def add(self, files=None, run=(), **fields):
        number = len(self.artifacts) + 1
        with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in (files or {"job/runs/a.jsonl": str(number)}).items():
                archive.writestr(name, content)
        self.archives[number] = data.getvalue()
        run = {"repository_id": 1, "head_repository_id": 1, "head_branch": "trunk"} | dict(run)
        digest = f"sha256:{hashlib.sha256(data.getvalue()).hexdigest()}"
        usual = {"name": "gfxmatrix-records", "expired": False, "digest": digest}
        self.artifacts.insert(0, usual | {"id": number, "workflow_run": run} | fields)

    def answer(self, url):
        path, query = urlsplit(url).path, parse_qs(urlsplit(url).query)
        if path == "/repos/us/ours":
            return 200, {}, {"default_branch": "trunk"}
        if path == "/repos/us/ours/actions/artifacts":
            page = int(query.get("page", [1])[0])
            link = {"Link": f'<{self.next_host}{path}?page={page + 1}>; rel="next"'}
            body = {"artifacts": self.artifacts[2 * page - 2 : 2 * page]}
            return 200, link if 2 * page < len(self.artifacts) else {}, body
        if not path.endswith("/zip"):
            return 404, {}, {"message": "Not Found"}
        if (number := int(path.split("/")[-2])) not in self.archives:
            return 410, {}, {"message": "Artifact has expired"}
        return 302, {"Location": f"{self.storage.url}/{number}?sig=signature"}, b""

    def fetch(self, *options, exits=0, repository="us/ours"):
        words = ["fetch", repository, "--out", self.out, "--api-url", self.api.url, *options]
        output = cli(*words, exits=exits).output
        assert TOKEN not in output
        assert "signature" not in output
        return output

    def fetched(self):
        return sorted(path.name for path in self.out.iterdir())


@pytest.fixture
def github(tmp_path, monkeypatch):
    made = FakeGitHub(tmp_path / "history")
    monkeypatch.setenv("GITHUB_TOKEN", TOKEN + "\n")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(time, "sleep", made.waits.append)
    yield made
    for server in made.api, made.storage:
        server.shutdown()
        server.server_close()


def test_takes_our_own_newest_nights_from_every_page_and_only_once(github):
    for _ in range(3):
        github.add()
    github.add(expired=True)
    github.add(run={"head_repository_id": 2})
    github.add(run={"head_branch": "experiment"})
    github.add(name="coverage")
    github.fetch("--nights", "2")
    assert github.fetched() == ["2", "3"]
    github.fetch()
    assert (github.fetched(), len(github.storage.requests)) == (["1", "2", "3"], 3)


def test_what_is_fetched_can_be_reported(github, tmp_path):
    github.add({"a.jsonl": save(tmp_path, record(result("crash"))).read_bytes()})
    github.fetch()
    assert "1 unexpected result" in cli("report", github.out, "--out", tmp_path).output


def test_the_token_goes_to_the_api_only(github):
    for _ in range(3):
        github.add()
    github.fetch()
    github.next_host = github.storage.url
    assert "another host" in github.fetch(exits=2)
    assert {token for _, token in github.api.requests} == {f"Bearer {TOKEN}"}
    assert [token for _, token in github.storage.requests] == [None] * 3


def test_waits_as_github_asks(github):
    github.add()
    reset = {"x-ratelimit-remaining": 0, "x-ratelimit-reset": int(time.time()) + 100}
    github.api.first = [
        (403, {}, {"message": "You have exceeded a secondary rate limit."}),
        (429, {"Retry-After": 7}, {}),
        (403, reset, {}),
        (502, {}, b"<html>"),
    ]
    github.fetch()
    assert github.waits == [60, 7, pytest.approx(100, abs=20), 8]
    assert github.fetched() == ["1"]


def test_a_download_that_breaks_off_starts_again_with_a_new_address(github):
    github.add()
    github.storage.first = [(200, {"Content-Length": 1000}, b"PK")]
    github.fetch()
    assert (github.out / "1" / "1.jsonl").read_text() == "1"
    assert sum(path.endswith("/zip") for path, _ in github.api.requests) == 2


@pytest.mark.parametrize(
    ("answers", "said"),
    [
        ([(401, {}, {"message": "Bad credentials"})], "Bad credentials. Set GITHUB_TOKEN"),
        ([(403, {}, {"message": "Resource not accessible"})], "actions: read"),
        ([(429, {"Retry-After": 3600}, {})], "Try again in 60 minutes"),
        ([(500, {}, {})] * 5, "after 5 attempts"),
        ([(200, {}, b"<html>")], "did not answer as GitHub does"),
    ],
)
def test_refusals_name_their_cause(github, answers, said):
    github.api.first = list(answers)
    assert said in github.fetch(exits=2)
    assert len(github.api.requests) == len(answers)


def test_a_bad_name_or_token_sends_nothing(github, monkeypatch):
    assert "OWNER/REPO" in github.fetch(repository="us/..", exits=2)
    monkeypatch.setenv("GITHUB_TOKEN", f"{TOKEN}\nmore")
    github.fetch(exits=2)
    assert not github.api.requests


def test_an_artifact_that_expires_after_the_listing_is_passed_over(github):
    github.add()
    github.add()
    del github.archives[2]
    assert "expired" in github.fetch()
    assert github.fetched() == ["1"]


def test_an_archive_writes_only_records_and_only_into_its_folder(github, tmp_path):
    github.add({"../../up.jsonl": "a", f"{tmp_path}/root.jsonl": "b", "run.sh": "c"})
    github.fetch()
    files = sorted(str(p.relative_to(tmp_path)) for p in tmp_path.rglob("*") if p.is_file())
    assert files == ["history/1/1.jsonl", "history/1/2.jsonl"]


def test_a_huge_or_damaged_archive_is_left_out_and_the_rest_arrive(github, monkeypatch):
    monkeypatch.setattr(fetch, "MAX_UNPACKED_BYTES", 1 << 16)
    github.add()
    github.add({"big.jsonl": "0" * (1 << 17)})
    github.add(digest="sha256:00")
    output = github.fetch(exits=2)
    assert "artifact 2 was left out: it holds more than" in output
    assert "artifact 3 was left out: it does not match its checksum" in output
    assert github.fetched() == ["1"]


def test_a_download_stops_at_its_limit(github, monkeypatch):
    monkeypatch.setattr(fetch, "MAX_ARCHIVE_BYTES", 10)
    github.add()
    assert "larger than the limit" in github.fetch(exits=2)
    assert github.fetched() == []
