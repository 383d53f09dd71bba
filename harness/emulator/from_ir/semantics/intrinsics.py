"""Finds the model of an intrinsic. Those that describe the launch are here too."""

import re
from functools import cache

from ..builder import Builder, Register
from ..errors import NotModelled
from ..image import Preset
from . import arithmetic, buffers, conversions, matrix  # noqa: F401 (they fill MODELS)
from .values import MODELS, Call, Model, models

_TYPE_SUFFIXES = r"(\.(v\d+)?(i|f|bf|p)\d+)*"


@cache
def _model(name: str) -> Model | None:
    for pattern, model in MODELS.items():
        if re.fullmatch(f"(?:{pattern}){_TYPE_SUFFIXES}", name.removeprefix("llvm.")):
            return model
    return None


def lower(b: Builder, call: Call) -> list[Register]:
    model = _model(call.name) if call.name.startswith("llvm.") else None
    if model is None:
        raise NotModelled(call.name)
    return model(b, call)


@models(r"amdgcn\.workitem\.id\.[xyz]")
def _thread_id(b: Builder, call: Call) -> list[Register]:
    return [b.preset(Preset.THREAD_ID, "xyz".index(call.name[-1]))]


@models(r"amdgcn\.workgroup\.id\.[xyz]")
def _group_id(b: Builder, call: Call) -> list[Register]:
    return b.emit("group_id", (), ["xyz".index(call.name[-1])], [False])


@models(r"amdgcn\.wave\.id")
def _wave_id(b: Builder, call: Call) -> list[Register]:
    return [b.preset(Preset.WAVE_ID)]


@models(r"amdgcn\.(dispatch|implicitarg|kernarg\.segment)\.ptr")
def _launch_pointer(b: Builder, call: Call) -> list[Register]:
    kinds = {"dispatch": Preset.DISPATCH_ADDRESS, "implicitarg": Preset.HIDDEN_ADDRESS}
    return [b.preset(kinds.get(call.name.split(".")[2], Preset.ARGUMENT_ADDRESS), wide=True)]


# Signalling a split barrier comes just before waiting at it, so the wait is the whole barrier.
@models(r"amdgcn\.s\.barrier(\.wait)?")
def barrier(b: Builder, call: Call) -> list[Register]:
    if call.immediates(b, 0) not in ([], [0xFFFF]):
        raise NotModelled(f"{call.name} on a named barrier")
    b.emit("barrier", (), (b.site(), 0))  # the assembler adds the rule
    return []


# Hints, and waits for things that finish at once here.
@models(r"lifetime\.(start|end)", "assume", "donothing", "sideeffect", r"dbg\..*", "prefetch")
@models(r"experimental\.noalias\.scope\.decl", r"invariant\.end", r"fake\.use")
@models(r"amdgcn\.(wave\.barrier|sched\.barrier|sched\.group\.barrier|iglp\.opt)")
@models(r"amdgcn\.s\.(barrier\.signal|setprio|nop|waitcnt|wait\.\w+cnt|dcache\.inv)")
@models(r"amdgcn\.(wait\.)?asyncmark", r"amdgcn\.buffer\.wbinvl1(\.vol)?")
def _nothing(b: Builder, call: Call) -> list[Register]:
    return []


@models("expect", "canonicalize", r"arithmetic\.fence", r"(launder|strip)\.invariant\.group")
def _identity(b: Builder, call: Call) -> list[Register]:
    return call.arguments[0].registers


@models(r"invariant\.start", r"is\.constant")
def _zero(b: Builder, call: Call) -> list[Register]:
    return [b.number(0, call.type.bits)]


@models(r"readcyclecounter", r"readsteadycounter", r"amdgcn\.s\.mem(real)?time")
def _clock(b: Builder, call: Call) -> list[Register]:
    return b.emit("clock", results=[True])


@models("trap", "ubsantrap")
def _trap(b: Builder, call: Call) -> list[Register]:
    b.stop("trapped, as a failed assert or abort() does", fault=True)
    return []


@models(r"amdgcn\.s\.sleep")
def _sleep(b: Builder, call: Call) -> list[Register]:
    """A wave sleeps when it waits: for another wave, or for the host to do its printf."""
    b.emit("sleep", (), [b.site()])
    return []
