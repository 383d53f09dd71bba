"""Keeps tokens and passwords out of records and reports, which get published."""

import base64
import dataclasses
import hashlib
import html
import json
import os
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from enum import Enum
from typing import Any, TypeVar
from urllib.parse import quote, quote_plus, unquote

import msgspec

from gfxmatrix.matrix.cases import quoted_value

HIDDEN = "***"
_SHORTEST = 8  # hiding "1" or "true" everywhere would only garble messages
_LONG_PIECE = 16  # a shorter run of small letters is too likely to be an ordinary word
_PLAIN = re.compile(r"[a-z_./:\s-]*")
_SHORTEST_PASSWORD = 4
_SECRET_VARIABLE = re.compile(
    r"TOKEN|SECRET|PASSW|PASSPHRASE|CREDENTIAL|KEY|AUTH(?!OR)|WEBHOOK|COOKIE"
    r"|(^|_)(PAT|PASS|JWT|DSN)(_|$)|_PWD$",
    re.I,
)
# A name must end with one of these, so that --max-tokens keeps its value.
_SURE_WORD = (
    r"(?:token|secret|passw(?:or)?d|passphrase|credentials?|(?:api|access|secret|private)[_-]?key)"
)
_SECRET_WORD = rf"(?:{_SURE_WORD}|key|(?<![a-z])(?<!no-)(?:auth|jwt|cookie)|(?<=--)(?:pass|pwd))"
_SECRET_OPTION = re.compile(rf"[\w.-]*{_SECRET_WORD}", re.I)
_SURE_NAME = re.compile(rf"[\w.-]*(?:{_SURE_WORD}|[_-]pass|[_-]pwd)", re.I)
_ORDINARY = re.compile(r"[a-z]+|(?i:true|false|none|null)")
_VALUE = r"""(?!['"]?\*\*\*)('[^'\n]+'|"[^"\n]+"|[^\s'"]+)"""
_QUOTED = r"""(?!\\?['"]\*\*\*)('[^'\n]+'|\\?"[^"\n]+")"""
_SHAPES = re.compile(
    # In each alternative, the one group is the secret.
    r"://(?!\*\*\*)([^/\s]{1,256})@"
    r"|((?:gh[pousr]_|github_pat_|hf_)(?=[a-z_]*[A-Z0-9])[A-Za-z0-9_]{30,255})"
    r"|\b((?:sk-|glpat-|xox[abprs]-|pypi-)(?=[a-z_-]{0,40}[A-Z])[\w-]{20,255})"
    r"|\b(eyJ[\w-]{8,2048}\.eyJ[\w.-]{8,})"
    rf"|(?i:(?<![\w-])--[\w-]{{0,40}}{_SECRET_WORD}(?:=| (?!-))){_VALUE}"
    r"|(?<![\w-])--(?:proxy-)?user[= ]['\"]?[^\s:]{1,64}:(?!\*\*\*|\d+\b)([^\s'\"]+)"
    rf"|(?i:api_?key|_token|password|_secret)={_VALUE}"
    rf"|(?:_KEY|TOKEN|SECRET)={_VALUE}"
    r"|(?i:[?&](?:[\w-]{0,20}signature|sig|token|key))=(?!\*\*\*)([^\s'\"&]+)"
    # An entry of a dictionary, or an assignment.
    rf"""|(?i:{_SURE_WORD})(?:\\?['"]: ?| = ){_QUOTED}"""
    r"|(?i:authorization)['\"]?: ['\"]?(?:Bearer|Basic|token) (?!\*\*\*)([^\s'\"]+)"
    r"|(?i:-api-key|-token|cookie): (?!\*\*\*)([^\n'\"]+)"
    r"|-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----((?:[\w+/=\s]|\\n)+)"
)
# Every shape has one of these, in some letter case. Looking for them first is much quicker.
_HINTS = re.compile(
    r"://|gh[pousr]_|github_pat_|hf_|token|secret|pass|credential|key|auth"
    r"|sk-|glpat-|xox|pypi-|eyj|jwt|cookie|--pwd|-user|sig=|signature="
)
_COLOUR = re.compile(r"\x1b\[[\d;]*[mK]")
_Value = TypeVar("_Value")


