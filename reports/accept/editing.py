"""Adding rules to a matrix file and taking them out, leaving the rest byte for byte."""

import os
import shutil
import tomllib
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

import tomlkit

from gfxmatrix.matrix.errors import UsageError
from gfxmatrix.matrix.file import load_matrix
from gfxmatrix.matrix.schema import Table

_BYTE_ORDER_MARK = "\ufeff"
_ONE_A_LINE = ("id", "test", "command")


def as_toml(rules: Sequence[Mapping[str, object]]) -> str:
    tables = tomlkit.aot()
    for rule in rules:
        table = tomlkit.item(dict(rule))
        for key in _ONE_A_LINE:
            if isinstance(rule.get(key), list):
                table[key].multiline(True)
        tables.append(table)
    return tomlkit.dumps({"expect": tables}) if rules else ""


def edit_rules(path: Path, remove: Collection[int], add: Sequence[Table]) -> None:
    """Remove the file's rules at these positions, and add others at the end, where they win."""
    path = path.resolve()
    old = path.read_bytes().decode() if path.exists() else ""
    mark = _BYTE_ORDER_MARK if old.startswith(_BYTE_ORDER_MARK) else ""
    text = old.removeprefix(mark)
    if remove:
        text = _without(text, remove, path)
    if add:
        text = _with(text, add)
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        draft.write_bytes((mark + text).encode())
        load_matrix(draft)
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _with(text: str, rules: Sequence[Table]) -> str:
    gap = "" if not text else "\n" if text.endswith("\n") else "\n\n"
    addition = gap + as_toml(rules)
    new = text + (addition.replace("\n", "\r\n") if "\r\n" in text else addition)
    try:
        tomllib.loads(new)
    except tomllib.TOMLDecodeError:  # the file has `expect = [...]`, which no table can extend
        document = tomlkit.parse(text)
        document["expect"].extend(rules)
        return tomlkit.dumps(document)
    return new


def _without(text: str, positions: Collection[int], path: Path) -> str:
    document = tomlkit.parse(text)
    rules, before = document["expect"], tomllib.loads(text)
    if isinstance(rules, tomlkit.items.Array):
        for position in sorted(positions, reverse=True):
            del rules[position]
        return tomlkit.dumps(document)
    # tomlkit would also delete the comments that follow a table, which are about the next one.
    pieces, done = [], 0
    for position, rule in enumerate(rules):
        lines = tomlkit.dumps({"expect": tomlkit.items.AoT([rule], parsed=True)}).splitlines(True)
        while lines[-1].strip()[:1] in ("", "#"):
            lines.pop()
        source = "".join(lines)
        start = text.find(source, done)
        end = start + len(source)
        pieces.append(text[done : start if position in positions else end])
        done = end
    new = "".join(pieces) + text[done:]
    kept = [rule for index, rule in enumerate(before["expect"]) if index not in positions]
    if {"expect": []} | tomllib.loads(new) != before | {"expect": kept}:
        raise UsageError(
            f"{path}: its rules are laid out too unusually to remove. Edit it by hand."
        )
    return new
