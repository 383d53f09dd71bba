"""Keeps tokens and passwords out of records, which get published."""

import re
from collections.abc import Mapping
from typing import Any

import msgspec

from gfxmatrix.matrix.results import Result

HIDDEN = "***"
_SECRET_NAME = re.compile(r"TOKEN|SECRET|PASSW|CREDENTIAL|(^|_)(API)?(KEY|PAT)(_|$)", re.I)
_SHORTEST_SECRET = 8  # hiding "1" or "true" everywhere would only garble messages
# A password in a URL, a GitHub or Hugging Face token, and the value of an option like --token.
_SECRET_SHAPES = (
    r"(?<=://)[^/\s@]{1,256}(?=@)",
    r"\b(?:gh[pousr]_|github_pat_|hf_)[A-Za-z0-9_]{30,255}",
    r"(?:(?<=-token[= ])|(?<=-password[= ])|(?<=_TOKEN=)|(?<=_PASSWORD=)|(?<=_SECRET=))[^\s'\"]+",
)


class Redactor:
    def __init__(self, environment: Mapping[str, str]) -> None:
        values = {
            value
            for name, value in environment.items()
            if _SECRET_NAME.search(name) and len(value) >= _SHORTEST_SECRET
        }
        literal = [re.escape(value) for value in sorted(values, key=len, reverse=True)]
        self._pattern = re.compile("|".join([*literal, *_SECRET_SHAPES]))

    def text(self, text: str) -> str:
        # Paths and native output can hold bytes that are not UTF-8, and JSON cannot.
        return self._pattern.sub(HIDDEN, text).encode(errors="replace").decode()

    def variable(self, name: str, value: str) -> str:
        return HIDDEN if _SECRET_NAME.search(name) else self.text(value)

    def result(self, result: Result) -> Result:
        free_text = ("message", "native", "reproduce", "details")
        hidden = {key: self._deep(value) for key in free_text if (value := getattr(result, key))}
        return msgspec.structs.replace(result, **hidden)

    def _deep(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self._deep(one) for key, one in value.items()}
        if isinstance(value, list | tuple):
            return [self._deep(one) for one in value]
        return self.text(value) if isinstance(value, str) else value
