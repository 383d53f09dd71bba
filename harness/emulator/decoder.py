"""Decodes instructions with LLVM's disassembler, and reads the text that it prints."""

import ctypes
import re
from dataclasses import dataclass, field
from functools import cache, lru_cache
from typing import Literal, NamedTuple

from .processor import NotModelled, Processor
from .registers import FIRST_ACCUMULATOR, Aperture, Register

LONGEST_INSTRUCTION = 20
_UNUSED_SOURCES = (18, 9)  # the third's and the second's, in the second word of a VOP3 encoding
_CONSTANT_ZERO = 0x80


class Operand(NamedTuple):
    """A register, a range of registers or a constant, with the modifiers written around it."""

    kind: Literal["scalar", "vector", "integer", "literal", "float", "none"]
    """An `integer` or `float` is an inline constant, and a `literal` follows the instruction."""
    number: int = 0
    """The first register, or the constant's value."""
    words: int = 1
    real: float = 0
    negate: bool = False
    absolute: bool = False
    sign_extend: bool = False
    high_half: bool = False


@dataclass
class Instruction:
    """One instruction. Its model must take every modifier, or it counts as not modelled."""

    name: str
    operands: list[Operand]
    modifiers: dict[str, str]
    taken: set[str] = field(default_factory=set)

    def take(self, name: str, default: str = "") -> str:
        self.taken.add(name)
        return self.modifiers.get(name, default)

    def flag(self, name: str) -> bool:
        self.taken.add(name)
        return name in self.modifiers

    def number(self, name: str, default: int = 0) -> int:
        return int(text, 0) if (text := self.take(name)) else default

    def numbers(self, name: str, default: int = 0) -> list[int]:
        """Return a list such as `op_sel:[0,1]`, or else the default for each operand."""
        if text := self.take(name):
            return [int(one) for one in text.strip("[]").split(",")]
        return [default] * 4

    def left_over(self) -> list[str]:
        return [name for name in self.modifiers if name not in self.taken]


def _pair(name: str, first: int) -> dict[str, Operand]:
    return {
        name: Operand("scalar", first, 2),
        f"{name}_lo": Operand("scalar", first),
        f"{name}_hi": Operand("scalar", first + 1),
    }


_NAMED = {
    **_pair("vcc", Register.VCC),
    **_pair("exec", Register.EXEC),
    **_pair("flat_scratch", Register.FLAT_SCRATCH),
    "m0": Operand("scalar", Register.M0),
    "src_scc": Operand("scalar", Register.SCC),
    "src_shared_base": Operand("integer", Aperture.LDS << 32),
    "src_private_base": Operand("integer", Aperture.PRIVATE << 32),
    "src_flat_scratch_base_lo": Operand("integer", Aperture.PRIVATE << 32),
    "src_flat_scratch_base_hi": Operand("integer", Aperture.PRIVATE),
    "off": Operand("none"),
    "null": Operand("none"),
}
_FIRST = {"s": 0, "ttmp": Register.TTMP, "v": 0, "a": FIRST_ACCUMULATOR}
_TOKEN = re.compile(r"(?:[^\s,\[(]+|\[[^\]]*\]|\([^)]*\))+")
_REGISTER = re.compile(r"(s|ttmp|v|a)(?:(\d+)|\[(\d+):(\d+)\])(?:\.([lh]))?")
_WRAPPED = re.compile(r"(neg|abs|sext|lit|lit64)\((.*)\)")
_MODIFIER = re.compile(r"([a-z]\w*)(?::(.+)|\((.*)\))?")
_ENCODING = re.compile(r"(_(e32|e64|sdwa|dpp))+$")


def parse(text: str) -> Instruction:
    """Read one instruction as LLVM prints it."""
    name, _, rest = text.partition(" ")
    instruction = Instruction(_ENCODING.sub("", name), [], {})
    for token in _TOKEN.findall(rest):
        if operand := _operand(token):
            instruction.operands.append(operand)
        elif modifier := _MODIFIER.fullmatch(token):
            instruction.modifiers[modifier[1]] = modifier[2] or modifier[3] or ""
        elif token != "|":  # it joins the fields of s_delay_alu
            instruction.modifiers[token] = ""
    return instruction


