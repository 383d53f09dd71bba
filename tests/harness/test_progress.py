"""What `gfxmatrix run` shows while it runs, on a terminal and in a log."""

import os
import pty
import subprocess
import sys

import pytest

TESTS = """
import pytest

@pytest.mark.parametrize("number", range(40))
def test_it(number):
    assert number % 10
"""
RUN = """
import sys, pytest
from gfxmatrix.harness.plugin import progress
progress.QUIET_SECONDS = 0
pytest.main(["-q", "--tb=no", "-rE", *sys.argv[1:]], plugins=[progress.Progress()])
"""


@pytest.fixture
def command(tmp_path, monkeypatch):
    (tmp_path / "test_them.py").write_text(TESTS)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TERM", "xterm")
    return [sys.executable, "-c", RUN]


@pytest.mark.parametrize("options", [[], ["-n", "1"]])
def test_a_log_gets_a_line_for_each_tenth_and_no_letters(command, options):
    done = subprocess.run([*command, *options], capture_output=True, text=True)
    first, *tenths = filter(None, done.stdout.splitlines())
    assert first == "Running 40 cases."
    assert (len(tenths), tenths[-1]) == (10, "40 of 40 cases, 4 failed")


def test_verbose_gives_pytests_own_output(command):
    output = subprocess.run([*command, "-vv"], capture_output=True, text=True).stdout
    assert ("test_it[1] PASSED" in output, "of 40 cases" in output) == (True, False)


def test_a_terminal_gets_one_bar(command):
    output = bytearray()
    reader, writer = pty.openpty()
    with subprocess.Popen(command, stdout=writer), open(reader, "rb", buffering=0) as terminal:
        os.close(writer)
        with pytest.raises(OSError, match="Input/output"):  # how a terminal says that it has closed
            list(map(output.extend, iter(lambda: terminal.read(4096), b"")))
    shown = output.decode()
    assert "━" in shown
    assert "40 of 40 cases, 4 failed" in shown
    assert shown.count("\n") <= 3
    assert shown.count("\x1b[?25l") == shown.count("\x1b[?25h") == 1  # the cursor comes back
