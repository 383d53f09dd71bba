"""Runs AMDGPU kernels on the CPU, a whole wave at a time.

`ir` reads LLVM's text, `lowering` and `semantics` turn it into operations on wave-wide registers,
and `machine`, in C, schedules the lanes that carry those operations out.
"""
