"""Turns a builder's blocks into words: opcode, immediates, result registers, operand registers.

Lanewise operations write every lane, which is what makes them fast. That is safe for a register
that lives within one block. One that a loop leaves behind is copied, for the active lanes only, to
a register of its own, so that lanes which have left the loop keep their value.
"""

from dataclasses import dataclass

from .builder import Block, Builder, Operation, Register
from .control_flow import barrier_rules
from .operations import EFFECTS, OPCODES

_EFFECTS = frozenset(EFFECTS)
_REGISTER_PADDING = 64


@dataclass(frozen=True)
class Code:
    words: list[int]
    presets: list[int]
    register_bytes: int


def assemble(builder: Builder) -> Code:
    shared = _drop_unused(builder)
    stride = 8 * builder.wave_size + _REGISTER_PADDING
    lasting = {register: stride * n for n, register in enumerate(sorted(shared))}
    end = stride * len(lasting)
    words: list[int | Block] = [0]  # an edge to 0 ends its lanes
    barriers: list[tuple[Block, int]] = []
    free: list[int] = []

    for block in builder.blocks:
        block.start = len(words)
        last_use = {r: n for n, operation in enumerate(block.operations) for r in operation[2]}
        local: dict[Register, int] = {}
        for n, (name, results, operands, immediates) in enumerate(block.operations):
            if name == "barrier":
                barriers.append((block, len(words)))
            words.append(OPCODES[name])
            words += immediates
            for register in results:
                if register in lasting and not block.repeats:
                    words.append(lasting[register])
                    continue
                if not free:
                    free.append(end)
                    end += stride
                local[register] = free.pop()
                words.append(local[register])
            words += [local[r] if r in local else lasting[r] for r in operands]
            for register in results:
                if register in lasting and block.repeats:
                    keep = OPCODES["keep64" if builder.wide[register] else "keep32"]
                    words += (keep, lasting[register], local[register])
            # Freed only now, so that no operation's result overlaps its operands.
            for register in (*operands, *results):
                if register in local and last_use.get(register, n) == n:
                    free.append(local.pop(register))

    resolved = [word.start if isinstance(word, Block) else word for word in words]
    for position, rule in barrier_rules(builder.blocks, barriers, len(words)):
        resolved[position + 2] = builder.image.words(rule)
    presets = [
        word
        for (kind, x, y, wide), register in builder.presets.items()
        if register in lasting
        for word in (lasting[register], kind, x, y, wide)
    ]
    return Code(resolved, presets, end)


def _drop_unused(builder: Builder) -> set[Register]:
    """Remove operations whose results nothing needs. Returns the registers that outlive a block."""
    used: set[Register] = set()
    shared: set[Register] = set()
    for block in reversed(builder.blocks):
        kept: list[Operation] = []
        for operation in reversed(block.operations):
            if operation[0] in _EFFECTS or not used.isdisjoint(operation[1]):
                kept.append(operation)
                used.update(operation[2])
        block.operations = kept[::-1]
        shared.update(
            r for operation in kept for r in operation[2] if builder.owner[r] is not block
        )
    return shared
