"""Whatever the bytes, a reader gives an answer or refuses. It never raises anything else."""

import io
import random
import zipfile
from collections import Counter

import pytest

from gfxmatrix.harness.tools.inspect.inventory import take_inventory
from gfxmatrix.matrix.errors import UsageError
from tests.harness.binaries import builders as make

EXTREMES = [b"\xff" * 8, b"\xff" * 4, b"\xff\xff", bytes(8), b"\x00" * 7 + b"\x80", b"\xdd\x7f"]


def zipped(data):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(zipfile.ZipInfo("lib/a.so"), data, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


PLAIN = make.bundle("gfx90a:xnack-", "gfx11-generic")
SEEDS = {
    "code object": make.code_object(0xE3F),
    "bundle": PLAIN,
    "zstd": make.compressed(PLAIN),
    "zlib": make.compressed(PLAIN, version=1, method=0),
    "library": make.library(PLAIN, make.compressed(PLAIN, version=2)),
    "split library": make.split_library("a.so", "a_@GFXARCH@.kpack"),
    "kpack": make.kpack("gfx942", "a.so#0", "a.so#1"),
    "wheel": zipped(make.library(PLAIN)),
}


def mutated(data, chance):
    data = bytearray(data)
    for _ in range(chance.randint(1, 3)):
        place = chance.randrange(len(data))
        patch = chance.choice([chance.randbytes(1), chance.randbytes(1), chance.choice(EXTREMES)])
        data[place : place + len(patch)] = patch
    return data[: chance.randrange(len(data))] if chance.random() < 0.1 else data


@pytest.mark.parametrize("kind", SEEDS)
def test_mutations(tmp_path, kind):
    chance, path, seen = random.Random(kind), tmp_path / "file", Counter()
    for _ in range(1500):
        path.write_bytes(mutated(SEEDS[kind], chance))
        try:
            take_inventory([path]).served()
            seen["read"] += 1
        except UsageError:
            seen["refused"] += 1
    assert min(seen["read"], seen["refused"]) > 20
