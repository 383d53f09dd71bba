"""HIP with no ROCm: ziglang's clang and C++ library, Triton's HIP headers and device libraries,
and the headers in include/, which stand in for those that no wheel has."""

import importlib.util
import platform
import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from gfxmatrix.matrix.errors import UsageError

from ..common.cache import cache_root
from ..native import zig
from ..native.process import CompileError, Word, run

_HERE = Path(__file__).parent
_RUNTIME = "libamdhip64.so.7"
_IN_THE_RUNTIME = ("-lamdhip64", "-lhiprtc")
# libc++ expects these from a configuration header. They match the library that `zig c++` builds.
_LIBCXX_SETTINGS = (
    *("ABI_VERSION=1", "ABI_NAMESPACE=__1", "HAS_THREADS=1", "HAS_MUSL_LIBC=0"),
    *("HAS_MONOTONIC_CLOCK", "HAS_TERMINAL", "HAS_FILESYSTEM=1", "HAS_RANDOM_DEVICE"),
    *("HAS_LOCALIZATION", "HAS_UNICODE", "HAS_WIDE_CHARACTERS", "HAS_TIME_ZONE_DATABASE"),
    *("HAS_VENDOR_AVAILABILITY_ANNOTATIONS=0", "DISABLE_VISIBILITY_ANNOTATIONS"),
    *("PSTL_BACKEND_SERIAL", "HARDENING_MODE=_LIBCPP_HARDENING_MODE_NONE"),
    "ASSERTION_SEMANTIC_DEFAULT=_LIBCPP_ASSERTION_SEMANTIC_IGNORE",
)


class CompilerMissing(UsageError):
    """This machine has neither ROCm's compiler nor the packages that replace it."""


@cache
def _triton_backend() -> Path:
    spec = importlib.util.find_spec("triton")
    folder = Path(spec.origin).parent / "backends/amd" if spec and spec.origin else None
    version = folder / "include/hip/hip_version.h" if folder else None
    # HIP 6's headers, which Triton shipped until 3.5, do not compile with this clang.
    if not (folder and version and version.exists()) or "MAJOR 6" in version.read_text():
        raise CompilerMissing(
            "Compiling HIP needs ROCm's hipcc, or else Triton 3.6 or later for its HIP headers. "
            "Install gfxmatrix with its [virtual] extra."
        )
    return folder


def libraries() -> list[Path]:
    return [_triton_backend() / "lib" / name for name in ("ocml.bc", "ockl.bc")]


def hip_header_flags() -> list[str]:
    return [f"-isystem{folder}" for folder in (_HERE / "include", _triton_backend() / "include")]


def header_flags() -> list[Word]:
    hip = _triton_backend() / "include"
    folders = [_HERE / "include", zig.root() / "lib/libcxx/include"]
    folders += [zig.root() / "lib/libcxxabi/include", hip, hip / "hip/amd_detail"]
    return [
        *("-nogpuinc", "-nogpulib", "-std=gnu++17", "-D__HIP_PLATFORM_AMD__"),
        *(f"-D_LIBCPP_{setting}" for setting in _LIBCXX_SETTINGS),
        *(f"-isystem{folder}" for folder in folders),
        *zig.c_library_flags(),
        *("-include", "gfxmatrix/prelude.h"),
    ]


def device_library_flags(target: str, wave_size: int, folder: Path) -> list[Word]:
    """The device libraries ask about the target through constants, which we must supply."""
    match = re.match(r"gfx(\d+)([0-9a-f])([0-9a-f])\b", target)
    major, minor, stepping = match.groups() if match else "000"
    constants = {
        "ISA_version": f"i32 {int(major) * 1000 + int(minor, 16) * 100 + int(stepping, 16)}",
        "ABI_version": "i32 600",
        "wavefrontsize64": f"i8 {int(wave_size == 64)}",
        "wavefrontsize_log2": f"i32 {wave_size.bit_length() - 1}",
        "correctly_rounded_sqrt32": "i8 1",
        **dict.fromkeys(("finite_only_opt", "unsafe_math_opt", "daz_opt"), "i8 0"),
    }
    text, bitcode = folder / "constants.ll", folder / "constants.bc"
    text.write_text(
        "".join(
            f"@__oclc_{name} = linkonce_odr hidden addrspace(4) constant {value}\n"
            for name, value in constants.items()
        )
    )
    gpu = ("--target=amdgcn-amd-amdhsa", "-nogpulib", "-O0", "-w")
    run([zig.executable(), "clang", *gpu, "-c", "-emit-llvm", text, "-o", bitcode])
    return [
        word
        for library in (*libraries(), bitcode)
        for word in ("-Xclang", "-mlink-builtin-bitcode", "-Xclang", library)
    ]


def link_program(compiled: Path, flags: Sequence[str], output: Path) -> None:
    """Link with the system's libraries where they suffice. Else zig builds libc++, once."""
    inputs: list[Word] = [compiled, _runtime_stub(compiled)]
    inputs += [
        flag for flag in flags if flag.startswith(("-l", "-L")) and flag not in _IN_THE_RUNTIME
    ]
    if platform.machine() == "x86_64" and zig.glibc_minor() >= 34:
        try:
            return _link_directly(inputs, output)
        except CompileError:
            pass
    triple = f"{zig.host_triple()}.2.{zig.glibc_minor()}"
    command = [zig.executable(), "c++", "-target", triple, "-O2", "-s", "-w", *inputs, "-o", output]
    zig_cache = str(cache_root() / "zig")
    return run(command, {"ZIG_GLOBAL_CACHE_DIR": zig_cache, "ZIG_LOCAL_CACHE_DIR": zig_cache})


def _link_directly(inputs: list[Word], output: Path) -> None:
    start = _compile_c(_HERE / "start.c", output.with_name("start.o"))
    # libc++'s headers get `new` and exceptions from libstdc++ just as well: that ABI is shared.
    system = [f"-l:lib{name}" for name in ("c.so.6", "m.so.6", "stdc++.so.6", "gcc_s.so.1")]
    options = ["-pie", "--eh-frame-hdr", "--dynamic-linker=/lib64/ld-linux-x86-64.so.2"]
    options += [f"-L{zig.system_libraries()}", "--allow-shlib-undefined"]
    run(
        [zig.executable(), "ld.lld", *options, start, *inputs, "--as-needed", *system, "-o", output]
    )


def _runtime_stub(compiled: Path) -> Path:
    """Something to link with that has the runtime's name, and the calls that the program makes."""
    from elftools.elf.elffile import ELFFile

    with compiled.open("rb") as file:
        symbols = ELFFile(file).get_section_by_name(".symtab").iter_symbols()
        needed = [symbol.name for symbol in symbols if symbol["st_shndx"] == "SHN_UNDEF"]
    source, stub = compiled.with_name("stub.c"), compiled.with_name("stub.so")
    calls = [name for name in needed if re.fullmatch(r"(__)?hip(rtc)?[A-Z_]\w*", name)]
    source.write_text("".join(f"void {name}(void) {{}}\n" for name in calls))
    stub_object = _compile_c(source, source.with_suffix(".o"))
    run([zig.executable(), "ld.lld", "-shared", f"-soname={_RUNTIME}", stub_object, "-o", stub])
    return stub


def _compile_c(source: Path, output: Path) -> Path:
    run([zig.executable(), "clang", *zig.c_library_flags(), "-fPIC", "-c", source, "-o", output])
    return output
