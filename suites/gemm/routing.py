"""Which library MIGraphX gives a product to, and whether another would have done better."""

import contextlib
from dataclasses import replace

import numpy as np

from gfxmatrix.harness.common.failures import CaseError, LibraryError
from gfxmatrix.harness.rocm.libraries.gemm import Gemm
from gfxmatrix.harness.rocm.libraries.migraphx import Product, Route
from gfxmatrix.harness.worker.arrays import NUMPY_TYPES, Array, DeviceArray
from gfxmatrix.harness.worker.device import Device
from gfxmatrix.matrix.outcomes import UNANSWERED, Cause, Outcome

from ..numerics import generator
from .dense import note_kernels, run_gemm
from .inputs import make_inputs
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
    kind = NUMPY_TYPES[gemm.a_type]
    a, b = gpu.empty((gemm.m, gemm.k), kind), gpu.empty((gemm.k, gemm.n), kind)
    product = Product(gpu, gemm.a_type, a, b)
    try:
        with (
            gpu.step(f"MIGraphX's product in {gemm.a_type}"),
            gpu.remembering_missing_kernels("migraphx"),
        ):
            route = _compile(gpu, product, gemm)
            _run(gpu, product, _as_routed(gemm, route), a, b)
    except (CaseError, LibraryError) as error:
        raise _explained(gpu, gemm, gpu.diagnose(error)) from error
    finally:
        product.close()
    _note_route(gpu, gemm, route)


def _compile(gpu: Device, product: Product, gemm: Gemm) -> Route:
    try:
        product.compile()
    finally:
        route = product.route()
        gpu.note(details={"routed_to": route.library or "migraphx"})
        if route.library:
            _note_bench_line(gpu, route.library, _as_routed(gemm, route))
    gpu.forget_kernels()
    return route


def _run(gpu: Device, product: Product, gemm: Gemm, a: DeviceArray, b: DeviceArray) -> None:
    """Run and check the product, with inputs that suit the type in which it is summed."""
    inputs = make_inputs(gemm, generator(repr(gemm)), patterned=True)
    a.write(inputs.a[0][inputs.rows])
    b.write(inputs.b[0][:, inputs.columns])
    out = gpu.output((gemm.m, gemm.n), NUMPY_TYPES[gemm.out_type])
    gpu.synchronize()  # MIGraphX's stream does not wait for ours, which writes the sentinel
    product.run(out)
    note_kernels(gpu)

    def expected() -> tuple[Array, Array]:
        exact, allowed = reference(gemm, inputs)
        places = np.ix_(inputs.rows, inputs.columns)
        return exact[0][places], allowed[0][places]

    gpu.check(out, expected)


def _note_route(gpu: Device, gemm: Gemm, route: Route) -> None:
    if not route.library:
        message = "MIGraphX generated its own kernel, so nothing was routed to a library"
        raise CaseError(Outcome.NOT_RUN, message, cause=Cause.SKIPPED)
    sent = _sentence(gpu, gemm, route.library)
    if route.dtype not in ("", gemm.a_type):
        gpu.note(outcome=Outcome.FALLBACK, message=f"{sent}, widened to {route.dtype}")
    elif route.compute:
        gpu.note(message=f"{sent}, with sums in {route.compute}")
    else:
        gpu.note(message=sent)


def _as_routed(gemm: Gemm, route: Route) -> Gemm:
    return replace(gemm, compute_type=route.compute or gemm.compute_type)


def _note_bench_line(gpu: Device, library: str, gemm: Gemm) -> None:
    gpu.note(bench=gpu.library_module(library).bench_line(_as_blas_sees_it(gemm)))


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
    gpu.note(details=details)
    if "bench" not in gpu.fields:
        _note_bench_line(gpu, library, gemm)
    if error.outcome not in _WHAT_HAPPENED:
        message += f": {error.message}"
    return CaseError(error.outcome, message, **error.fields)


def _serves(gpu: Device, library: str, gemm: Gemm) -> bool:
    with gpu.aside(), contextlib.suppress(CaseError, LibraryError):
        run_gemm(gpu, library, gemm)
        return True
    return False
