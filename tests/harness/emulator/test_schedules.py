"""The verdict on random programs, against that of trying every order of their steps."""

import random
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from tests.harness.emulator.direct import Fault, compiled, run

SOURCE = Path(__file__).with_name("schedules.hip")
CELLS = STEPS = 3
NOTHING, READ, WRITE, ADD, MAXIMUM, PEEK = range(6)


def random_program(rng):
    def step():
        kind = rng.choices(range(6), (6, 2, 2, 2, 1, 1))[0]
        return kind, rng.randrange(CELLS), rng.choice((0, 7, 7, 8))

    return [[step() for _ in range(STEPS)] for _ in range(rng.randint(2, 4))]


def results_by_order_of_atomics(program):
    rows = [[step for step in row if step[0] not in (NOTHING, PEEK)] for row in program]

    @cache
    def endings(places, seen, cells):
        found = set()
        for wave, place in enumerate(places):
            if place == len(rows[wave]):
                continue
            kind, cell, value = rows[wave][place]
            moved, own, memory = list(places), list(seen), list(cells)
            moved[wave] += 1
            if kind == WRITE:
                memory[cell] = value or own[wave]
            else:
                own[wave] = (31 * own[wave] + memory[cell]) % 2**32
            if kind == ADD:
                memory[cell] += 100 + value
            if kind == MAXIMUM:
                memory[cell] = max(memory[cell], value)
            turn = (wave,) if kind in (ADD, MAXIMUM) else ()
            later = endings(tuple(moved), tuple(own), tuple(memory))
            found |= {(turn + order, result) for order, result in later}
        return found or {((), seen + cells)}

    results = {}
    for order, result in endings((0,) * len(rows), tuple(range(1, len(rows) + 1)), (0,) * CELLS):
        results.setdefault(order, set()).add(result)
    return results


def is_called_a_race(code, lanes, program):
    out = np.zeros(len(program) + CELLS, np.uint32)
    try:
        run(code, "steps", 1, lanes * len(program), out, np.int32(program))
    except Fault as fault:
        if "That is a race" not in str(fault):
            raise
        return True
    return False


@pytest.mark.parametrize(("target", "lanes"), [("gfx950", 64), ("gfx1201", 32)])
def test_a_program_is_a_race_just_when_an_order_of_its_steps_changes_its_result(target, lanes):
    code, rng = compiled(SOURCE, target, "-g0"), random.Random(lanes)  # source lines take time
    verdicts = []
    for program in (random_program(rng) for _ in range(600)):
        is_race = any(len(one) > 1 for one in results_by_order_of_atomics(program).values())
        assert is_called_a_race(code, lanes, program) == is_race, program
        verdicts.append(is_race)
    assert 100 < sum(verdicts) < 500
