"""Registers a `cuda` back end with PyTorch's core, as its own GPU library does when it loads.

A back end is three C++ interfaces: a device guard, an allocator and hooks. Python can supply
them only for a device of another name, and a C++ extension would need the user's g++ and half a
minute. So backend.c has the methods, and this module builds each object's table of virtual
methods, in the order that the installed PyTorch's own headers give.
"""

import ctypes
import os
import re
from ctypes import c_size_t, c_void_p
from functools import cache
from pathlib import Path

import torch

from ...common.cache import cached_build, file_identity
from ...native import zig

_TORCH = Path(torch.__file__).parent
_CUDA = 1  # in c10::DeviceType
_WORD = ctypes.sizeof(c_void_p)
_BEFORE_METHODS = 2  # a table starts with an offset and the class's type information
_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_NEW_METHOD = re.compile(r"\bvirtual\b[^(;]*?(~?\w+)\s*\([^{;]*")


@cache
def hip() -> ctypes.CDLL:
    """Return the virtual HIP runtime."""
    return ctypes.CDLL(os.environ["TRITON_LIBHIP_PATH"], ctypes.RTLD_GLOBAL)


@cache
def library() -> ctypes.CDLL:
    """Return backend.c, built and loaded."""
    source = Path(__file__).with_suffix(".c")

    def build(folder: Path) -> None:
        from ...native.library import build_shared_library

        # PyTorch's exceptions pass through it.
        build_shared_library([source], folder / "backend.so", ["-fexceptions"], ["--eh-frame-hdr"])

    key: list[str | bytes] = [source.read_bytes(), file_identity(zig.executable())]
    hip(), _c10()  # it calls both
    loaded = ctypes.CDLL(str(cached_build("pytorch", key, build) / "backend.so"))
    loaded.current_stream.restype = c_void_p
    return loaded


@cache
def _c10() -> ctypes.CDLL:
    return ctypes.CDLL(str(_TORCH / "lib/libc10.so"), ctypes.RTLD_GLOBAL)


@cache
def core() -> ctypes.CDLL:
    """Return the library that has PyTorch's operators."""
    return ctypes.CDLL(str(_TORCH / "lib/libtorch_cpu.so"))


def allocator(kind: str) -> c_void_p:
    """Return the variable that holds the `device` or the `pinned` allocator."""
    return c_void_p.in_dll(library(), f"{kind}_allocator")


def install() -> None:
    _register_allocators()
    _register_guard()
    _replace_hooks()


def _register_allocators() -> None:
    methods = virtual_methods(_header("c10/core/Allocator.h"), "Allocator")
    base = _table_in(_c10(), "_ZTVN3c109AllocatorE")
    for kind in ("device", "pinned"):
        allocator(kind).value = _lasting([_derived_table(base, methods, kind)])
    _c10()._ZN3c1012SetAllocatorENS_10DeviceTypeEPNS_9AllocatorEh(_CUDA, allocator("device"), 255)


def _register_guard() -> None:
    interface = "DeviceGuardImplInterface"
    methods = virtual_methods(_header(f"c10/core/impl/{interface}.h"), interface)
    guards = (c_size_t * (_CUDA + 1)).in_dll(_c10(), "_ZN3c104impl26device_guard_impl_registryE")
    base = c_size_t.from_address(guards[0]).value  # the CPU's guard, which does nothing
    guards[_CUDA] = _lasting([_derived_table(base, methods, "guard")])


def _replace_hooks() -> None:
    """PyTorch made its one object of hooks as it loaded, so that object changes its class."""
    methods = [
        method
        for interface in ("AcceleratorHooksInterface", "CUDAHooksInterface")
        for method in virtual_methods(_header(f"ATen/detail/{interface}.h"), interface)
    ]
    base = _table_in(core(), "_ZTVN2at18CUDAHooksInterfaceE")
    get_hooks = core()._ZN2at6detail12getCUDAHooksEv
    get_hooks.restype = c_void_p
    c_void_p.from_address(get_hooks()).value = _derived_table(base, methods, "hooks")


def virtual_methods(header: str, name: str) -> list[str]:
    """Return the entries that a C++ class adds to its table. A destructor has two."""
    text = re.sub(r"#ifdef USE_ROCM.*?#endif", "", _COMMENT.sub("", header), flags=re.DOTALL)
    body = re.search(rf"^struct \w+ {name}\b[^;]*?\{{.*?^\}};", text, re.DOTALL | re.MULTILINE)
    if not body:
        raise ImportError(f"the headers of PyTorch {torch.__version__} have no {name}")
    new = [found[1] for found in _NEW_METHOD.finditer(body[0]) if "override" not in found[0]]
    return [method for method in new for _ in range(2 if method.startswith("~") else 1)]


def _header(name: str) -> str:
    return (_TORCH / "include" / name).read_text(encoding="utf-8")


def _table_in(owner: ctypes.CDLL, symbol: str) -> int:
    return ctypes.addressof(c_void_p.in_dll(owner, symbol)) + _BEFORE_METHODS * _WORD


def _derived_table(base: int, methods: list[str], prefix: str) -> int:
    """Return a copy of the table at `base`, with the methods that backend.c has for `prefix`."""
    start = base - _BEFORE_METHODS * _WORD
    entries = list((c_void_p * (_BEFORE_METHODS + len(methods))).from_address(start))
    for index, method in enumerate(methods, _BEFORE_METHODS):
        if function := getattr(library(), f"{prefix}_{method}", None):
            entries[index] = ctypes.cast(function, c_void_p).value
    return _lasting(entries) + _BEFORE_METHODS * _WORD


def _lasting(words: list[int]) -> int:
    """Copy words to memory that is never freed. PyTorch uses it even after Python has ended."""
    malloc = ctypes.CDLL(None).malloc
    malloc.restype = c_void_p
    address: int = malloc(c_size_t(len(words) * _WORD))
    ctypes.memmove(address, (c_void_p * len(words))(*words), len(words) * _WORD)
    return address
