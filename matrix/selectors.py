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
# The page's filter applies these two patterns as well, so they must be valid in JavaScript.
SEPARATORS = r"[\s_+-]"
BRANDS = r"^(amd|instinct|radeon|ryzen|firepro|ai|pro|rx)+"
MOST_WORDS_IN_A_NAME = 7


def select(selectors: str | Iterable[str], table: TargetTable | None = None) -> list[TargetId]:
    """Return the targets named, in order. A word that starts with `!` takes targets away."""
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


def keys_named(selectors: Iterable[str], table: TargetTable) -> list[str]:
    """Return the `name_key` of each name in the selectors, in order."""
    return [name_key(word.partition(":")[0]) for word in _words(",".join(selectors).lower(), table)]


def products_named(selectors: Iterable[str], table: TargetTable) -> dict[str, list[str]]:
    """Return, for each target, the products that the selectors name, such as MI300X."""
    keys = set(keys_named(selectors, table))
    named = {
        target.name: [product for product in target.products if keys & product_keys(product)]
        for target in table
    }
    return {target: products for target, products in named.items() if products}


def name_key(name: str) -> str:
    """Reduce a name to what matters in it: "AMD Radeon RX 7900-XTX" is "7900xtx"."""
    return re.sub(BRANDS, "", re.sub(SEPARATORS, "", name.lower()))


def product_keys(product: str) -> set[str]:
    """Return the keys of a product. "Radeon 8060S (Strix Halo)" has "8060s" and "strixhalo"."""
    return {name_key(part) for part in re.split(r"[()]", product)} - {""}


@lru_cache(maxsize=8)
def groups(table: TargetTable) -> dict[str, list[Target]]:
    """Return the targets that each family, product and capability stands for, by `name_key`."""
    found: defaultdict[str, list[Target]] = defaultdict(list)
    for target in table:
        names = [target.family, re.split(r"\d", target.family)[0], target.generic]
        names += [name for name, has in CAPABILITIES.items() if has(target)]
        keys = set(map(name_key, names)).union(*map(product_keys, target.products))
        for key in sorted(keys - {""}):
            found[key].append(target)
    return dict(found)


def _words(text: str, table: TargetTable) -> Iterator[str]:
    """Split selectors at punctuation, and at spaces except inside a name such as "RX 7900 XT"."""
    for item in re.split(r"[,;\n]", text):
        words, start = item.split(), 0
        while start < len(words):
            for end in range(min(len(words), start + MOST_WORDS_IN_A_NAME), start, -1):
                joined = "".join(words[start:end])
                name = joined.removeprefix("!").partition(":")[0]
                # Features end a name: what follows them is another selector.
                if name_key(name) in groups(table) and ":" not in "".join(words[start : end - 1]):
                    break
            yield joined
            start = end


def _named(word: str, table: TargetTable) -> list[TargetId]:
    name, settings = split_features(word)
    if name in table.processors and name not in table.generics:
        return [TargetId.parse(word, table)]
    members = groups(table).get(name_key(name)) or _wildcard(name, table)
    if not members:
        raise unknown("target", name, [*table.targets, *CAPABILITIES, *groups(table)])
    able = [t for t in members if all(feature in t.features for feature, _ in settings)]
    if not able:
        raise UsageError(f"{word!r}: no such target has those features.")
    return [TargetId(target, settings) for target in able]


def _wildcard(name: str, table: TargetTable) -> list[Target]:
    head, prefix, number = name.partition("gfx")
    pattern = head + prefix + number.replace("x", "?")
    return [target for target in table if fnmatch.fnmatchcase(target.name, pattern)]
