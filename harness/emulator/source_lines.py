"""Finds the source line of an instruction, from a code object's debug information."""

import io
from collections.abc import Iterator
from typing import Any

from elftools.common.exceptions import DWARFError, ELFError
from elftools.elf.elffile import ELFFile


def source_line(code_object: bytes, address: int) -> str:
    """Return `FILE:LINE`, or nothing if the code object does not say.

    The line is in the function's own file, rather than in a header that it inlined.
    """
    try:
        debug = ELFFile(io.BytesIO(code_object)).get_dwarf_info()
        for unit in debug.iter_CUs():
            program = debug.line_program_for_CU(unit)
            if program and (row := _row_at(program, address)):
                places = [*_calls(debug, unit.get_top_DIE(), address), (row.file, row.line)]
                named = [(_file_name(program, file), line) for file, line in places]
                own = [f"{name}:{line}" for name, line in named if name == named[0][0] and line]
                return own[-1] if own else ""
    except (ELFError, DWARFError, NotImplementedError, LookupError):
        pass  # the fault is then reported with its instruction
    return ""


def _row_at(program: Any, address: int) -> Any:
    """Return the line table's row for the address."""
    previous = None
    for row in (entry.state for entry in program.get_entries() if entry.state):
        if previous and previous.address <= address < row.address:
            return previous
        # Line 0 marks code that the compiler merged. The line before it is the best guess.
        if row.end_sequence or row.line or not previous:
            previous = None if row.end_sequence else row
    return None


def _file_name(program: Any, index: int) -> str:
    first = 0 if program.header.version >= 5 else 1
    return str(program["file_entry"][index - first].name.decode(errors="replace"))


def _calls(debug: Any, parent: Any, address: int) -> Iterator[tuple[int, int]]:
    """Yield the file and line of each inlined call that holds the address, the outermost first."""
    for entry in parent.iter_children():
        if any(low <= address < high for low, high in _ranges(debug, entry)):
            if "DW_AT_call_line" in entry.attributes:
                yield tuple(entry.attributes[f"DW_AT_call_{key}"].value for key in ("file", "line"))
            yield from _calls(debug, entry, address)


def _ranges(debug: Any, entry: Any) -> Iterator[tuple[int, int]]:
    attributes = entry.attributes
    if "DW_AT_high_pc" in attributes:
        low, high = attributes["DW_AT_low_pc"].value, attributes["DW_AT_high_pc"]
        yield low, high.value + (0 if high.form.startswith("DW_FORM_addr") else low)
    elif "DW_AT_ranges" in attributes:
        unit_start = entry.cu.get_top_DIE().attributes.get("DW_AT_low_pc")
        base = unit_start.value if unit_start else 0
        offset = attributes["DW_AT_ranges"].value
        for one in debug.range_lists().get_range_list_at_offset(offset, entry.cu):
            if hasattr(one, "base_address"):
                base = one.base_address
            else:
                start = 0 if one.is_absolute else base
                yield start + one.begin_offset, start + one.end_offset
