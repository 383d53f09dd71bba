"""The folder of a command's journals, read as they grow."""

import os
from collections.abc import Container
from pathlib import Path

from ...virtual.journal import Event, JournalReader, parse


class Journals:
    """The command starts with `main`. Each process that runs tests adds one of its own."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir()
        self.main = folder / "main"
        self.main.touch()
        self._readers = {self.main.name: JournalReader(self.main)}

    def new_events(self, left_out: Container[Path]) -> dict[Path, list[Event]]:
        with os.scandir(self.main.parent) as entries:
            for entry in entries:
                if entry.name not in self._readers and entry.is_file():
                    self._readers[entry.name] = JournalReader(Path(entry.path))
        readers = (one for one in self._readers.values() if one.path not in left_out)
        return {reader.path: parse(reader.new_lines()) for reader in readers}