class Redactor:
    """Hides the secrets of an environment and a command line, and text shaped like a secret."""

    def __init__(self, environment: Mapping[str, str], words: Sequence[str] = ()) -> None:
        self._names: dict[str, str] = {}
        """For each spelling of a secret, the variable or option that holds it."""
        self._pieces: set[str] = set()
        self._known: set[tuple[str, str]] = set()
        self._whole = re.compile("(?!)")
        self.learn(environment, words)

    def learn(self, environment: Mapping[str, str], words: Sequence[str] = ()) -> bool:
        """Hide these secrets too, from now on. Return whether any is new."""
        found = {*secret_variables(environment).items(), *_in_options(words)}
        if not (new := found - self._known):
            return False
        self._known |= new
        for name, value in sorted(new):
            if len(value) >= _SHORTEST:
                self._learn(name, value)
            elif _is_short_password(name, value):
                self._names.setdefault(value, name)
        longest_first = sorted(self._names, key=len, reverse=True)
        self._whole = re.compile("|".join(map(_pattern, longest_first)) or "(?!)")
        return True

    def _learn(self, name: str, value: str) -> None:
        # Such a variable says where the secret is. Other paths share parts of it.
        is_path = value.startswith("/") and os.path.exists(value)
        for spelling in _spellings(value):
            if len(spelling) >= _SHORTEST:
                self._names.setdefault(spelling, name)
            if not is_path:
                self._pieces.update(_windows(spelling))

    def text(self, text: str) -> str:
        """Return the text without secrets, or pieces of them that a program has cut or wrapped."""
        if "\x1b" in text:  # a colour can begin in the middle of a secret
            text = _COLOUR.sub("", text)
        if self._names:
            text = _hide(text, [*(m.span() for m in self._whole.finditer(text)), *self._runs(text)])
        if _HINTS.search(text.lower()):
            text = _hide(
                text, [found.span(found.lastindex or 0) for found in _SHAPES.finditer(text)]
            )
        return printable(text)

    def name(self, text: str, distinct: bool = True) -> str:
        """Return a test's or a command's name without secrets, fit for a case id.

        A secret gives way to the name of its variable, so the id outlasts a change of its value.
        With `distinct`, one that has no variable gives way to a short digest.
        """
        if len(text) < _SHORTEST_PASSWORD and text.isascii():
            return text

        def stand_in(secret: str) -> str:
            digest = hashlib.sha256(secret.encode(errors="replace")).hexdigest()[:4]
            return f"{HIDDEN}{digest}{HIDDEN}" if distinct else HIDDEN

        def of_shape(found: re.Match[str]) -> str:
            secret = found[found.lastindex or 0]
            before, _, after = found[0].rpartition(secret)
            return before + stand_in(secret) + after

        text = self._whole.sub(lambda found: f"{HIDDEN}{self._names[found[0]]}{HIDDEN}", text)
        for start, end in reversed(list(self._runs(text)) if self._pieces else []):
            if end - start >= _LONG_PIECE:  # an id must not change by a chance likeness
                text = text[:start] + stand_in(text[start:end]) + text[end:]
        return printable(_SHAPES.sub(of_shape, text))

    def case_id(self, case_id: str) -> str:
        """Return the id with no secret in the value of any axis."""
        parts = case_id.split("/")
        for index, part in enumerate(parts[4:], start=4):
            axis, _, quoted = part.partition(":")
            if (hidden := self.name(value := unquote(quoted))) != value:
                parts[index] = f"{axis}:{quoted_value(hidden)}"
        return "/".join(parts)

    def variable(self, name: str, value: str) -> str:
        return HIDDEN if _SECRET_VARIABLE.search(name) else self.text(value)

    def deep(self, value: _Value) -> _Value:
        """Return a copy of nested containers, dataclasses and structs, with each text redacted."""
        hidden: _Value = self._deep(value)
        return hidden

    def _deep(self, value: Any) -> Any:
        if not value or isinstance(value, Enum | int | float):
            return value
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, dict):
            return {self._deep(key): self._entry(key, one) for key, one in value.items()}
        if isinstance(value, list | tuple):
            return type(value)(map(self._deep, value))
        if isinstance(value, msgspec.Struct):
            return type(value)(**self._values(msgspec.structs.asdict(value)))
        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            return type(value)(**self._values(vars(value)))
        return value

    def _entry(self, key: object, value: Any) -> Any:
        is_secret = isinstance(value, str) and _SURE_NAME.fullmatch(str(key))
        return HIDDEN if is_secret else self._deep(value)

    def _values(self, fields: dict[str, Any]) -> dict[str, Any]:
        return {key: self._deep(one) for key, one in fields.items()}

    def _runs(self, text: str) -> Iterator[tuple[int, int]]:
        """Yield the spans of the text that are made of pieces of secrets."""
        starts = (at for at, piece in enumerate(_windows(text)) if piece in self._pieces)
        for start, end in _merged([(at, at + _SHORTEST) for at in starts]):
            if end - start >= _LONG_PIECE or not _PLAIN.fullmatch(text, start, end):
                yield start, end


