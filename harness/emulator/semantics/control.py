"""Branches, barriers, waits, messages and the hardware's own registers."""

from ..builder import Builder, Value, constant
from ..decoder import Instruction
from ..operations import Machine, Operation
from ..processor import NotModelled
from ..registers import Aperture
from . import banks, bits, operands
from .operands import MODE, SCC
from .registry import models
from .scalar import NOT_ZERO

_TRAP = 2  # what abort() and a failed assert raise
_DEBUG_TRAP = 3  # it does nothing without a debugger
_SCHEDULING_MODE = ("SCHED_MODE", "26")  # it changes only timing
_WORKGROUP_BARRIER = -1
_MODE_FIELDS = {"round": (0, 4), "denorm": (4, 4)}
# Both denormal bits of fp16 and fp64 are set, and nothing that would trap or skip is.
_IS_MODELLED = Operation("u:u", "(a & 0xc0) == 0xc0 && !(a & 0x181ff000)", scalar_only=True)


def _distance(instruction: Instruction) -> int:
    """Return a branch's distance in bytes from the next instruction. It prints as unsigned."""
    words = instruction.operands[-1].number & 0xFFFF
    return 4 * (words - (words >> 15 << 16))


@models(r"s_branch")
def _jump(b: Builder, instruction: Instruction) -> None:
    b.emit(Machine.JUMP, k=_distance(instruction))


@models(r"s_cbranch_(scc|vcc|exec)(0|1|z|nz)")
def _branch(b: Builder, instruction: Instruction, register: str, when: str) -> None:
    flag = (
        SCC if register == "scc" else NOT_ZERO[b.lanes](b, b.vcc if register == "vcc" else b.exec)
    )
    b.emit(Machine.BRANCH, 0, flag, when in ("1", "nz"), k=_distance(instruction))


def _next_address(b: Builder) -> Value:
    address = b.new_scalar(2)
    b.emit(Machine.NEXT_ADDRESS, address)
    return address


@models(r"s_get_?pc_[bi]64")
def _get_address(b: Builder, instruction: Instruction) -> None:
    operands.assign(b, instruction.operands[0], _next_address(b))


@models(r"s_(?:set|swap)_?pc_[bi]64")
def _jump_to_address(b: Builder, instruction: Instruction) -> None:
    *link, given = instruction.operands
    target = b.copy(operands.registers(b, given))
    for operand in link:
        operands.assign(b, operand, _next_address(b))
    b.emit(Machine.JUMP_TO, 0, target)


@models(r"s_add_pc_i64")
def _jump_far(b: Builder, instruction: Instruction) -> None:
    distance = operands.plain(b, instruction.operands[0], "i64")
    b.emit(Machine.JUMP_TO, 0, bits.ADD[64](b, _next_address(b), distance))


@models(r"s_call_[bi]64")
def _call(b: Builder, instruction: Instruction) -> None:
    _get_address(b, instruction)
    _jump(b, instruction)


@models(r"s_endpgm")
def _end(b: Builder, instruction: Instruction) -> None:
    b.emit(Machine.END)


@models(r"s_trap")
def _trap(b: Builder, instruction: Instruction) -> None:
    number = instruction.operands[0].number
    if number not in (_TRAP, _DEBUG_TRAP):
        raise NotModelled
    if number == _TRAP:
        b.emit(Machine.TRAP)


@models(r"s_barrier(_signal|_wait|)")
def _barrier(b: Builder, instruction: Instruction, part: str) -> None:
    """gfx12 signals a barrier and then waits at it. Here the wait is the whole barrier."""
    for operand in instruction.operands:
        if operand.kind == "scalar" or (operand.number - _WORKGROUP_BARRIER) & 0xFFFF:
            raise NotModelled("a named barrier")
    if part != "_signal":
        b.emit(Machine.BARRIER)


@models(r"s_sleep(?:_var)?")
def _sleep(b: Builder, instruction: Instruction) -> None:
    b.emit(Machine.SLEEP)


