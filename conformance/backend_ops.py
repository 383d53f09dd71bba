"""Makes a pytest test of each case of test-backend-ops, so that `check` judges each by itself."""

import os
import re
import subprocess
from pathlib import Path

import pytest

OPERATORS = Path(os.environ["OPERATORS"]).read_text().splitlines()


@pytest.mark.parametrize("operator", OPERATORS, ids=OPERATORS)
def test(operator: str) -> None:
    command = [os.environ["PROGRAM"], "test", "-b", "ROCm0", "-o", operator]
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert done.returncode == 0, done.stdout
    if re.search(r"\b0/0 tests passed", done.stdout):
        # The program says the same, and exits 0, of a name that matches none of its cases.
        assert "not supported [CPU]" in done.stdout, done.stdout
        pytest.skip("the CPU back end, which is the reference, lacks this operator")
