"""`gpu.check` sees differences that a conversion to float64 would lose."""

import numpy as np
import pytest

from gfxmatrix import CaseError
from gfxmatrix.harness.worker.arrays import compare


@pytest.mark.parametrize(
    ("actual", "expected", "allowed"),
    [
        ([2**60 + 1], [2**60], 0),
        ([1 + 1j], [1 + 2j], 0.5),
        (np.full(2, 0xFF, np.uint8).view(bool), [True, True], 0),
        ([1.0, 1.0], [np.inf, 1.0], np.array([np.inf, 0.001])),
    ],
    ids=["int64", "complex", "unwritten bool", "infinite reference"],
)
def test_a_difference_is_seen(actual, expected, allowed):
    compare(np.array(expected), expected, allowed, "output")
    with pytest.raises(CaseError, match="elements of the output"):
        compare(np.array(actual), expected, allowed, "output")


def test_nothing_to_compare_is_no_pass():
    with pytest.raises(ValueError, match="could not fail"):
        compare(np.ones(0), 1, 0, "output")
