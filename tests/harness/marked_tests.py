"""Marked tests that end oddly. Each name starts with the outcome or cause that it must get."""

import json
import os
import warnings
from pathlib import Path
from unittest import mock

import acts
import numpy as np
import pytest
from acts import work

pytestmark = pytest.mark.gfxmatrix(library="hip")


@pytest.fixture
def broken_setup():
    raise FileNotFoundError("weights.npz")


@pytest.fixture
def broken_teardown():
    yield
    raise AssertionError("a leak")


@pytest.fixture
def changes(monkeypatch, tmp_path):
    monkeypatch.setenv("FAST_PATH", "1")
    monkeypatch.setattr(json, "__author__", "patched")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def wrong_kernel():
    with mock.patch(f"{__name__}.work", lambda gpu: acts.work(gpu, value=8)):
        yield


@pytest.fixture
def problems():
    found = []
    yield found
    assert not found


@pytest.fixture
def token(monkeypatch):
    monkeypatch.setenv("OWN_TOKEN", "e3R4zzzz5555")


class Skipped(Exception):
    pass


def test_pass__a_fixtures_changes_arrive(gpu, changes, monkeypatch):
    assert (os.environ["FAST_PATH"], json.__author__, Path.cwd()) == ("1", "patched", changes)
    monkeypatch.setenv("LEFT_OVER", "1")
    work(gpu)


def test_pass__and_are_undone(gpu):
    assert not {"FAST_PATH", "LEFT_OVER"} & os.environ.keys()
    assert (json.__author__ != "patched", Path("conftest.py").exists()) == (True, True)
    work(gpu)


@pytest.mark.parametrize("key", [os.environ.get("SERVICE_KEY")])
def test_failed__with_a_secret(key):
    raise RuntimeError(f"{'.' * 570}{key!r}")


def test_failed__in_setup(gpu, broken_setup):
    work(gpu)


def test_failed__in_teardown(gpu, broken_teardown):
    work(gpu)


def test_failed__missing_fixture(no_such_fixture):
    pass


def test_pass__with_capsys(gpu, capsys):
    print("hello")
    assert capsys.readouterr().out == "hello\n"
    work(gpu)


def test_wrong_result__by_a_fixtures_mock(gpu, wrong_kernel):
    work(gpu)


def test_failed__by_what_it_told_a_fixture(gpu, problems):
    work(gpu)
    problems.append("one")


class TestWithSetup:
    value = 7

    def setup_method(self):
        self.value = 8

    def test_wrong_result__by_its_setup(self, gpu):
        work(gpu, self.value)


@pytest.mark.filterwarnings("error")
def test_failed__by_a_warning(gpu):
    work(gpu)
    warnings.warn("overflow", stacklevel=1)


def test_failed__by_an_error_that_is_named_like_a_skip():
    raise Skipped


def test_failed__with_a_fixtures_secret(gpu, token):
    gpu.note(details={"sent": os.environ["OWN_TOKEN"]})
    raise RuntimeError(os.environ["OWN_TOKEN"])


def test_wrong_result__overruns_and_then_skips(gpu):
    module = gpu.hip_module(Path(acts.__file__).with_suffix(".hip"))
    module.launch("fill", 1, 64, gpu.output((32,), np.int32), 7, 64)
    pytest.skip("too late")


async def test_failed__async(gpu):
    work(gpu)


def test_wrong_result__returns_false(gpu):
    work(gpu)
    return False


@pytest.mark.xfail(reason="known", raises=AssertionError)
def test_wrong_result__expected_by_xfail(gpu):
    work(gpu, value=8)


@pytest.mark.xfail(raises=KeyError)
def test_wrong_result__not_what_xfail_names(gpu):
    work(gpu, value=8)


@pytest.mark.xfail(strict=True)
def test_pass__against_a_strict_xfail(gpu):
    work(gpu)


@pytest.mark.xfail
def test_skipped__xfail_that_never_reaches_the_gpu():
    raise KeyError


@pytest.fixture(scope="module")
def shared_and_leaking():
    yield
    raise AssertionError("a leak")


def test_pass__with_a_shared_fixture(gpu, shared_and_leaking):
    work(gpu)


@pytest.mark.skip
def test_failed__skipped_last_as_that_fixture_ends():
    pass
