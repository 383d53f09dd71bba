"""Translates machine code to the machine's operations, a block at a time, as it is reached.

This runs as a process of its own, which the machine starts when it meets an instruction that is not
in its cache. So it serves programs in any language, and keeps our LLVM apart from theirs.
machine/translations.c is the other end.
"""

import struct
import sys
from dataclasses import dataclass
from enum import IntEnum
from functools import cache

from . import semantics
from .builder import Builder
from .decoder import LONGEST_INSTRUCTION, Disassembler
from .operations import ENDS_BLOCK, Machine
from .processor import NotModelled, Processor

_LONGEST_SEQUENCE = 60  # bytes. Anything longer could be taken for a kernel descriptor
_REQUEST, _REPLY, _ENTRY = struct.Struct("<3I"), struct.Struct("<4sI"), struct.Struct("<4H")


class Request(IntEnum):
    BLOCK = 0
    START_UP = 1
    SOURCE_LINE = 2


@dataclass(frozen=True)
class Translation:
    """The operations of one instruction. They depend on its bytes alone, not on its address."""

    code: bytes
    text: str
    built: Builder

    @property
    def ends_block(self) -> bool:
        return bool(self.built.operations) and self.built.operations[-1][0] in ENDS_BLOCK

    @property
    def is_modelled(self) -> bool:
        return not self.ends_block or self.built.operations[-1][0] != Machine.UNMODELLED

    def encoded(self) -> bytes:
        """Return it as an `Entry` of machine/state.h."""
        text = self.text.encode()[:500]
        text += bytes(4 - len(text) % 4)
        sizes = len(self.code), len(self.built.operations), len(text), self.built.work
        return _ENTRY.pack(*sizes) + self.code + self.built.encoded() + text


class Translator:
    """Translates for one processor, wave size and choice of register banks."""

    def __init__(self, llvm: str, processor: Processor) -> None:
        self._processor = processor
        self._disassembler = Disassembler(llvm, processor)
        self._sent: dict[bytes, bool] = {}
        """Whether each instruction that the machine has been given ends a block."""

    def block(self, code: bytes) -> bytes:
        """Translate from the start of `code` to the first branch, or as far as it goes."""
        entries, at = [], 0
        while at == 0 or at + _LONGEST_SEQUENCE <= len(code):
            word, pair = code[at : at + 4], code[at : at + 8]
            known = word if word in self._sent else pair
            if at == 0 or known not in self._sent:
                translation = self.instruction(code[at : at + _LONGEST_SEQUENCE])
                known = translation.code
                self._sent[known] = translation.ends_block
                entries.append(translation.encoded())
            if self._sent[known]:
                break
            at += len(known)
        return b"".join(entries)

    def instruction(self, code: bytes) -> Translation:
        """Translate the first instruction of `code`."""
        size, text = self._disassembler.decode(code[:LONGEST_INSTRUCTION])
        if not size:
            return self._refusal(code, f"an instruction that LLVM cannot decode ({code[:8].hex()})")
        texts = [text]
        # This changes what the instructions after it mean, so they are translated together.
        while text.startswith("s_set_gpr_idx_on") and texts[-1] != "s_set_gpr_idx_off":
            more, following = self._disassembler.decode(code[size:])
            if not more:
                return self._refusal(code, f"so many instructions after {text}")
            size += more
            texts.append(following)
        b = Builder(self._processor)
        try:
            semantics.translate(b, texts)
        except NotModelled as gap:
            return self._refusal(code[:size], f"{gap}, in {text}" if gap.args else text)
        except (ValueError, LookupError):  # operands or modifiers that its model does not expect
            return self._refusal(code[:size], f"this form of {text}")
        return Translation(code[:size], text, b)

    def start_up(self, descriptor: bytes) -> bytes:
        """Translate a kernel descriptor to the operations that ready a wave's registers."""
        b = Builder(self._processor)
        try:
            semantics.start_up(b, descriptor)
        except NotModelled as gap:
            return self._refusal(descriptor, str(gap)).encoded()
        return Translation(descriptor, "the kernel's descriptor", b).encoded()

    def _refusal(self, code: bytes, what: str) -> Translation:
        b = Builder(self._processor)
        b.emit(Machine.UNMODELLED)
        return Translation(code, what, b)


def serve(llvm: str, name: str, fp8: str, ecc: bool) -> None:
    """Answer the machine's requests on standard input, until it ends."""

    @cache
    def translator(variant: int) -> Translator:
        banks, lanes = divmod(variant, 256)
        return Translator(llvm, Processor(name, lanes, fp8, ecc, banks))

    def answer(kind: int, number: int, given: bytes) -> bytes:
        if kind == Request.SOURCE_LINE:
            from .source_lines import source_line  # slow to import, and needed only for a fault

            return source_line(given, address=number).encode()
        one = translator(variant=number)
        return one.block(given) if kind == Request.BLOCK else one.start_up(given)

    requests, replies = sys.stdin.buffer, sys.stdout.buffer
    while header := requests.read(_REQUEST.size):
        kind, number, size = _REQUEST.unpack(header)
        try:
            reply = answer(kind, number, requests.read(size))
        except NotModelled as gap:
            sys.exit(str(gap))  # the machine shows whatever is not a reply
        replies.write(_REPLY.pack(b"\0gfx", len(reply)) + reply)
        replies.flush()
