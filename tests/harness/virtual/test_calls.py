"""HIP's calls, through AMD's headers: those of a ROCm stack when run in one, and else Triton's."""

import re
from functools import cache
from pathlib import Path

import pytest

from gfxmatrix.harness import virtual
from gfxmatrix.harness.compiler.device_code import compile_device
from gfxmatrix.harness.compiler.program import build_program
from tests.harness.virtual.running import on_device

HERE = Path(__file__).parent
SOURCES = Path(virtual.__file__).parent


@cache
def program():
    return build_program(HERE / "calls.hip", "gfx942")


def events_of(scenario):
    done, events = on_device("gfx942", program(), scenario)
    assert (done.returncode, done.stdout) == (0, ""), done.stdout + done.stderr
    return [event for event in events if event.kind != "executed"]


@pytest.mark.parametrize(
    "scenario",
    [
        "queries",
        "streams",
        "memory",
        "pools",
        "mappings",
        "capture",
        "illegal_in_a_capture",
        "graph_by_hand",
        "copies_of_a_graph",
        "memory_of_a_graph",
        "cooperative",
    ],
)
def test_the_calls_do_their_job_and_refuse_what_hip_refuses(scenario):
    assert events_of(scenario) == []


@pytest.mark.parametrize("scenario", ["mapping_without_access", "memory_before_its_graph_runs"])
def test_memory_that_is_not_ready_is_out_of_bounds(scenario):
    [fault] = events_of(scenario)
    assert (fault.kind, fault.reason) == ("fault", "read_out_of_bounds")


def test_a_cooperative_launch_must_fit_on_the_device():
    [refusal] = events_of("too_large_to_cooperate")
    assert (refusal.reason, refusal.required, refusal.limit) == ("cooperative", 1000, 2 * 304)


def test_what_is_not_modelled_fails_and_is_journalled():
    [gap] = events_of("not_modelled")
    assert (gap.kind, gap.name) == ("gap", "registering host memory twice")


def test_a_code_object_that_is_cut_off_is_refused(tmp_path):
    code = compile_device(HERE / "calls.hip", "gfx942").read_bytes()
    (tmp_path / "cut.co").write_bytes(code[: len(code) // 2])
    done, _ = on_device("gfx942", program(), "load", tmp_path / "cut.co")
    assert done.stdout == "hipErrorInvalidImage\n"


def test_our_offsets_and_error_codes_are_those_of_the_headers(tmp_path):
    claims = [
        f"{name} == {code}"
        for name, code in re.findall(r"X\((hip\w+), (\d+)", (SOURCES / "errors.h").read_text())
    ]
    figures = re.findall(r"X\((\S+), \w+, (\w+), (\w+),", (SOURCES / "properties.c").read_text())
    for name, *offsets in figures:
        for layout, offset in zip(("R0600", "R0000"), offsets, strict=True):
            if offset.isdigit():
                claims.append(f"offsetof(hipDeviceProp_t{layout}, {name}) == {offset}")
    claims += ["sizeof(hipDeviceProp_tR0600) == 1472", "sizeof(hipDeviceProp_tR0000) == 792"]
    assert len(claims) > 140
    source = tmp_path / "claims.hip"
    source.write_text(
        "#include <hip/hip_runtime_api.h>\n#include <hip/hip_deprecated.h>\n#include <stddef.h>\n"
        + "".join(f"static_assert({claim});\n" for claim in claims)
    )
    compile_device(source, "gfx942", ["-ferror-limit=0"])
