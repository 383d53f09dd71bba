"""C++ symbols, as their source spells them."""

import ctypes
import re
from functools import lru_cache

_MANGLED = re.compile(r"\b_Z\w+", re.ASCII)


def demangled(text: str) -> str:
    """Return the text with each mangled name in it demangled."""
    return _MANGLED.sub(lambda found: _demangle(found[0]), text)


@lru_cache(maxsize=1024)
def _demangle(symbol: str) -> str:
    runtime = ctypes.CDLL("libstdc++.so.6")  # NumPy needs it too
    demangle = runtime["__cxa_demangle"]
    demangle.restype = ctypes.POINTER(ctypes.c_char)
    name = demangle(symbol.encode(), None, None, None)
    try:
        return ctypes.string_at(name).decode() if name else symbol
    finally:
        runtime.free(name)
