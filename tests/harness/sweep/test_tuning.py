import contextlib
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gfxmatrix.harness.tools.sweep.tuning import read_tuning
from gfxmatrix.matrix.errors import UsageError

KNOWN = ["BLOCK", "num_warps", "num_stages"]
CONFIG = {"BLOCK": 64, "num_warps": 4}


def read(folder, text, encoding="utf-8"):
    (folder / "t.json").write_bytes(text.encode(encoding))
    return read_tuning(folder / "t.json", KNOWN)


@pytest.mark.parametrize(
    ("data", "label"),
    [
        (CONFIG, "1"),
        ([CONFIG], "1"),
        ({"triton_version": "3.9", "16": CONFIG}, "16"),
        ({"fwd": {"M_LEQ_32": CONFIG | {"NUM_KSPLIT": 1}}}, "fwd/M_LEQ_32"),
        ({"num_warps": 4, "small": {"BLOCK": 64}}, "small"),
        ([{"kwargs": {"BLOCK": 64}, "num_warps": 4, "num_stages": None}], "1"),
        ([{"BLOCK": "64", "num_warps": 4.0}], "1"),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_shapes_of_tuning_files(tmp_path, data, label, encoding):
    configs, _ = read(tmp_path, json.dumps(data), encoding)
    assert repr(sorted(configs[label].items())) == repr(sorted(CONFIG.items()))
    assert len(configs) == 1


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"1": {"BLOCK": 1}, "1": {"BLOCK": 2}}', "the key '1' twice"),
        ('{"BLOCK": 64, "num_stage": 4}', "Did you mean 'num_stages'"),
        ('[{"BLOCK": 64}, {"block": 64}]', "Did you mean 'BLOCK'"),
        ('{"num_warps": "four"}', "must be a whole number"),
        ('{"BLOCK": 64,}', "line 1"),
        ('{"BLOCK": NaN}', "NaN is not a value"),
        ('[{"BLOCK": 64}, {"TILE": 512}]', "entry 2 sets none"),
        ('{"M": 1}', "no object that sets"),
        ("[" * 40 + "]" * 40, "nested more than"),
        ("[" * 100_000, "nested more than"),
    ],
    ids=lambda text: text[:30],
)
def test_mistakes_are_named(tmp_path, text, cause):
    with pytest.raises(UsageError, match=cause):
        read(tmp_path, text)


def test_entries_whose_places_read_alike_are_both_kept(tmp_path):
    configs, _ = read(tmp_path, '{"a/b": {"BLOCK": 1}, "a": {"b": {"BLOCK": 2}}}')
    assert [config["BLOCK"] for config in configs.values()] == [1, 2]


KEYS = st.sampled_from([*KNOWN, "kwargs", "1", ""])
LEAVES = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3)


@settings(derandomize=True, database=None, deadline=None)
@given(st.recursive(LEAVES, lambda inner: st.lists(inner) | st.dictionaries(KEYS, inner)))
def test_any_json_is_read_or_refused(tmp_path_factory, data):
    with contextlib.suppress(UsageError):
        configs, _ = read(tmp_path_factory.getbasetemp(), json.dumps(data))
        assert all(config and set(config) <= set(KNOWN) for config in configs.values())