@models(r"s_(?:nop|setprio\w*|clause|delay_alu|inst_prefetch|set_inst_prefetch_distance|wakeup)")
@models(
    r"s_(?:waitcnt_depctr|wait_(?:alu|event)|version|[id]cache_\w+|gl1_inv|(?:buffer_)?prefetch\w+)"
)
@models(r"s_(?:ttracedata\w*|(?:inc|dec)perflevel)", r"v_(?:nop|pipeflush)", r"ds_nop")
@models(r"buffer_(?:wbinvl1\w*|wbl2|inv\w*|gl[01]_inv)", r"global_(?:inv|wb|wbinv|prefetch_b8)")
def _nothing(b: Builder, instruction: Instruction) -> None:
    """These tune speed, or flush caches. Memory is always coherent here."""
    instruction.taken.update(instruction.modifiers)


@models(r"s_sendmsg")
def _send_message(b: Builder, instruction: Instruction) -> None:
    # An interrupt wakes the host for printf. We serve that when the wave sleeps.
    if instruction.take("sendmsg") not in ("MSG_DEALLOC_VGPRS", "MSG_INTERRUPT"):
        raise NotModelled


def _clock(b: Builder) -> Value:
    time = b.new_scalar(2)
    b.emit(Machine.CLOCK, time)
    return time


@models(r"s_mem(?:real)?time", r"s_get_shader_cycles_u64", r"s_sendmsg_rtn_b(?:32|64)")
def _read_clock(b: Builder, instruction: Instruction) -> None:
    if instruction.take("sendmsg", "MSG_RTN_GET_REALTIME") != "MSG_RTN_GET_REALTIME":
        raise NotModelled
    operands.assign(b, instruction.operands[0], _clock(b))


def _hardware_register(instruction: Instruction) -> tuple[str, int, int]:
    """Return the name, first bit and width in `hwreg(NAME)` or `hwreg(NAME, FIRST, WIDTH)`."""
    name, *place = instruction.take("hwreg").split(", ")
    first, width = map(int, place or (0, 32))
    return name.removeprefix("HW_REG_").removeprefix("WAVE_"), first, width


@models(r"s_getreg_b32")
def _get_hardware_register(b: Builder, instruction: Instruction) -> None:
    name, first, width = _hardware_register(instruction)
    if name == "MODE":
        value = MODE
    elif name == "SH_MEM_BASES":
        value = constant(Aperture.LDS | Aperture.PRIVATE >> 16)
    elif name.startswith("SHADER_CYCLES"):
        value = _clock(b).part(name.endswith("HI"))
    elif name.startswith("HW_ID") or name in ("XCC_ID", "IB_STS2"):
        value = constant(0)  # every wave runs on the first compute unit, and in no cluster
    else:
        raise NotModelled
    operands.assign(b, instruction.operands[0], bits.field(b, value, first, width))


def set_mode(b: Builder, value: Value, first: int = 0, width: int = 32) -> None:
    """Change MODE, which says how floats are rounded and whether subnormals count."""
    b.assign(MODE, value if width == 32 else bits.insert(b, MODE, value, first, width))
    b.emit(Machine.REQUIRE, 0, _IS_MODELLED(b, MODE))
    b.emit(Machine.MODE_CHANGED)


@models(r"s_setreg(?:_imm32)?_b32")
def _set_hardware_register(b: Builder, instruction: Instruction) -> None:
    name, first, width = _hardware_register(instruction)
    if name == "MODE" and b.processor.is_cdna5:
        _set_mode_and_banks(b, operands.plain(b, instruction.operands[0]), first, width)
    elif name == "MODE":
        set_mode(b, operands.plain(b, instruction.operands[0]), first, width)
    elif not name.startswith("FLAT_SCR") and name not in _SCHEDULING_MODE:  # we place scratch
        raise NotModelled


def _set_mode_and_banks(b: Builder, value: Value, first: int, width: int) -> None:
    """On CDNA 5 a constant that is written to any part of MODE also sets the banks."""
    if value.constant is None:
        set_mode(b, value, first, width)
        return
    has_banks = first == 0 and width > 12
    set_mode(b, constant(value.constant & ~0xFF000) if has_banks else value, first, width)
    banks.choose(b, banks.from_mode(value.constant))


@models(r"s_(round|denorm)_mode")
def _set_part_of_mode(b: Builder, instruction: Instruction, name: str) -> None:
    set_mode(b, constant(instruction.operands[0].number), *_MODE_FIELDS[name])