@lru_cache(maxsize=1 << 16)
def _operand(token: str) -> Operand | None:
    if token in _NAMED:
        return _NAMED[token]
    if register := _REGISTER.fullmatch(token):
        bank, single, low, high, half = register.groups()
        first = int(single or low)
        return Operand(
            "vector" if bank in "va" else "scalar",
            _FIRST[bank] + first,
            int(high or first) - first + 1,
            high_half=half == "h",
        )
    if re.fullmatch(r"-?\d+", token):
        return Operand("integer", int(token))
    if re.fullmatch(r"-?0x[0-9a-f]+", token):
        return Operand("literal", int(token, 16))
    if re.fullmatch(r"-?\d+\.\d+", token):
        return Operand("float", real=float(token))
    return _modified_operand(token)


def _modified_operand(token: str) -> Operand | None:
    if wrapped := _WRAPPED.fullmatch(token):
        how, inner = wrapped[1], _operand(wrapped[2])
    elif token.startswith("-"):
        how, inner = "neg", _operand(token[1:])
    elif len(token) > 2 and token[0] == token[-1] == "|":
        how, inner = "abs", _operand(token[1:-1])
    else:
        return None
    return inner and inner._replace(
        negate=inner.negate or how == "neg",
        absolute=inner.absolute or how == "abs",
        sign_extend=inner.sign_extend or how == "sext",
    )


class Disassembler:
    """LLVM's disassembler for one processor and wave size."""

    def __init__(self, library: str, processor: Processor) -> None:
        if processor.generation < 8:  # LLVM would abort
            raise NotModelled(f"the machine code of {processor.name}, which LLVM cannot decode")
        llvm = _load(library)
        features = f"+wavefrontsize{processor.lanes}"
        if processor.generation >= 11:  # or the high half of v1 prints as v129
            features += ",+real-true16"
        triple, name = b"amdgcn-amd-amdhsa", processor.name.partition("-")[0].encode()
        self._context = ctypes.c_void_p(
            llvm.LLVMCreateDisasmCPUFeatures(triple, name, features.encode(), None, 0, None, None)
        )
        self._is_rdna = processor.generation >= 10
        self._decode = llvm.LLVMDisasmInstruction
        self._text = ctypes.create_string_buffer(512)

    def decode(self, code: bytes) -> tuple[int, str]:
        """Return the size and the text of the first instruction. The size is 0 if there is none."""
        size, text = self._ask_llvm(code)
        if text.startswith("ds_swizzle"):  # LLVM's names for its patterns leave out some bits
            text = re.sub(r"swizzle\(.*\)", str(int.from_bytes(code[:2], "little")), text)
        if size or len(code) < 8:
            return size, text
        # Newer compilers fill the fields of unused sources with the constant 0. Our LLVM wants 0s.
        second_word = int.from_bytes(code[4:8], "little")
        for first_bit in _UNUSED_SOURCES:
            if second_word >> first_bit & 0x1FF != _CONSTANT_ZERO or not self._is_rdna:
                break
            second_word ^= _CONSTANT_ZERO << first_bit
            size, text = self._ask_llvm(code[:4] + second_word.to_bytes(4, "little") + code[8:])
            if text.startswith("v_"):
                return size, text
        # It also rejects a v_cmpx whose destination field is not EXEC. That is right only for
        # RDNA, which ignores the field. Before RDNA, the field names a second destination.
        size, text = self._ask_llvm(bytes([Register.EXEC]) + code[1:])
        if not text.startswith("v_cmpx_"):
            return 0, ""
        return size, text.replace("_e64 exec,", f"_e64 s[{code[0]}:{code[0] + 1}],")

    def _ask_llvm(self, code: bytes) -> tuple[int, str]:
        size = self._decode(self._context, code, len(code), 0, self._text, len(self._text))
        return size, self._text.value.decode().strip() if size else ""


@cache
def _load(library: str) -> ctypes.CDLL:
    llvm = ctypes.CDLL(library)
    for part in ("TargetInfo", "TargetMC", "Disassembler"):
        llvm[f"LLVMInitializeAMDGPU{part}"]()
    llvm.LLVMCreateDisasmCPUFeatures.restype = ctypes.c_void_p
    pointer, size = ctypes.c_char_p, ctypes.c_uint64
    llvm.LLVMDisasmInstruction.argtypes = [ctypes.c_void_p, pointer, size, size, pointer, size]
    llvm.LLVMDisasmInstruction.restype = size
    return llvm
