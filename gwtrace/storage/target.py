"""Where a trace's files lie, and what they are called."""

import glob
import os
import time
from dataclasses import dataclass
from pathlib import Path

from gwtrace.errors import TraceError

JOURNAL_SUFFIX = ".journal"
MANIFEST = "SHA256SUMS"
SIGNATURE = "SHA256SUMS.sig"


def unique_name() -> str:
    """32 hex digits that sort by the time they were made."""
    return f"{time.time_ns() // 1000:014x}{os.urandom(9).hex()}"


def refuse_sealed(path: Path) -> None:
    """Raise if `path` is in, or is, a sealed folder. Call it before writing or deleting evidence."""
    path = path.resolve()
    for folder in (path, *path.parents):
        if (folder / MANIFEST).is_file() and (folder / SIGNATURE).is_file():
            raise TraceError(f"{folder} is sealed", "work on a copy, or write somewhere else")


@dataclass(frozen=True)
class Target:
    """One Parquet file, or a folder of parts. Journals lie beside the file, or in the folder."""

    path: Path

    @classmethod
    def at(cls, path: str | os.PathLike[str]) -> "Target":
        """Resolved now, so that a later change of directory cannot move it."""
        return cls(Path(os.path.realpath(os.path.expanduser(path))))

    @property
    def is_file(self) -> bool:
        return self.path.suffix.lower() == ".parquet"

    @property
    def folder(self) -> Path:
        return self.path.parent if self.is_file else self.path

    @property
    def _prefix(self) -> str:
        return f"{self.path.name}." if self.is_file else "part-"

    def new_journal(self) -> Path:
        return self.folder / f"{self._prefix}{unique_name()}{JOURNAL_SUFFIX}"

    def journals(self) -> list[Path]:
        """Oldest first."""
        return sorted(self.folder.glob(f"{glob.escape(self._prefix)}{'[0-9a-f]' * 32}{JOURNAL_SUFFIX}"))
