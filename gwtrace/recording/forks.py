"""Counters that a parent and its forked children draw from together.

A child may be killed or leave by `os._exit`, with no chance to end a source of its own. Sharing the
run's numbering keeps it one source, which the parent ends.
"""

import fcntl
import mmap
import tempfile
from collections.abc import Iterator
from functools import cache
from typing import IO


@cache
def _lock_file() -> IO[bytes]:
    return tempfile.TemporaryFile()


class SharedCount(Iterator[int]):
    """Continues a count in shared memory. Threads of one process must take turns."""

    def __init__(self, count: Iterator[int]) -> None:
        self._lock = _lock_file()
        self._cell = memoryview(mmap.mmap(-1, 8)).cast("q")
        self._cell[0] = next(count)

    def __next__(self) -> int:
        fcntl.lockf(self._lock, fcntl.LOCK_EX)
        try:
            self._cell[0] += 1
            return self._cell[0] - 1
        finally:
            fcntl.lockf(self._lock, fcntl.LOCK_UN)


def shared(count: Iterator[int]) -> SharedCount:
    return count if isinstance(count, SharedCount) else SharedCount(count)
