"""A MIGraphX program that is one matrix product, through MIGraphX's C interface."""

import os
import re
from ctypes import c_size_t, c_void_p
from typing import NamedTuple

from gfxmatrix.matrix.outcomes import Outcome

from ...common.failures import CaseError
from ...worker.arrays import DeviceArray
from ...worker.device import Device
from ..datatypes import NAMES
from .binding import Binding

_TYPES = {dtype: names.migraphx for dtype, names in NAMES.items() if names.migraphx}
_LIBRARY_OF = {
    "gpu::gemm": "rocblas",
    "gpu::quant_gemm": "rocblas",
    "gpu::hip_gemm": "hipblaslt",
    "gpu::hip_quant_gemm": "hipblaslt",
}
# Such as: @4 = gpu::gemm[alpha=1](a,b,@3) -> bf16_type, {256, 256}, {256, 1}
_INSTRUCTION = re.compile(r"^(\S+) = ([\w:@]+)(.*?)(?:\((\S+?),\S+\))? -> (\w+)_type", re.MULTILINE)


class Route(NamedTuple):
    """Where a product went. It is empty if MIGraphX generated a kernel itself."""

    library: str = ""
    dtype: str = ""
    """The inputs' datatype there."""
    compute: str = ""
    """The 16-bit type in which the library was asked to add, if it was."""


class Product:
    """`a @ b` for two row-major matrices of one datatype."""

    def __init__(self, gpu: Device, dtype: str, a: DeviceArray, b: DeviceArray) -> None:
        self._gpu, self._inputs = gpu, {b"a": a, b"b": b}
        # On AMD's builds MLIR takes most products, so that none would reach a library.
        os.environ.setdefault("MIGRAPHX_DISABLE_MLIR", "1")
        library, path = gpu.load("migraphx_c")
        migraphx = Binding(library, "migraphx_")
        self._make, self._call = migraphx.make, migraphx.call
        gpu.note(versions={"migraphx": _version()}, library_path=str(path))
        self._program = self._make("program_create")
        kind = self._first_type() + _TYPES[dtype][0]
        shapes = {name: self._shape(kind, array.shape) for name, array in self._inputs.items()}
        module = self._make("program_get_main_module", self._program)
        inputs = [self._make("module_add_parameter", module, *one) for one in shapes.items()]
        # 8-bit types have an operator of their own, whose output is 32 bits wide.
        dot = self._make(
            "operation_create", b"quant_dot" if a.numpy_type.itemsize == 1 else b"dot", None
        )
        product = self._make("module_add_instruction", module, dot, self._instructions(inputs))
        self._make("module_add_return", module, self._instructions([product]))

    def compile(self) -> None:
        options = self._make("compile_options_create")
        self._call("program_compile", self._program, self._make("target_create", b"gpu"), options)

    def route(self) -> Route:
        """Read the route from the compiled program. A failed compile has a route too."""
        self._call("program_print", self._program)
        instructions = _INSTRUCTION.findall(self._gpu.printed())
        types = {name: kind for name, *_, kind in instructions}
        for _, operator, attributes, first_input, _ in instructions:
            if operator in _LIBRARY_OF:
                given = types[first_input]
                dtype = next((name for name in _TYPES if _TYPES[name][1] == given), given)
                is_narrow = "compute_fp32=0" in attributes and dtype in ("fp16", "bf16")
                return Route(_LIBRARY_OF[operator], dtype, dtype if is_narrow else "")
        return Route()

    def run(self, out: DeviceArray) -> None:
        parameters = self._make("program_parameters_create")
        shapes = self._make("program_get_parameter_shapes", self._program)
        for name, array in (*self._inputs.items(), (b"main:#output_0", out)):
            shape = self._make("program_parameter_shapes_get", shapes, name)
            if self._bytes(shape) != array.nbytes:
                raise CaseError(Outcome.FAILED, f"MIGraphX gave {name.decode()} another datatype")
            held = self._make("argument_create", shape, array)
            self._call("program_parameters_add", parameters, name, held)
        self._call("arguments_destroy", self._make("program_run", self._program, parameters))

    def close(self) -> None:
        """Free the program's device memory. Its other handles are a few bytes each."""
        self._call("program_destroy", self._program)

    def _first_type(self) -> int:
        """Return the number of fp16, which moved up when a release put fp4 in front of it."""
        return 2 if self._bytes(self._shape(2, (1, 1))) == 2 else 3

    def _shape(self, kind: int, lengths: tuple[int, ...]) -> c_void_p:
        return self._make("shape_create", kind, (c_size_t * 2)(*lengths), c_size_t(2))

    def _bytes(self, shape: c_void_p) -> int:
        return self._make("shape_bytes", shape).value or 0

    def _instructions(self, handles: list[c_void_p]) -> c_void_p:
        array = (c_void_p * len(handles))(*handles)
        return self._make("instructions_create", array, c_size_t(len(handles)))


def _version() -> str:
    """Read the version from a loaded file's name, where 2014000 is 2.14.0. No call gives it."""
    with open("/proc/self/maps", errors="replace") as maps:
        found = re.search(r"/libmigraphx\.so\.(\d+)(\d{3})(\d{3})", maps.read())
    return ".".join(str(int(part)) for part in found.groups()) if found else "unknown"
