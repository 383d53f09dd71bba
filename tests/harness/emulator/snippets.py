"""Compiles a few lines of LLVM IR to a kernel, and runs its machine code."""

import tempfile
from pathlib import Path

import numpy as np

from gfxmatrix.harness.native import zig
from gfxmatrix.harness.native.process import run as run_tool
from tests.harness.emulator.direct import Code, run


def module(body, parameters="ptr addrspace(1) %out", target="gfx950", wave=64):
    text = f"""target triple = "amdgcn-amd-amdhsa"
define amdgpu_kernel void @k({parameters}) {{
entry:
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
{_indented(body)}
  ret void
}}
"""
    with tempfile.TemporaryDirectory() as folder:
        source, made = Path(folder, "k.ll"), Path(folder, "k.hsaco")
        source.write_text(text)
        # The compiler's own entry point, which starts sooner than its driver does.
        clang = ["clang", "-cc1", "-triple", "amdgcn-amd-amdhsa", "-target-cpu", target]
        clang += ["-target-feature", f"+wavefrontsize{wave}", "-O2", "-disable-llvm-passes"]
        run_tool([zig.executable(), *clang, "-emit-obj", source, "-o", source.with_suffix(".o")])
        run_tool([zig.executable(), "ld.lld", "-shared", source.with_suffix(".o"), "-o", made])
        return Code(target, made.read_bytes())


def _indented(body):
    lines = [line.strip() for line in body.splitlines()]
    return "\n".join(line if line.endswith(":") else f"  {line}" for line in lines)


def each_lane(body, result, *inputs, wave=64, target="gfx950", active=None):
    """`result` and each input are an LLVM type and an array with a row for each thread.

    The body computes %r from %a, %b and so on. Only the lanes in `active` run it. The others
    load their inputs too, since the loads are volatile.
    """
    kind, out = result
    threads = len(out)
    on = np.isin(np.arange(threads), range(threads) if active is None else active).astype(np.int32)
    named = list(zip(["on", *"abcdef"], [("i32", on), *inputs], strict=False))
    loads = "\n".join(
        f"%{name}.at = getelementptr [{array.nbytes // threads} x i8], ptr %{name}.all, i32 %lane\n"
        f"%{name} = load volatile {of}, ptr %{name}.at"
        for name, (of, array) in named
    )
    text = f"""{loads}
        %go = icmp ne i32 %on, 0
        br i1 %go, label %work, label %end
        work:
        {body}
        %r.at = getelementptr [{out.nbytes // threads} x i8], ptr %out, i32 %lane
        store {kind} %r, ptr %r.at
        br label %end
        end:"""
    parameters = ", ".join(["ptr %out", *(f"ptr %{name}.all" for name, _ in named)])
    code = module(text, parameters, target, wave)
    run(code, "k", 1, threads, out, *(np.ascontiguousarray(array) for _, (_, array) in named))
    return out
