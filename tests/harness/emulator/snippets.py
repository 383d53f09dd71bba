"""Runs a few lines of IR as a kernel, with no compiler in between."""

import numpy as np

from gfxmatrix.harness.emulator.from_ir.build import build_emulation
from tests.harness.emulator.direct import run

FEATURES = {
    "gfx1100": "+gfx10-insts,+gfx11-insts",
    "gfx1201": "+gfx10-insts,+gfx11-insts,+gfx12-insts",
}


def module(body, parameters="ptr addrspace(1) %out", target="gfx950", before=""):
    return f"""target triple = "amdgcn-amd-amdhsa"
{before}
define amdgpu_kernel void @k({parameters}) #0 {{
entry:
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
{_indented(body)}
  ret void
}}
attributes #0 = {{ "target-cpu"="{target}" "target-features"="{FEATURES.get(target, "")}" }}
"""


def _indented(body):
    lines = [line.strip() for line in body.splitlines()]
    return "\n".join(line if line.endswith(":") else f"  {line}" for line in lines)


def each_lane(body, result, *inputs, wave=64, target="gfx950", active=None):
    """`result` and each input are an LLVM type and an array with a row for each thread.

    The body computes %r from %a, %b and so on. Only the lanes in `active` run it.
    """
    kind, out = result
    threads = len(out)
    on = np.isin(np.arange(threads), range(threads) if active is None else active).astype(np.int32)
    named = list(zip(["on", *"abcdef"], [("i32", on), *inputs], strict=False))
    loads = "\n".join(
        f"%{name}.at = getelementptr [{array.nbytes // threads} x i8], ptr %{name}.all, i32 %lane\n"
        f"%{name} = load {of}, ptr %{name}.at"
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
    emulation = build_emulation(module(text, parameters, target), wave)
    run(emulation, "k", 1, threads, out, *(np.ascontiguousarray(array) for _, (_, array) in named))
    return out
