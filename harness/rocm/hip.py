"""The HIP runtime, real or virtual, through AMD's Python bindings."""

import ctypes
import os
from pathlib import Path
from typing import Any, NamedTuple

from rocm.bindings import hip as api
from rocm.bindings.util import paths

from ..common.cache import cached_build
from ..common.failures import LibraryError

__all__ = ["DATA_TYPES", "api", "bind", "checked", "dotted_version", "unversioned"]


class DataType(NamedTuple):
    value: Any
    bench: str
    """Its name on the command lines of ROCm's benchmark clients."""


DATA_TYPES = {
    name: DataType(api.hipDataType[f"HIP_R_{enumerator}"], bench)
    for name, enumerator, bench in (
        ("fp64", "64F", "f64_r"),
        ("fp32", "32F", "f32_r"),
        ("tf32", "32F", "f32_r"),
        ("fp16", "16F", "f16_r"),
        ("bf16", "16BF", "bf16_r"),
        ("int8", "8I", "i8_r"),
        ("int32", "32I", "i32_r"),
        ("fp8_e4m3", "8F_E4M3", "f8_r"),
        ("fp8_e5m2", "8F_E5M2", "bf8_r"),
        ("fp8_e4m3fnuz", "8F_E4M3_FNUZ", "f8_fnuz_r"),
        ("fp8_e5m2fnuz", "8F_E5M2_FNUZ", "bf8_fnuz_r"),
        ("mxfp4", "4F_E2M1", "f4_r"),
    )
}
_chosen: dict[str, Path] = {}


def bind(name: str, path: Path) -> ctypes.CDLL:
    """Load a library, and make AMD's bindings use this file in place of their own search."""
    _chosen[name] = path
    paths.get_library_path = lambda wanted: os.fsencode(_chosen[wanted])
    return ctypes.CDLL(str(path), ctypes.RTLD_GLOBAL if name == "amdhip64" else ctypes.RTLD_LOCAL)


def unversioned(runtime: Path) -> Path:
    """The runtime as `libamdhip64.so`, the only name that older Tritons take. Wheels lack it."""
    link = runtime.with_name("libamdhip64.so")
    if link.resolve() == runtime:
        return link

    def build(folder: Path) -> None:
        (folder / link.name).symlink_to(runtime)

    return cached_build("runtime-link", [str(runtime)], build) / link.name


def dotted_version(number: int) -> str:
    """As hipBLASLt and hipSPARSELt pack theirs."""
    return f"{number // 100000}.{number // 100 % 1000}.{number % 100}"


def checked(function: Any, *arguments: Any) -> Any:
    """Call a function of the bindings. They return its status first, then its outputs."""
    returned = function(*arguments)
    status, *outputs = returned if isinstance(returned, tuple) else (returned,)
    if status != 0:
        words = status.name
        if isinstance(status, api.hipError_t):
            words += f" ({api.hipGetErrorString(status)[-1]})"
            api.hipGetLastError()  # HIP 7 would hand this error to the next case too
        raise LibraryError(f"{function.__name__} returned {words}")
    return outputs[0] if len(outputs) == 1 else outputs
