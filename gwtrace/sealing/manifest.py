"""Which files a seal covers, their sums, and the text that lists them."""

import hashlib
import os
import re
import stat
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from gwtrace.storage.target import Target, seal_files

Sums = dict[str, str]
"""Hex SHA-256 by name, relative to the manifest's folder."""

_ESCAPES = {"\\": "\\\\", "\n": "\\n", "\r": "\\r"}
_LINE = re.compile(r"(\\?)([0-9a-fA-F]{64}) [ *](.+)")


def covered(path: Path) -> dict[str, os.stat_result]:
    """All that is in a folder but its seal, or a single file and its journals. No link is followed."""
    if path.is_dir():
        own = seal_files(path)
        return {file.relative_to(path).as_posix(): file.lstat() for file in _walk(path) if file not in own}
    target = Target(path)
    files = [path, *(target.journals() if target.is_file else ())]
    return {file.name: file.lstat() for file in files if os.path.lexists(file)}


def _walk(folder: Path) -> Iterator[Path]:
    for entry in sorted(folder.iterdir()):
        if stat.S_ISDIR(entry.lstat().st_mode):
            yield from _walk(entry)
        else:
            yield entry


def sums_of(folder: Path, names: Iterable[str]) -> Sums:
    def one(name: str) -> tuple[str, str]:
        with (folder / name).open("rb") as file:
            return name, hashlib.file_digest(file, "sha256").hexdigest()

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return dict(pool.map(one, names))


def write_sums(sums: Sums) -> bytes:
    lines = []
    for name in sorted(sums, key=os.fsencode):
        escaped = "./-" if name == "-" else name.translate(str.maketrans(_ESCAPES))
        marker = "\\" if "\\" in escaped else ""
        lines.append(f"{marker}{sums[name]}  {escaped}\n")
    return os.fsencode("".join(lines))


def read_sums(manifest: bytes) -> Sums | None:
    """None if this is not a manifest, or gives one file two sums."""
    plain = {escape: char for char, escape in _ESCAPES.items()}
    sums: Sums = {}
    for line in filter(None, os.fsdecode(manifest).split("\n")):
        if not (found := _LINE.fullmatch(line)):
            return None
        name = re.sub(r"\\[\\nr]", lambda escape: plain[escape[0]], found[3]) if found[1] else found[3]
        if sums.setdefault(name.removeprefix("./"), found[2].lower()) != found[2].lower():
            return None
    return sums or None
