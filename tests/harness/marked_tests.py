"""Marked tests that end oddly. Each name starts with the outcome or cause that it must get."""

import json
import os
from pathlib import Path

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
def unsendable_patch(monkeypatch):
    monkeypatch.setattr(json, "__author__", lambda: None)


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


def test_failed__unsendable_fixture(gpu, capsys):
    work(gpu)


def test_failed__unsendable_patch(gpu, unsendable_patch):
    work(gpu)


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
