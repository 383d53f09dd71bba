"""A record's header tells one state of the user's code from another."""

import subprocess

from gfxmatrix.harness.run.recorder import make_header
from gfxmatrix.matrix.file import load_matrix


def test_each_uncommitted_edit_changes_the_header_and_a_runs_output_does_not(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    matrix = load_matrix()

    def edits_after(name, text):
        (tmp_path / name).write_text(text)
        return make_header([], {}, matrix).edits

    (tmp_path / "kernel.txt").write_text("1")
    git = "git -c user.name=a -c user.email=a@example.invalid -c commit.gpgsign=false"
    subprocess.run(f"git init -q && git add . && {git} commit -qm a", shell=True, check=True)
    assert edits_after("kernel.txt", "1") == edits_after("results.xml", "1") == ""
    changes = [("kernel.txt", "2"), ("kernel.txt", "3"), ("new.hip", "1"), ("new.hip", "2")]
    assert len({"", *(edits_after(*change) for change in changes)}) == 5
