"""Collects one kernel's operations, on as many registers as it likes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from gfxmatrix.matrix.targets import Target

from .image import Image, Preset
from .operations import LANEWISE

Register = int


@dataclass(eq=False)
class Block:
    """Runs with one set of active lanes. Of the blocks with lanes waiting, the first runs next."""

    operations: list["Operation"] = field(default_factory=list)
    successors: list["Block"] = field(default_factory=list)
    repeats: bool = False
    merges_values: bool = False
    start: int = 0


Operation = tuple[str, Sequence[Register], Sequence[Register], Sequence[int | Block]]
"""A name, results, operands and immediates."""


class Builder:
    def __init__(
        self, image: Image, wave_size: int, target: Target | None, features: set[str]
    ) -> None:
        self.image = image
        self.wave_size = wave_size
        self.target = target
        """None for a processor that our table lacks."""
        self.features = features
        """LLVM's names for what the processor can do, where the IR lists them."""
        self.blocks: list[Block] = []
        self.wide: list[bool] = []
        """Whether each register has 64 bits a lane, rather than 32."""
        self.owner: list[Block | None] = []
        """The block that computes each register. None for presets and variables."""
        self.presets: dict[tuple[Preset, int, int, bool], Register] = {}
        self.known: dict[Register, int] = {}
        self.fields: dict[Register, tuple[Register, int, int]] = {}
        """Registers that are a bit field of another: that one, its width and the shift."""
        self.clamps_overflow = False
        """The FP16_OVFL mode, as the code before this point has set it."""
        self.source_line: Callable[[], str] = str
        self._computed: dict[tuple[str, tuple[Register, ...]], Register] = {}
        self.place(Block())

    def place(self, block: Block) -> None:
        self.block = block
        self.blocks.append(block)
        self._computed = {}

    def variable(self, wide: bool) -> Register:
        """A register that edges assign."""
        self.wide.append(wide)
        self.owner.append(None)
        return len(self.wide) - 1

    def preset(self, kind: Preset, x: int = 0, y: int = 0, wide: bool = False) -> Register:
        key = (kind, x & 0xFFFFFFFF, y & 0xFFFFFFFF, wide)
        if key not in self.presets:
            self.presets[key] = self.variable(wide)
        return self.presets[key]

    def number(self, value: int, bits: int = 32) -> Register:
        value &= (1 << bits) - 1
        register = self.preset(Preset.NUMBER, value, value >> 32, bits > 32)
        self.known[register] = value
        return register

    def per_lane(self, value: Callable[[int], int]) -> Register:
        return self.preset(Preset.TABLE, self.image.words(map(value, range(self.wave_size))))

    def site(self) -> int:
        """The current source line, for the messages of an operation that can fail."""
        return self.image.text(self.source_line())

    def op(self, name: str, *operands: Register) -> Register:
        """A lanewise operation."""
        key = (name, operands)
        result = self._computed.get(key)
        if result is None:
            wide = LANEWISE[name][0][0].isupper() if name in LANEWISE else name == "select64"
            result = self._computed[key] = len(self.wide)
            self.wide.append(wide)
            self.owner.append(self.block)
            self.block.operations.append((name, (result,), operands, ()))
        return result

    def emit(
        self,
        name: str,
        operands: Sequence[Register] = (),
        immediates: Sequence[int | Block] = (),
        results: Sequence[bool] = (),
    ) -> list[Register]:
        """Any operation. `results` says whether each is wide."""
        registers = list(range(len(self.wide), len(self.wide) + len(results)))
        self.wide += results
        self.owner += [self.block] * len(results)
        self.block.operations.append((name, registers, operands, immediates))
        return registers

    def select(self, condition: Register, if_true: Register, if_false: Register) -> Register:
        return self.op(
            "select64" if self.wide[if_true] else "select32", condition, if_true, if_false
        )

    def edge(
        self,
        condition: Register,
        target: Block | None,
        assignments: Sequence[tuple[Register, Register]] = (),
    ) -> None:
        """Send the remaining lanes that meet `condition` to `target`, or end them."""
        ordered = sorted(assignments, key=lambda pair: self.wide[pair[0]])
        moves = [register for pair in ordered for register in pair]
        counts = (sum(not self.wide[variable] for variable, _ in ordered), len(ordered))
        self.emit("edge", [condition, *moves], (target or 0, self.site(), *counts))
        if target:
            self.block.successors.append(target)

    def stop(self, message: str, fault: bool) -> None:
        """End the launch if any lane gets here."""
        self.emit("stop", (), (fault, self.image.text(message), self.site()))
