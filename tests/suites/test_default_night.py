"""With real libraries, a default run is red only for news."""

from tests.conftest import ROOT, stack


def test_only_what_debian_leaves_out_and_amd_ships_is_unexpected(gfx):
    selectors = ["--target=gfx908,gfx1030,gfx1150,gfx1201", "--dtype=int8,mxfp4"]
    selectors += ["-k", "not triton or (gfx1030 and 128x128x128)"]
    matrix = "work_limit = 1\n"
    ran = gfx("run", *selectors, matrix=matrix, prefix=stack("7.2"))
    unexpected = {
        (r.target, r.library, r.outcome) for r in ran.results if r.verdict == "regression"
    }
    assert unexpected == {("gfx1150", name, "missing_kernels") for name in ("rocblas", "hipblaslt")}
    assert "unexpected_pass" not in {result.verdict for result in ran.results}
    assert "failed" not in ran.outcomes()
    ours = matrix + (ROOT / ".github/nightly.toml").read_text()
    assert gfx("run", *selectors, matrix=ours, prefix=stack("7.2")).code == 0
