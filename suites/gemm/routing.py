"""Which library MIGraphX gives a product to, and whether another would have done better."""

import contextlib
from dataclasses import replace

from gfxmatrix.harness.common.failures import CaseError, LibraryError
from gfxmatrix.harness.rocm.libraries.gemm import Gemm
from gfxmatrix.harness.rocm.libraries.migraphx import Product
from gfxmatrix.harness.worker.arrays import NUMPY_TYPES
from gfxmatrix.harness.worker.device import Device
from gfxmatrix.matrix.outcomes import UNANSWERED, Cause, Outcome

from ..numerics import generator
from .dense import note_kernels, run_gemm
from .inputs import Inputs, make_inputs
from .reference import reference

_NAMES = {"rocblas": "rocBLAS", "hipblaslt": "hipBLASLt"}
_WORKSPACE_BYTES = 32 << 20
_WHAT_HAPPENED = {
    Outcome.NOT_IMPLEMENTED: "refuses it",
    Outcome.NO_SOLUTION: "has no algorithm for it",
    Outcome.MISSING_KERNELS: "has no kernels for this target",
}


def run_routing(gpu: Device, gemm: Gemm) -> None:
    is_fp8 = gemm.a_type.startswith("fp8")
    gemm = replace(gemm, alpha=1, beta=0, out_type="fp32" if is_fp8 else gemm.out_type)
    inputs = make_inputs(gemm, generator(repr(gemm)))
    product = Product(gpu, gemm.a_type, gpu.array(inputs.a[0]), gpu.array(inputs.b[0]))
    try:
        with (
            gpu.step(f"MIGraphX's product in {gemm.a_type}"),
            gpu.remembering_missing_kernels("migraphx"),
        ):
            _compile_and_run(gpu, product, gemm, inputs)
    except (CaseError, LibraryError) as error:
        raise _explained(gpu, gemm, gpu.diagnose(error)) from error
    finally:
        product.close()


def _compile_and_run(gpu: Device, product: Product, gemm: Gemm, inputs: Inputs) -> None:
    try:
        product.compile()
    finally:
        library, dtype = product.route()
        gpu.note(details={"routed_to": library or "migraphx"})
        if library:
            gpu.note(bench=gpu.library_module(library).bench_line(_as_blas_sees_it(gemm)))
    gpu.forget_kernels()
    out = gpu.output((1, gemm.m, gemm.n), NUMPY_TYPES[gemm.out_type])
    gpu.synchronize()  # MIGraphX's stream does not wait for ours, which writes the sentinel
    product.run(out)
    note_kernels(gpu)
    gpu.check(out, lambda: reference(gemm, inputs))
    if not library:
        message = "MIGraphX generated its own kernel, so nothing was routed to a library"
        raise CaseError(Outcome.NOT_RUN, message, cause=Cause.SKIPPED)
    sent = _sentence(gpu, gemm, library)
    if dtype not in ("", gemm.a_type):
        gpu.note(outcome=Outcome.FALLBACK, message=f"{sent}, widened to {dtype}")
    else:
        gpu.note(message=sent)


def _as_blas_sees_it(gemm: Gemm) -> Gemm:
    """Swap M and N, since a row-major A × B is a column-major B × A."""
    return replace(gemm, m=gemm.n, n=gemm.m, workspace_bytes=_WORKSPACE_BYTES)


def _sentence(gpu: Device, gemm: Gemm, library: str) -> str:
    return f"MIGraphX sends {gemm.a_type} on {gpu.target_id} to {_NAMES[library]}"


def _explained(gpu: Device, gemm: Gemm, error: CaseError) -> CaseError:
    # A library that aborts during the compile leaves no program to read, but signs its last words.
    signed = (
        name for name in _NAMES if name in error.message.lower().replace("rocblaslt", "hipblaslt")
    )
    library = gpu.fields.get("details", {}).get("routed_to") or next(signed, "")
    if error.outcome in UNANSWERED or library not in _NAMES:
        return error
    message = f"{_sentence(gpu, gemm, library)}, which {_WHAT_HAPPENED.get(error.outcome, 'fails')}"
    details = {"routed_to": library}
    for other in _NAMES.keys() - {library}:
        if _serves(gpu, other, _as_blas_sees_it(gemm)):
            message += f"; {_NAMES[other]} serves it"
            details["served_by"] = other
    gpu.note(details=details, bench=gpu.library_module(library).bench_line(_as_blas_sees_it(gemm)))
    if error.outcome not in _WHAT_HAPPENED:
        message += f": {error.message}"
    return CaseError(error.outcome, message, **error.fields)


def _serves(gpu: Device, library: str, gemm: Gemm) -> bool:
    with gpu.aside(), contextlib.suppress(CaseError, LibraryError):
        run_gemm(gpu, library, gemm)
        return True
    return False
