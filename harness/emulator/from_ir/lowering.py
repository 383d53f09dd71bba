"""Lowers kernels to the machine's operations: control flow, calls, arguments and variables."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from gfxmatrix.matrix.targets import Target, known_targets

from .assembler import assemble
from .builder import Block, Builder, Register
from .control_flow import Loop, block_order
from .errors import NotModelled, Unreadable
from .image import Image, Preset
from .ir import types
from .ir.cursor import Expression, Operand, Symbol, element_offset
from .ir.instructions import Instruction
from .ir.module import Function, Module, Parameter
from .ir.types import Type, round_up
from .semantics import assembly, bits, instructions, intrinsics, memory
from .semantics.values import Call, Value

_KERNEL_WORDS = 12
_MISMATCHES = (AssertionError, IndexError, KeyError, TypeError, ValueError)
_MOST_REGISTERS = 4_000_000  # of one kernel, with every call inlined
_DEEPEST_RECURSION = 24
_MOST_RECURSIVE_CALLS = 200


def lower(ir: str, wave_size: int) -> bytes:
    module = Module(ir)
    image = Image(module)
    for name, text in module.variables.items():
        # The host may copy to these before any kernel mentions them.
        with suppress(NotModelled):
            if "externally_initialized" in text and (variable := module.variable(name)):
                image.variable_number(name, variable)
    for name in module.kernels:
        label = image.text(name[1:].strip('"'))
        try:
            record = [label, 0, *_Kernel(module, image, name, wave_size).lower()]
        except NotModelled as refusal:
            record = [label, image.text(str(refusal))]
        except (*_MISMATCHES, RecursionError) as error:
            raise Unreadable(f"Cannot make sense of {name}: {error!r}") from error
        image.kernels.append(record + [0] * (_KERNEL_WORDS - len(record)))
    return image.finish()


@dataclass
class _Frame:
    """One inlined copy of a function."""

    function: Function
    values: dict[str, list[Register]]
    after: Block | None = None
    result: list[Register] = field(default_factory=list)
    entrances: dict[str, Block] = field(default_factory=dict)


class _Kernel:
    def __init__(self, module: Module, image: Image, name: str, wave_size: int) -> None:
        self.module, self.image, self.name = module, image, name
        features = set(module.attribute(name, "target-features").split(","))
        self.b = Builder(image, wave_size, self._target(), features)
        self.lds: dict[str, int] = {}
        self.lds_bytes = self.private_bytes = self.loop_depth = self.recursive_calls = 0
        self.stack: list[str] = []
        self.location = ""
        self.b.source_line = lambda: module.source_line(self.location)

    def _target(self) -> Target | None:
        # LLVM 23 moved the processor into the triple: amdgpu9.42 is gfx942.
        version = self.module.triple.partition("-")[0].removeprefix("amdgpu").replace(".", "")
        processor = self.module.attribute(self.name, "target-cpu") or f"gfx{version}"
        return known_targets().targets.get(processor)

    def lower(self) -> list[int]:
        function = self.module.function(self.name)
        values, layout, size = {}, [], 0
        for parameter in function.parameters:
            offset = round_up(size, parameter.alignment)
            size = offset + (parameter.pointee or parameter.type).size
            layout += [offset, size - offset]
            values[parameter.name] = self._argument(parameter, offset)
        self._inline(_Frame(function, values))
        code, words = assemble(self.b), self.image.words
        return [
            *(words(code.words), code.register_bytes, self.lds_bytes, self.private_bytes, size),
            *(len(function.parameters), words(layout), len(code.presets) // 5, words(code.presets)),
            any(each[0] == "sleep" for block in self.b.blocks for each in block.operations),
        ]

    def _argument(self, parameter: Parameter, offset: int) -> list[Register]:
        if parameter.pointee:
            return [self.b.preset(Preset.ARGUMENT_ADDRESS, offset, wide=True)]
        registers = []
        for inner, leaf in parameter.type.leaves:
            words = memory.word_widths(leaf)
            loaded = [
                self.b.preset(Preset.ARGUMENT, offset + inner + sum(words[:n]) // 8, w // 8, w > 32)
                for n, w in enumerate(words)
            ]
            registers += bits.repack(self.b, loaded, words, leaf.widths)
        return registers

    def _inline(self, frame: _Frame) -> None:
        blocks = frame.function.blocks
        successors = {
            label: body[-1].words if body[-1].opcode in ("br", "switch") else []
            for label, body in blocks.items()
        }
        if not blocks or any(to not in blocks for some in successors.values() for to in some):
            raise Unreadable(f"{frame.function.name} lacks a block that it needs.")
        for label, body in blocks.items():
            frame.entrances[label] = Block(merges_values=body[0].opcode == "phi")
            for phi in _phis(body):
                frame.values[phi.result] = self._variables(phi.type)
        self.stack.append(frame.function.name)
        entry, *rest = block_order(successors)
        assert isinstance(entry, str)
        self._lower_block(frame, entry)
        self._lower_in_order(frame, rest)
        self.stack.pop()

    def _variables(self, kind: Type) -> list[Register]:
        return [self.b.variable(width > 32) for width in kind.widths]

    def _place(self, block: Block) -> None:
        block.repeats = self.loop_depth > 0
        self.b.place(block)

    def _lower_in_order(self, frame: _Frame, order: Sequence[str | Loop]) -> None:
        for item in order:
            if isinstance(item, str):
                self._place(frame.entrances[item])
                self._lower_block(frame, item)
                continue
            # Lanes going round again wait after the whole body, so none gets an iteration ahead.
            header, latch = frame.entrances[item.header], Block()
            self.loop_depth += 1
            self._place(header)
            frame.entrances[item.header] = latch
            self._lower_block(frame, item.header)
            self._lower_in_order(frame, item.body[1:])
            self._place(latch)
            self.b.edge(self.b.number(1), header)
            self.loop_depth -= 1

    def _lower_block(self, frame: _Frame, label: str) -> None:
        *body, last = frame.function.blocks[label]
        for it in body:
            self.location = it.location
            if it.opcode != "phi":
                frame.values[it.result] = self._instruction(frame, it)
        self.location = last.location
        self._leave(frame, label, last)
        if len(self.b.wide) > _MOST_REGISTERS:
            raise NotModelled(f"a kernel of more than {_MOST_REGISTERS} operations")

    def _instruction(self, frame: _Frame, it: Instruction) -> list[Register]:
        if it.opcode == "getelementptr":
            offset, indices = element_offset(it.type, it.operands[1:])
            terms = [(self._value(frame, index), stride) for index, stride in indices]
            return memory.displace(self.b, self._value(frame, it.operands[0]), offset, terms)
        operands = [self._value(frame, operand) for operand in it.operands]
        if it.opcode == "alloca":
            count = self.b.known.get(operands[0].one) if operands else 1
            if count is None:
                raise NotModelled("`alloca` of a size that is not constant")
            return [self._allocate_private(count * it.type.size)]
        if it.opcode not in ("call", "asm"):
            return instructions.lower(self.b, it, operands)
        try:
            return self._call(frame, it, operands)
        except _Unknown as refusal:
            # Refused only if a lane gets here: libraries are full of paths that are never taken.
            self.b.stop(str(refusal), fault=False)
            return [self.b.number(0, width) for width in it.type.widths]

    def _allocate_private(self, size: int) -> Register:
        self.private_bytes += round_up(size, 16)
        return self.b.number(self.private_bytes - round_up(size, 16))

    def _call(self, frame: _Frame, it: Instruction, arguments: list[Value]) -> list[Register]:
        name = self.module.resolve(it.words[0])
        call = Call(name[1:], it.type, arguments)
        if it.opcode == "asm":
            model = partial(assembly.lower, self.b, call, *it.words)
        elif name[0] == "%":
            return self._call_through(frame.values[name][0], call)
        elif self.module.defines(name):
            return self._call_function(name, call)
        else:
            model = partial(intrinsics.lower, self.b, call)
        try:
            return model()
        except NotModelled as refusal:
            raise _Unknown(str(refusal)) from refusal
        except _MISMATCHES as error:  # another LLVM may give an intrinsic other operands
            raise _Unknown(f"{call.name} with these operands") from error

    def _call_function(self, name: str, call: Call) -> list[Register]:
        self.recursive_calls += name in self.stack
        if name in self.stack and (
            self.stack.count(name) > _DEEPEST_RECURSION
            or self.recursive_calls > _MOST_RECURSIVE_CALLS
        ):
            raise _Unknown(f"this much recursion in {name[1:]}")
        function = self.module.function(name)
        values = {}
        for parameter, argument in zip(function.parameters, call.arguments, strict=False):
            values[parameter.name] = argument.registers
            if parameter.pointee and parameter.type.space == types.PRIVATE:
                size = parameter.pointee.size
                copy = Value(parameter.type, [self._allocate_private(size)])
                memory.copy(self.b, copy, argument, self.b.number(size))
                values[parameter.name] = copy.registers
        after = Block()
        frame = _Frame(function, values, after, self._variables(call.type))
        self._inline(frame)
        self._place(after)
        return frame.result

    def _call_through(self, pointer: Register, call: Call) -> list[Register]:
        """Compare the pointer with each function that it could be."""
        shape = [argument.type.widths for argument in call.arguments]
        candidates = {
            name: Block()
            for name in self.module.functions
            if name not in self.module.kernels
            and name not in self.stack
            and self.module.takes_address_of(name)
            and [p.type.widths for p in self.module.function(name).parameters] == shape
            and _returned_widths(self.module.function(name)) == call.type.widths
        }
        b, unknown, after, result = self.b, Block(), Block(), self._variables(call.type)
        addresses = [b.number(self.image.function_address(name), 64) for name in candidates]
        matches = [b.op("icmp.eq64", pointer, address) for address in addresses]
        for match, block in zip(matches, candidates.values(), strict=True):
            b.edge(match, block)
        b.edge(b.number(1), unknown)
        self._place(unknown)
        b.stop("a call through a pointer to an unknown function", fault=False)
        for name, block in candidates.items():
            self._place(block)
            returned = self._call_function(name, call)
            b.edge(b.number(1), after, list(zip(result, returned, strict=True)))
        self._place(after)
        return result

    def _leave(self, frame: _Frame, label: str, it: Instruction) -> None:
        b, always = self.b, self.b.number(1)
        operands = [self._value(frame, operand) for operand in it.operands]
        if it.opcode == "ret":
            returned = operands[0].registers if operands else []
            b.edge(always, frame.after, list(zip(frame.result, returned, strict=True)))
            return
        if it.opcode == "unreachable":
            b.stop("reached code that the compiler took to be unreachable", fault=True)
            return
        if it.opcode == "br":
            exits = list(zip([*(o.one for o in operands), always], it.words, strict=True))
        elif it.opcode == "switch":
            tests = [instructions.compare(b, "eq", operands[0], case)[0] for case in operands[1:]]
            exits = [*zip(tests, it.words[1:], strict=True), (always, it.words[0])]
        else:
            raise Unreadable(f"Block {label} of {frame.function.name} has no end.")
        # An edge may be skipped, so everything that the edges need is computed before the first.
        assignments = [self._assignments(frame, label, target) for _, target in exits]
        for (condition, target), pairs in zip(exits, assignments, strict=True):
            b.edge(condition, frame.entrances[target], pairs)

    def _assignments(self, frame: _Frame, source: str, target: str) -> list[tuple[int, int]]:
        pairs: dict[Register, Register] = {}
        for phi in _phis(frame.function.blocks[target]):
            incoming = self._value(frame, phi.operands[phi.words.index(source)])
            pairs.update(zip(frame.values[phi.result], incoming.registers, strict=True))
        # All phis change at once: one that reads another must get its old value.
        return [
            (variable, bits.moved(self.b, value) if value in pairs else value)
            for variable, value in pairs.items()
            if variable != value
        ]

    def _value(self, frame: _Frame, operand: Operand) -> Value:
        kind, value = operand
        if isinstance(value, str):
            if value not in frame.values:
                raise Unreadable(f"{frame.function.name} uses {value} without defining it.")
            return Value(kind, frame.values[value])
        number = self.b.number
        return Value(
            kind,
            [
                number(part, width) if isinstance(part, int) else self._late(frame, part, kind)
                for part, width in zip(value, kind.widths, strict=True)
            ],
        )

    def _late(self, frame: _Frame, part: Symbol | Expression, kind: Type) -> Register:
        """A constant that depends on an address."""
        if kind.members and kind.kind != "vector":
            raise NotModelled("a constant struct or array of addresses")
        if isinstance(part, Symbol):
            return self._address(part, kind.scalar.bits)
        it = Instruction(part.opcode, "", self.location, kind.scalar, part.operands)
        return self._instruction(frame, it)[0]

    def _address(self, symbol: Symbol, width: int) -> Register:
        name = self.module.resolve(symbol.name)
        variable = self.module.variable(name)
        if variable is None:
            return self.b.number(self.image.function_address(name), width)
        if variable.space != types.LDS:
            number = self.image.variable_number(name, variable)
            return self.b.preset(Preset.VARIABLE, number, symbol.offset, width > 32)
        if variable.external:
            return self.b.preset(Preset.DYNAMIC_LDS, symbol.offset)
        if name not in self.lds:
            self.lds[name] = round_up(self.lds_bytes, variable.alignment)
            self.lds_bytes = self.lds[name] + variable.type.size
        return self.b.number(self.lds[name] + symbol.offset)


class _Unknown(NotModelled):
    """A refusal of one call, which leaves the rest of the kernel usable."""


def _phis(body: list[Instruction]) -> list[Instruction]:
    return [it for it in body if it.opcode == "phi"]


def _returned_widths(function: Function) -> tuple[int, ...]:
    ends = [body[-1] for body in function.blocks.values() if body[-1].opcode == "ret"]
    return ends[0].operands[0].type.widths if ends and ends[0].operands else ()
