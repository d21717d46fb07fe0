"""Starting over when a file is taken from under a reader."""

import os
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TypeVar

from gwtrace.errors import TraceError
from gwtrace.reading.files import FilesChanged, PathLike, trace_files
from gwtrace.storage.locks import folder_lock
from gwtrace.storage.urls import is_url

T = TypeVar("T")

_ATTEMPTS = 5
_MOST_FOLDERS = 64


def retried(paths: list[PathLike], attempt: Callable[[], T]) -> T:
    """The first attempt holds nobody up. Compaction waits for the later ones, or it could spoil them all."""
    with suppress(FilesChanged):
        return attempt()
    with ExitStack() as stack:
        # The attempt explains a folder that cannot be listed, and reads one that cannot be locked.
        with suppress(OSError, TraceError):
            for folder in _folders([path for path in paths if not is_url(path)]):
                stack.enter_context(folder_lock(folder, shared=True))
        for _ in range(_ATTEMPTS - 2):
            with suppress(FilesChanged):
                return attempt()
        return attempt()


def _folders(paths: list[PathLike]) -> list[Path]:
    """Each lock takes a file descriptor. Compaction has its work in the folders that changed last."""
    named = [Path(path) for path in map(os.path.expanduser, paths) if os.path.isdir(path)]
    holders = {file.parent for file in trace_files(paths)}.difference(named)
    return [*named, *sorted(holders, key=os.path.getmtime, reverse=True)][:_MOST_FOLDERS]
