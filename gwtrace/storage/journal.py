"""The append-only JSON Lines file that holds events until they are in Parquet."""

import logging
import os
from collections.abc import Callable
from contextlib import suppress
from math import inf
from time import monotonic

from gwtrace.storage.locks import open_locked
from gwtrace.storage.target import Target

ROLL_BYTES = 64 << 20
ROLL_SECONDS = 300.0

_log = logging.getLogger("gwtrace")


class Journal:
    """Appends whole lines to a locked file. Callers take turns: it has no thread lock of its own.

    In a folder target, a file that is large or old enough is closed, and `rolled` is called. Sealed
    evidence is never added to: the events go beside it.
    """

    def __init__(
        self,
        target: Target,
        rolled: Callable[[], None],
        roll_bytes: float = ROLL_BYTES,
        roll_seconds: float = ROLL_SECONDS,
    ) -> None:
        self._target = self._in_use = target
        self._rolled = rolled
        # A single file is rewritten whole each time it grows, so it is published only on close.
        self._rolls = not target.is_file
        self._roll_bytes = roll_bytes
        self._roll_seconds = roll_seconds
        self._fd = -1
        self._size = 0
        self._roll_at = inf

    def append(self, lines: bytes, sync: bool = False) -> None:
        """Store all of `lines`, or none and raise OSError. With `sync` they also survive a power cut."""
        if self._fd < 0:
            self._open()
        try:
            written = os.write(self._fd, lines)
            while written < len(lines):
                written += os.write(self._fd, lines[written:])
            if sync:
                os.fsync(self._fd)
                if not self._size:
                    sync_path(self._in_use.folder)
        except OSError:
            self._undo()
            raise
        self._size += written
        if self._rolls and (self._size >= self._roll_bytes or monotonic() >= self._roll_at):
            self.close()
            self._rolled()

    def close_if_old(self) -> None:
        if self._rolls and monotonic() >= self._roll_at:
            self.close()

    def close(self) -> None:
        """Release the file for publishing. The next append starts another."""
        fd, self._fd = self._fd, -1
        if fd >= 0:
            with suppress(OSError):
                os.close(fd)

    def _open(self) -> None:
        while True:
            target = self._target.unsealed()
            target.folder.mkdir(parents=True, exist_ok=True)
            path = target.new_journal()
            self._fd = open_locked(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
            # A seal made meanwhile either saw this journal and was withdrawn, or is seen here.
            if target == self._target.unsealed():
                break
            self.close()
            path.unlink(missing_ok=True)
        if target not in (self._target, self._in_use):
            _log.warning("gwtrace: %s is sealed, so new events go to %s", self._target.path, target.path)
        self._in_use = target
        self._size = 0
        self._roll_at = monotonic() + self._roll_seconds

    def _undo(self) -> None:
        """Leave no torn line for later lines to follow."""
        try:
            os.ftruncate(self._fd, self._size)
        except OSError:
            self.close()


def sync_path(path: os.PathLike[str]) -> None:
    """Flush a file, or a folder's list of files, to the disk."""
    fd = os.open(path, os.O_RDONLY)
    try:
        os.fsync(fd)
    finally:
        os.close(fd)
