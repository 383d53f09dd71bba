"""What the meaning of an instruction depends on, besides its own bytes."""

from dataclasses import dataclass
from functools import cached_property


class NotModelled(Exception):
    """The emulator lacks this instruction, or this form of it."""


@dataclass(frozen=True)
class Processor:
    """A GPU, running a kernel that was built for waves of `lanes` lanes."""

    name: str
    lanes: int
    fp8: str
    """The flavour of its 8-bit floats: `ocp`, `fnuz` or `none`."""
    ecc: bool
    """Whether its registers have error correction, and so can only be written whole."""
    banks: int = 0
    """Which vector registers its instructions name at present. See semantics/banks.py."""

    @cached_property
    def generation(self) -> int:
        """The major number of its instruction set: 9 for gfx942, and 11 for gfx1151."""
        return int(self.name.removeprefix("gfx").partition("-")[0][:-2])

    @property
    def is_cdna3_or_4(self) -> bool:
        return self.name.startswith(("gfx94", "gfx95"))

    @property
    def is_cdna2_to_4(self) -> bool:
        return self.name == "gfx90a" or self.is_cdna3_or_4

    @property
    def is_cdna5(self) -> bool:
        return self.name.startswith("gfx125")

    @property
    def mask_words(self) -> int:
        """How many scalar registers hold one bit for each lane."""
        return self.lanes // 32
