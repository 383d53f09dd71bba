"""Our headers accept and reject what ROCm 7's do. Each probe is one line, put to both compilers."""

import itertools
import re
import subprocess

from gfxmatrix.harness.compiler.toolchain import Toolchain
from tests.conftest import stack

TARGET = "gfx942"  # where the OCP fp8 types are for the host only
INCLUDES = [f"#include <hip/hip_{name}.h>" for name in ("runtime", "bf16", "bfloat16", "fp8")]
INCLUDES += ["#include <hip/hip_cooperative_groups.h>", "namespace cg = cooperative_groups;"]
NARROW = ["__half", "__half2", "__hip_bfloat16", "__hip_bfloat162", "hip_bfloat16"]
NARROW += [f"__hip_fp8{name}" for name in ("_e4m3", "_e5m2_fnuz", "x2_e4m3_fnuz", "x4_e4m3_fnuz")]
OTHERS = ["float", "double", "int", "long", "bool", "_Float16", "__bf16", "float2", "float4"]
OTHERS += ["__half_raw", "__half2_raw"]
USES = "A c(b)", "A c = b", "a = b", "a + b", "a < b", "a += b"
USES_OF_ONE = "-a", "a++", "a.data", "a.__x", "sqrt(a)", "__shfl_xor(a, 1)", "atomicAdd(&a, a)"
BLOCK, TILE = "cg::this_thread_block()", "cg::tiled_partition<16>(cg::this_thread_block())"
GROUPS = [BLOCK, TILE, f"cg::tiled_partition<4>({TILE})", f"cg::tiled_partition({BLOCK}, 8)"]
GROUPS += ["cg::this_grid()", "cg::coalesced_threads()", "cg::this_thread()"]
USES_OF_A_GROUP = """
    g.size() g.num_threads() g.thread_rank() g.is_valid() g.sync() g.group_index() g.group_dim()
    g.thread_index() g.meta_group_rank() g.meta_group_size() g.shfl(1.f,0) g.shfl_up(1,1)
    g.shfl_down(1,1) g.shfl_xor(1,1) g.ballot(1) g.any(1) g.all(1) g.match_any(1) g.match_all(1,n)
    cg::sync(g) cg::group_size(g) cg::thread_rank(g) cg::is_valid(g) cg::binary_partition(g,true)
    cg::tiled_partition(g,2) cg::thread_group{g} decltype(g)::thread_rank() decltype(g){}
""".split()  # noqa: SIM905
# A function in clang's dump: its name and its parameters.
DECLARATION = re.compile(r"(?m)^[|`]-FunctionDecl .*? (\w+) '[^'(]*\(([^'()]*)\)")


def compiled(compiler, source, *flags):
    quiet = "-fsyntax-only", "-w", "-ferror-limit=0", "-fno-caret-diagnostics"
    command = [*compiler, "--cuda-device-only", *quiet, *flags, source]
    return subprocess.run(command, capture_output=True, text=True)


def function_probes(rocm, source):
    """Call each of ROCm's functions of narrow types."""
    dump = compiled(rocm, source, "-Xclang", "-ast-dump").stdout
    for name, parameters in sorted(set(DECLARATION.findall(dump))):
        if re.search("half|bfloat|fp8", name + parameters):
            types = parameters.split(", ")
            named = ", ".join(f"{kind} a{n}" for n, kind in enumerate(types))
            call = f"{name}({', '.join(f'a{n}' for n in range(len(types)))})"
            yield f"__device__ void NAME({named}) {{ {call}; }}"
            if not name.startswith("is"):  # the C++ libraries differ in those
                yield f"__host__ void NAME({named}) {{ {call}; }}"


def type_probes():
    for a, b in itertools.product(NARROW + OTHERS, repeat=2):
        if a in NARROW or b in NARROW:
            for use in (*USES, *(USES_OF_ONE if a == b else ())):
                yield f"__device__ void NAME({a} a, {b} b) {{ {use.replace('A c', f'{a} c')}; }}"


def group_probes():
    for group, use in itertools.product(GROUPS, USES_OF_A_GROUP):
        yield f"__device__ void NAME(int n) {{ auto g = {group}; {use}; }}"
    for size, parent in (3, BLOCK), (64, BLOCK), (128, BLOCK), (32, TILE), (2, "cg::this_grid()"):
        yield f"__device__ void NAME() {{ cg::tiled_partition<{size}>({parent}); }}"
    yield f"__device__ void NAME() {{ cg::thread_block_tile<16> tile = {TILE}; }}"


def rejected_lines(compiler, source):
    """An error inside a header counts for the line that the next note names."""
    lines, is_open = set(), False
    for line in compiled(compiler, source).stderr.splitlines():
        is_open |= " error: " in line
        if is_open and (ours := re.match(rf"{re.escape(str(source))}:(\d+):", line)):
            lines.add(int(ours[1]))
            is_open = False
    return lines


def test_the_same_code_compiles(tmp_path):
    rocm = [*stack("7.2"), "hipcc", f"--offload-arch={TARGET}", "-std=gnu++17"]
    source = tmp_path / "probes.hip"
    source.write_text("\n".join(INCLUDES))
    probes = [*function_probes(rocm, source), *type_probes(), *group_probes()]
    lines = [*INCLUDES, *(one.replace("NAME", f"probe{n}") for n, one in enumerate(probes))]
    source.write_text("\n".join(lines))
    theirs = rejected_lines(rocm, source)
    ours = rejected_lines(Toolchain(None).hip(TARGET), source)
    assert 500 < len(theirs) < len(probes) - 500
    assert not (wrong := sorted(theirs - ours)), [
        "only we accept these",
        *(lines[n - 1] for n in wrong),
    ]
    assert not (wrong := sorted(ours - theirs)), [
        "only we reject these",
        *(lines[n - 1] for n in wrong),
    ]
