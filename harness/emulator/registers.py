"""The layout of a wave's registers: one array of 32-bit words, which the machine shares.

Scalar registers come first, numbered as instructions encode them. Each vector register then takes
one word for each lane. A 64-bit value is two neighbouring registers, as on the GPU.
"""

from enum import IntEnum


class Register(IntEnum):
    """The registers that have names. Those of two words leave a gap after them."""

    VCC = 106
    TTMP = 108
    M0 = 124
    EXEC = 126
    SCC = 128
    MODE = 129
    FLAT_SCRATCH = 130
    # The machine fills these before a wave starts, and the start-up code reads them.
    ARGUMENTS = 132
    DISPATCH_PACKET = 134
    QUEUE = 136
    GROUP_ID = 138  # x, y and z
    GROUP_SIZE = 141  # x, y and z
    WAVE_INDEX = 144
    PRIVATE_BYTES = 145
    ATOMIC_OPERANDS = 146  # three of two words each
    BANKS = 152  # see semantics/banks.py


class Layout(IntEnum):
    """Where each kind of register starts. Temporaries hold values within one instruction."""

    SCALAR_TEMPORARIES = 154
    VECTOR_TEMPORARIES = 512
    CONSTANTS = VECTOR_TEMPORARIES + 400 * 64  # see Builder.as_vector
    VECTOR_REGISTERS = CONSTANTS + 61 * 64
    FILE_WORDS = VECTOR_REGISTERS + 512 * 64


class Aperture(IntEnum):
    """The high word of a flat address that is not in global memory. The machine has them too."""

    LDS = 0x80000000
    PRIVATE = 0x90000000


class Counter(IntEnum):
    """The kinds of load that a wave waits for. Those of one kind end in the order that they began.

    Scalar loads are the exception, so only a wait for all of them counts.
    """

    VECTOR_MEMORY = 0
    LDS = 1
    SCALAR_MEMORY = 2
    ASYNC = 3


REGISTERS_OF_A_BANK = 256
"""How many vector registers an operand can name."""
FIRST_ACCUMULATOR = REGISTERS_OF_A_BANK
"""The number of the vector register that holds CDNA's `a0`."""
