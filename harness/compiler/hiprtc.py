"""Compiles for hipRTC on a machine with no ROCm. virtual/hiprtc.c runs it for each program.

The request is triples of a kind, a name and a text, each part ended by a zero byte. The reply is
the log and the symbol of each name expression, ended likewise, and then the code object, if any.
"""

import importlib.util
import os
import shlex
import sys
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from ..native import zig
from ..native.process import CompileError, CompilerKilledError, run
from . import bundled
from .device_code import UNLINKED, wave_size_of
from .toolchain import Toolchain

_POINTER = "gfxmatrix_expression_{}"
_TARGET_OPTIONS = ("--offload-arch=", "--gpu-architecture=")


def command() -> str:
    """Return a shell command that serves one request, and needs nothing of the program's."""
    path = [str(Path(__file__).parents[3]), *filter(os.path.isabs, sys.path)]
    start = f"import sys; sys.path[:] = {path!a}; from {__name__} import main; main()"
    return shlex.join(["exec", sys.executable, "-I", "-c", start])


def main() -> None:
    parts = os.fsdecode(sys.stdin.buffer.read()).split("\0")
    given: defaultdict[str, list[tuple[str, str]]] = defaultdict(list)
    for kind, name, text in zip(parts[::3], parts[1::3], parts[2::3], strict=False):
        given[kind].append((name, text))
    options, expressions = ([text for _, text in given[kind]] for kind in ("option", "expression"))
    named = [one.partition("=")[2] for one in options if one.startswith(_TARGET_OPTIONS)]
    target = (named or [given["target"][0][1]])[-1]
    others = [one for one in options if not one.startswith(_TARGET_OPTIONS)]
    with tempfile.TemporaryDirectory(prefix="gfxmatrix-") as folder:
        source = _write_sources(Path(folder), given["source"][0], given["header"], expressions)
        try:
            code = _compile(source, target, others)
            texts, image = ["", *_symbols(code, len(expressions))], code.read_bytes()
        except CompileError as error:
            # If this process fails, the runtime reports a limit of ours and not the program's.
            if isinstance(error, CompilerKilledError):
                raise
            source.write_text("")
            _compile(source, target, [])
            log = str(error).replace(f"{source.parent}/", "")
            texts, image = [f"{log}\n", *("" for _ in expressions)], b""
    sys.stdout.buffer.write(b"".join(os.fsencode(text) + b"\0" for text in texts) + image)


def _write_sources(
    folder: Path, source: tuple[str, str], headers: list[tuple[str, str]], expressions: list[str]
) -> Path:
    """Write the files, with a pointer to each name expression so that it is instantiated."""
    name, text = source
    for index, expression in enumerate(expressions):
        pointer = f'extern "C" __device__ __attribute__((used)) auto *{_POINTER.format(index)}'
        text += f"\n{pointer} = &{expression.removeprefix('&')};"
    inside = folder / "sources"
    main_file = inside / (Path(name).name or "CompileSource")
    for path, content in (*((inside / one, body) for one, body in headers), (main_file, text)):
        if not path.resolve().is_relative_to(folder.resolve()):
            raise ValueError(f"the header {path} would be written outside our folder")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(os.fsencode(content))
    return main_file


def _compile(source: Path, target: str, options: Sequence[str]) -> Path:
    folder, toolchain = source.parents[1], Toolchain(None, bare=True)
    compiled, code = folder / "device.o", folder / "device.hsaco"
    libraries = bundled.device_library_flags(target, wave_size_of(target, options), folder)
    words = [*toolchain.hip(target), "--cuda-device-only", *UNLINKED, *libraries, "-std=c++17"]
    words += ["-D__HIPCC_RTC__", "-D__HIP_PLATFORM_AMD__", "-nostdinc", *bundled.hip_header_flags()]
    words += ["-include", _built_in_header(), f"-I{source.parent}"]
    words += [f"-isystem{zig.root() / 'lib/include'}", "-include", "hip/hip_version.h"]
    words += ["-gline-tables-only", f"-fdebug-prefix-map={source.parent}/="]
    run([*words, *options, "-c", source, "-o", compiled])
    toolchain.link_code_object(compiled, target, code)
    return code


def _built_in_header() -> Path:
    """Return the header that hipRTC puts before every program. AMD's LLVM wheel has a copy."""
    spec = importlib.util.find_spec("rocm")
    folders = (spec and spec.submodule_search_locations) or ()
    return next(one for folder in folders for one in Path(folder).glob("*/hiprtc_runtime.h"))


def _symbols(code: Path, count: int) -> list[str]:
    """Return the name of what each of our pointers leads to."""
    from elftools.elf.elffile import ELFFile

    if not count:
        return []
    with ELFFile.load_from_path(code) as elf:
        symbols = list(elf.get_section_by_name(".dynsym").iter_symbols())
        addresses = {symbol.name: symbol["st_value"] for symbol in symbols}
        leads_to = {
            one["r_offset"]: symbols[one["r_info_sym"]]["st_value"] + one["r_addend"]
            for one in elf.get_section_by_name(".rela.dyn").iter_relocations()
        }
    names = {address: name for name, address in addresses.items()}
    return [names[leads_to[addresses[_POINTER.format(index)]]] for index in range(count)]
