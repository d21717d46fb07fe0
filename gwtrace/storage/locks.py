"""Advisory file locks, which the kernel drops when their holder dies."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


def open_locked(path: Path, flags: int, *, wait: bool = True) -> int:
    """Open and lock the file that is at `path` now; its last holder may have removed an earlier one."""
    while True:
        fd = os.open(path, flags, 0o666)
        try:
            fcntl.flock(fd, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
            with suppress(FileNotFoundError):
                if os.path.samestat(os.fstat(fd), os.stat(path)):
                    return fd
        except BaseException:
            os.close(fd)
            raise
        os.close(fd)


@contextmanager
def claimed(path: Path) -> Iterator[bool]:
    """Hold a file that nobody else holds. Yields False if somebody does, or if it is gone."""
    try:
        fd = open_locked(path, os.O_RDWR, wait=False)
    except (BlockingIOError, FileNotFoundError):
        yield False
        return
    try:
        yield True
    finally:
        os.close(fd)


@contextmanager
def exclusive(path: Path) -> Iterator[None]:
    """Wait for the sole right to rewrite `path`."""
    lock = path.with_name(f".{path.name}.lock")
    fd = open_locked(lock, os.O_RDWR | os.O_CREAT)
    try:
        yield
    finally:
        lock.unlink(missing_ok=True)
        os.close(fd)


@contextmanager
def folder_lock(folder: Path, *, shared: bool) -> Iterator[None]:
    """Readers share it while no file may go. It is on the folder itself, which they may only read."""
    fd = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(fd, fcntl.LOCK_SH if shared else fcntl.LOCK_EX)
        yield
    finally:
        with suppress(OSError):  # Closing is not enough if a forked child has a copy.
            fcntl.flock(fd, fcntl.LOCK_UN)
        os.close(fd)
