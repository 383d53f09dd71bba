"""The journal's two writers and its reader agree on any text."""

import ctypes
import os
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gfxmatrix.harness.common.process import changed_environment
from gfxmatrix.harness.native.library import build_shared_library
from gfxmatrix.harness.virtual.journal import VARIABLE, Event, Journal, Kind, note, parse
from tests.conftest import ROOT

CALLER = """
#include "runtime.h"
void put(const char *name) { journal((Event){"loaded", name}); }
"""


@pytest.fixture(scope="module")
def writer(tmp_path_factory):
    folder, runtime = tmp_path_factory.mktemp("journal"), ROOT / "harness/virtual"
    (folder / "caller.c").write_text(CALLER)
    sources = [folder / "caller.c", runtime / "journal.c"]
    flags = [f"-I{runtime}", f"-I{ROOT}/harness/emulator/machine", "-D_GNU_SOURCE"]
    build_shared_library(sources, folder / "lib.so", flags)
    return ctypes.CDLL(os.fspath(folder / "lib.so"))


@given(st.binary().filter(lambda name: 0 not in name) | st.text('"\\\n\t\u2028é').map(str.encode))
def test_any_name_comes_back(writer, name):
    text = name.decode(errors="replace")
    with closing(Journal()) as journal, changed_environment({VARIABLE: str(journal.path)}):
        writer.put(name)
        note(Kind.LOADED, text)
        assert journal.events() == [Event(Kind.LOADED, text)] * 2


@given(st.binary())
def test_rubbish_is_a_gap(line):
    assert {event.kind for event in parse(line + b"\n")} == {Kind.GAP}
