"""Selectors: the ways in which people name a set of targets."""

import fnmatch
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache

from .errors import UsageError, unknown
from .target_id import TargetId, split_features
from .targets import NULL_TARGET, Target, TargetTable, known_targets

CAPABILITIES: dict[str, Callable[[Target], bool]] = {
    "all": lambda _: True,
    "wave32": lambda target: target.wave_size == 32,
    "wave64": lambda target: target.wave_size == 64,
    "dual_wave": lambda target: len(target.wave_sizes) > 1,
    "lds64k": lambda target: target.lds_bytes == 65536,
    "mfma": lambda target: target.matrix_unit == "mfma",
    "wmma": lambda target: target.matrix_unit == "wmma",
    "fp8": lambda target: target.fp8 in ("ocp", "fnuz"),
    "fp8_ocp": lambda target: target.fp8 == "ocp",
    "fp8_fnuz": lambda target: target.fp8 == "fnuz",
    "mxfp4": lambda target: target.mxfp4,
    "tf32": lambda target: target.tf32,
    "sparse": lambda target: target.sparse,
    "xnack": lambda target: target.xnack != "none",
    "sramecc": lambda target: target.sramecc != "none",
}
_BRAND = re.compile(r"^(amd|instinct|radeon|firepro|ai|pro|rx)\s*")


def select(selectors: str | Iterable[str], table: TargetTable | None = None) -> list[TargetId]:
    """The targets named, in the order given. A word that starts with `!` takes targets away."""
    table = table or known_targets()
    text = selectors if isinstance(selectors, str) else ",".join(selectors)
    # rocm_agent_enumerator prints the null target among the real ones.
    words = [word for word in _words(text.lower(), table) if word != NULL_TARGET]
    if not words:
        raise UsageError(f"{text!r} names no GPU target.")
    wanted = [word for word in words if not word.startswith("!")] or ["all"]
    unwanted = [one for word in words if word.startswith("!") for one in _named(word[1:], table)]
    chosen = dict.fromkeys(one for word in wanted for one in _named(word, table))
    kept = [one for one in chosen if not any(one.compatible_with(other) for other in unwanted)]
    if not kept:
        raise UsageError(f"{text!r} leaves no target.")
    return kept


def _words(text: str, table: TargetTable) -> Iterator[str]:
    for item in re.split(r"[,;\n]", text):
        joined = "".join(item.split())
        # Spaces separate selectors, except inside one name, such as "RX 7900 XTX".
        yield from [joined] if joined.removeprefix("!") in _groups(table) else item.split()


def _named(word: str, table: TargetTable) -> list[TargetId]:
    name, settings = split_features(word)
    if name in table.processors and name not in table.generics:
        return [TargetId.parse(word, table)]
    groups = _groups(table)
    members = groups.get(name) or _wildcard(name, table)
    if not members:
        raise unknown("target", name, [*table.targets, *groups])
    able = [t for t in members if all(feature in t.features for feature, _ in settings)]
    if not able:
        raise UsageError(f"{word!r}: no such target has those features.")
    return [TargetId(target, settings) for target in able]


def _wildcard(name: str, table: TargetTable) -> list[Target]:
    head, prefix, number = name.partition("gfx")
    pattern = head + prefix + number.replace("x", "?")
    return [target for target in table if fnmatch.fnmatchcase(target.name, pattern)]


@lru_cache(maxsize=8)
def _groups(table: TargetTable) -> dict[str, list[Target]]:
    groups: defaultdict[str, list[Target]] = defaultdict(list)
    for target in table:
        family = target.family.lower()
        names = {family, re.split(r"\d", family)[0], target.generic}
        names.update(name for name, has in CAPABILITIES.items() if has(target))
        names.update(name for product in target.products for name in _product_names(product))
        for name in sorted(names - {""}):
            groups[name].append(target)
    return dict(groups)


def _product_names(product: str) -> Iterator[str]:
    """ "Radeon 8060S (Strix Halo)" answers to radeon8060s, 8060s and strixhalo."""
    for part in re.split(r"[()]", product.lower()):
        rest = part.strip()
        while rest:
            for brand in ("", "amd", "radeon", "amdradeon", "instinct", "amdinstinct"):
                yield brand + rest.replace(" ", "")
            rest = _BRAND.sub("", rest) if _BRAND.match(rest) else ""
