def test_the_founding_bug(gfx):
    selectors = ["--target", "gfx950,gfx1151", "--suite", "resources", "--dtype", "fp32"]
    ran = gfx("run", *selectors, "--", "-k", "cross_entropy")
    assert ran.code == 0
    for result in ran.where(target="gfx950", warps=32):
        assert (result.outcome, result.evidence) == ("out_of_resources", "compiled")
        assert (result.resource, result.required, result.limit) == ("threads", 2048, 1024)
        assert "num_warps=16" in result.message
    for result in ran.where(target="gfx950", warps=16) + ran.where(target="gfx1151"):
        assert (result.outcome, result.evidence) == ("pass", "emulated")
        assert result.details["registers"] > 0
        assert {"lds", "spills"} <= result.details.keys()
    assert "broken" not in (ran.out / "support.csv").read_text()


def test_lds_on_both_sides_of_the_limit(gfx):
    selectors = ["--target", "gfx942,gfx950", "--suite", "resources", "--dtype", "fp16"]
    ran = gfx("run", *selectors, "--", "-k", "stages:4 or head:256")
    (over,) = ran.where(outcome="out_of_resources")
    assert (over.target, over.resource, over.required, over.limit) == (
        "gfx942",
        "lds",
        98304,
        65536,
    )
    assert (ran.code, ran.outcomes(target="gfx950")) == (0, {"pass"})


def test_a_probe_that_launches_is_unexpected(gfx):
    matrix = """
targets = "gfx1151"
grid.resources = { dtype = "fp32", warps = 32 }
expect = [{ warps = 32, outcome = "out_of_resources", role = "probe", reason = "wrongly" }]
"""
    ran = gfx("run", matrix=matrix)
    assert (ran.code, ran.results[0].verdict) == (1, "unexpected_pass")


def test_triton_widens_the_fp8_that_a_target_lacks(gfx):
    selectors = ["--suite", "gemm", "--library", "triton", "--dtype", "fp8*,tf32,mxfp4"]
    ran = gfx("run", "--target", "gfx942,gfx950", *selectors, env={"TRITON_INTERPRET": "1"})
    passing = {(result.target, result.dtype) for result in ran.where(outcome="pass")}
    assert passing == {
        *(("gfx942", dtype) for dtype in ("tf32", "fp8_e4m3fnuz", "fp8_e5m2fnuz")),
        *(("gfx950", dtype) for dtype in ("mxfp4", "fp8_e4m3", "fp8_e5m2")),
    }
    assert ran.outcomes(target="gfx950", dtype="tf32") == {"not_implemented"}
    assert {result.evidence for result in ran.where(outcome="not_implemented")} == {"compiled"}
    assert {result.evidence for result in ran.where(outcome="fallback")} == {"emulated"}
    assert (len(ran.where(outcome="fallback")), ran.code) == (5, 0)


def test_without_rocm_the_libraries_are_not_installed(gfx):
    matrix = 'targets = "gfx950"\nstacks.empty.path = "."'
    ran = gfx("run", "--library", "rocblas,hipblaslt,hipsparselt,migraphx", matrix=matrix)
    assert all(result.message.startswith("not installed") for result in ran.results)
    assert "gfxmatrix stack add" in ran.output
    assert ran.code == 3
