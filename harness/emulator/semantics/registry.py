"""Finds the model of an instruction by its name, whichever family's spelling it has."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import TypeVar

from ..builder import Value
from ..operations import Operation

Model = Callable[..., None]
"""Takes the Builder, the Instruction, and each group of the pattern that matched its name."""
Compute = Callable[..., Value]
"""Takes the Builder and each source. An Operation is one."""
_Model = TypeVar("_Model", bound=Model)


@dataclass(frozen=True)
class Rule:
    """An instruction that computes one value from its sources, in each lane by itself."""

    compute: Compute
    result: str
    """A type as mnemonics write it, such as f16 or u32. 16-bit values are computed in 32 bits."""
    sources: tuple[str, ...]
    accumulates: bool = False
    """The last source is the destination."""
    clamped: Compute | None = None
    """What an integer instruction computes when it has the `clamp` modifier."""
    first_negated: Compute | None = None
    """What it computes when its first source is negated, where that is common enough to matter."""


RULES: dict[str, Rule] = {}
"""By the mnemonic without its `v_`. Packed, dual-issue and scalar float forms use them too."""
_MODELS: list[tuple[str, Model]] = []


def rule(
    names: str,
    compute: Compute,
    types: str | int = 0,
    accumulates: bool = False,
    clamped: Compute | None = None,
    first_negated: Compute | None = None,
) -> None:
    """Define instructions, whose names are separated by spaces.

    `types` lists the result's type and each source's. Where the name's last type is that of all,
    give only the number of sources, which an Operation knows by itself.
    """
    for name in names.split():
        if isinstance(types, str):
            result, *sources = types.split()
        else:
            count = len(compute.operands) if isinstance(compute, Operation) else types
            result = name.rpartition("_")[2]
            sources = [result] * count
        RULES[name] = Rule(compute, result, tuple(sources), accumulates, clamped, first_negated)


def models(*patterns: str) -> Callable[[_Model], _Model]:
    """Register a function as the model of the instructions whose whole name matches."""

    def register(model: _Model) -> _Model:
        _MODELS.extend((pattern, model) for pattern in patterns)
        return model

    return register


@cache
def model_of(name: str) -> tuple[Model, tuple[str, ...]] | None:
    """Return the model and its pattern's groups. An instruction with a Rule has `v_RULE`'s."""
    if name.startswith("v_") and name[2:] in RULES:
        name = "v_RULE"
    for pattern, model in _MODELS:
        if found := re.fullmatch(pattern, name):
            return model, found.groups("")
    return None


_SIZES = {"ubyte": "u8", "sbyte": "i8", "ushort": "u16", "sshort": "i16", "byte": "b8"}
_SIZES |= {"short": "b16", "dword": "b32"}
_SIZES |= {f"dwordx{count}": f"b{32 * count}" for count in (2, 3, 4, 8, 16)}
# RDNA renamed much. Arithmetic goes by CDNA's names here, and memory instructions by RDNA 3's.
_RENAMED = {
    r"_num(?=_)|_nc(?=_)": "",
    r"(add|sub|subrev)_co_ci": r"\1_ci",
    r"^v_(?:addc|add_ci)(_co)?_": "v_addc_co_",
    r"^v_sub(?:b(rev)?|(rev)?_ci)(_co)?_": r"v_subb\1\2_co_",
    r"^s_add_ci": "s_addc",
    r"^s_sub_ci": "s_subb",
    r"^(s_addk?|s_sub|v_mad)_co_": r"\1_",
    r"_not0_": "n1_",
    r"_not1_": "n2_",
    r"^s_ctz_": "s_ff1_",
    r"^s_clz_i32_u": "s_flbit_i32_b",
    r"^s_cls_": "s_flbit_",
    r"^v_clz_i32_u32": "v_ffbh_u32",
    r"^v_ctz_i32_b32": "v_ffbl_b32",
    r"^v_cls_i32": "v_ffbh_i32",
    r"_dx9_zero_": "_legacy_",
    r"_pk_(rtz|norm)_": r"_pk\1_",
    r"_cvt_nearest_": "_cvt_rpi_",
    r"_cvt_floor_": "_cvt_flr_",
    r"_dot2acc_": "_dot2c_",
    r"^ds_read": "ds_load",
    r"^ds_write": "ds_store",
    r"^ds_wrxchg": "ds_storexchg",
    r"^(ds_[a-z]+)2st64": r"\1_2addr_stride64",
    r"^(ds_[a-z]+)2_": r"\1_2addr_",
    r"_(d16(?:_hi)?)_([biu]\d+)$": r"_\2_\1",
}


@cache
def usual_name(name: str, generation: int) -> str:
    """Return the one name under which an instruction is modelled."""
    if generation == 8:  # these had a carry before their names said so
        name = re.sub(r"^v_(add|sub|subrev)_u32", r"v_\1_co_u32", name)
    if "_load_" in name or "_store_" in name:
        name = "_".join(_SIZES.get(word, word) for word in name.split("_"))
    for pattern, replacement in _RENAMED.items():
        name = re.sub(pattern, replacement, name)
    return name