def printable(text: object) -> str:
    """Return it as text that JSON can hold. Paths and native output can have stray bytes."""
    return str(text).encode(errors="replace").decode()


def secret_variables(environment: Mapping[str, str]) -> dict[str, str]:
    """Return the secrets of an environment by name. Of a URL, only the password is one."""
    secrets = {}
    for name, value in environment.items():
        if _SECRET_VARIABLE.search(name):
            secrets[name] = value
        if "://" in value and (found := re.search(r"://[^/\s:]*:([^/\s]+)@", value)):
            secrets[f"{name}_PASSWORD"] = unquote(found[1])
    return secrets


def _is_short_password(name: str, value: str) -> bool:
    """Return whether to hide a short value. An ordinary word would show by its gaps."""
    is_long_enough = len(value) >= _SHORTEST_PASSWORD
    return is_long_enough and bool(_SURE_NAME.fullmatch(name)) and not _ORDINARY.fullmatch(value)


def _pattern(spelling: str) -> str:
    """A short secret counts only as a whole word."""
    escaped = re.escape(spelling)
    return escaped if len(spelling) >= _SHORTEST else rf"(?<![^\W_]){escaped}(?![^\W_])"


def _in_options(words: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Yield the secrets of `--api-key VALUE`, `--api-key=VALUE` and `API_KEY=VALUE`."""
    for word, following in zip(words, [*words[1:], ""], strict=False):
        if word in ("-u", "--user") and re.fullmatch(r"[^:]+:(?!\d+$).+", following):
            yield "password", following.partition(":")[2]  # a container's is a number
        name, equals, value = word.partition("=")
        if _SECRET_OPTION.fullmatch(name) and (equals or name.startswith("-")):
            if equals or not following.startswith("-"):
                yield name.lstrip("-"), value if equals else following
        else:  # such as a whole command for a shell, or a URL
            for found in _SHAPES.finditer(word):
                yield "secret", found[found.lastindex or 0].strip("'\"")


def _spellings(value: str) -> set[str]:
    """Return the ways in which programs print a value."""
    raw = os.fsencode(value)
    plain = {value, value.strip(), " ".join(value.split()), printable(value)}
    quoted = {
        *(show(value)[1:-1] for show in (repr, ascii, json.dumps)),
        *(repr(value + "'\"")[1:-4], repr(raw)[2:-1]),
        json.dumps(value, ensure_ascii=False)[1:-1],
        value.encode("unicode_escape").decode(),  # as in pytest's ids
        value.replace("'", shlex.quote("'")[2:-2].join("''")),
        *(html.escape(value), html.escape(value, quote=False)),
        *(quote(raw), quote(raw, safe=""), quote_plus(raw), quoted_value(value)),
    }
    # An error's repr, or JSON, often holds text that was quoted once already.
    twice = {show(one)[1:-1] for one in quoted for show in (repr, json.dumps)}
    # Base64 spells a value in three ways, by where it starts, as after `user:` in a header.
    encoded = {base64.b64encode(raw[start:]).decode().rstrip("=") for start in range(3)}
    return plain | quoted | twice | encoded | {value.upper(), value.lower(), raw.hex()}


def _windows(text: str) -> Iterator[str]:
    return (text[at : at + _SHORTEST] for at in range(len(text) - _SHORTEST + 1))


def _merged(spans: list[tuple[int, int]]) -> list[tuple[int, int]]:
    merged: list[tuple[int, int]] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return merged


def _hide(text: str, spans: list[tuple[int, int]]) -> str:
    kept, position = [], 0
    for start, end in _merged(spans):
        kept.append(text[position:start])
        position = end
    return HIDDEN.join([*kept, text[position:]])
