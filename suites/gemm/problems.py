"""From a case to the GEMMs that it asks for."""

from gfxmatrix.harness.common.failures import CaseError
from gfxmatrix.harness.rocm.libraries.gemm import SCALE_BLOCK, Gemm, Layout
from gfxmatrix.matrix.cases import Case
from gfxmatrix.matrix.dtypes import DATATYPES
from gfxmatrix.matrix.outcomes import Cause, Outcome

_MOST_SIZE = 2**31 - 1  # the libraries take a C int


def gemm_of(case: Case) -> Gemm:
    """Return the GEMM of a case that is not grouped."""
    (gemm,) = gemms_of(case)
    return gemm


def gemms_of(case: Case) -> list[Gemm]:
    """Return the members of a grouped GEMM, or the one GEMM of any other case."""
    shapes = str(case.params["shape"]).split("+")
    gemms = [_member(case, index) for index in range(len(shapes))]
    for gemm in gemms:
        _check(gemm)
    return gemms


def _member(case: Case, index: int) -> Gemm:
    params, usual = case.params, DATATYPES[case.dtype]

    def own(axis: str) -> str:
        """Return this member's part of a value, where the members have one each."""
        values = str(params.get(axis, "")).split("+")
        return values[index % len(values)]

    def sizes(prefix: str) -> tuple[int | None, ...]:
        return tuple(int(text) if (text := own(prefix + name)) else None for name in "abcd")

    m, n, k = map(int, own("shape").split("x"))
    out, epilogue = str(params.get("out", usual.usual_output)), str(params.get("epilogue", "none"))
    return Gemm(
        a_type=case.dtype,
        b_type=str(params.get("b", case.dtype)),
        out_type=out,
        compute_type=str(params.get("compute", usual.usual_compute)),
        trans=str(params.get("trans", "NN")),
        m=m,
        n=n,
        k=k,
        batch=int(params.get("batch", 1)),
        pad=int(params.get("pad", 0)),
        epilogue=epilogue,
        workspace_bytes=int(params.get("workspace_mib", 0)) << 20,
        alpha=_number(params.get("alpha", Gemm.alpha)),
        beta=_number(params.get("beta", Gemm.beta)),
        leading=sizes("ld"),
        strides=sizes("stride_"),
        pointers=params.get("batched") == "pointers",
        bias_type=str(params.get("bias", out)) if "bias" in epilogue else "",
        scale=str(params.get("scale", "none")),
        scale_output=params.get("scale_output") == "tensor",
    )


def _number(value: float | str) -> float:
    return int(number) if (number := float(value)).is_integer() else number


def _check(gemm: Gemm) -> None:
    """Refuse what no caller could ask of a library, and what we have no way to lay out."""
    for name, layout in gemm.layouts.items():
        if max(layout.leading, gemm.batch) > _MOST_SIZE:
            message = f"a leading dimension or the batch is over {_MOST_SIZE:,}"
            raise CaseError(Outcome.NOT_RUN, message, cause=Cause.TOO_LARGE)
        if _overlaps(layout, gemm.batch) and (layout.batch_stride or name == "d"):
            raise _not_modelled(f"with stride_{name} = {layout.batch_stride}, matrices overlap")
    if gemm.compute_type == "int32" and (gemm.alpha % 1 or gemm.beta % 1):
        message = "alpha and beta must be whole numbers for int32 compute"
        raise CaseError(Outcome.NOT_RUN, message, cause=Cause.SKIPPED)
    if DATATYPES[gemm.compute_type].bits <= 8 or "mxfp4" in (gemm.out_type, gemm.bias_type):
        raise _not_modelled("we have no reference for 8-bit compute, or for a 4-bit output")
    if "mxfp4" in (gemm.a_type, gemm.b_type):
        is_packed = all(
            (one.leading, one.batch_stride) == (one.rows, one.rows * one.columns)
            for one in (gemm.a, gemm.b)
        )
        if gemm.trans != "TN" or gemm.k % SCALE_BLOCK or not is_packed or gemm.scale != "none":
            raise _not_modelled(
                "we lay out mxfp4 only for TN, with K a multiple of 32, and no padding or `scale`"
            )


def _overlaps(layout: Layout, batch: int) -> bool:
    """Tell whether the matrices of a batch neither follow each other nor interleave."""
    follow = layout.batch_stride >= layout.leading * (layout.columns - 1) + layout.rows
    reach = layout.batch_stride * (batch - 1) + layout.rows
    interleave = layout.batch_stride >= layout.rows and reach <= layout.leading
    return not (follow or interleave)


def _not_modelled(reason: str) -> CaseError:
    return CaseError(Outcome.NOT_RUN, reason, cause=Cause.NOT_MODELLED)
