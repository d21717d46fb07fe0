"""Turning journals that nobody is writing into Parquet."""

import threading
from collections.abc import Callable
from contextlib import ExitStack
from itertools import chain
from pathlib import Path

from gwtrace.storage.locks import claimed, exclusive
from gwtrace.storage.target import Target, sealed_root

_JOURNALS_PER_REWRITE = 128


def publish(target: Target, failed: Callable[[Exception], None]) -> None:
    """Publish every closed or abandoned journal. One that fails or is sealed stays, and readers read it."""
    target = target.unsealed()
    journals = target.journals()
    step = _JOURNALS_PER_REWRITE if target.is_file else 1
    for start in range(0, len(journals), step):
        try:
            _fold(target, journals[start : start + step])
        except Exception as error:
            failed(error)


def _fold(target: Target, journals: list[Path]) -> None:
    with ExitStack() as held:
        if target.is_file:
            held.enter_context(exclusive(target.path))
        ours = [journal for journal in journals if held.enter_context(claimed(journal))]
        if sealed_root(target.path):
            return
        if any(journal.stat().st_size for journal in ours):
            from gwtrace.storage import parquet

            tables = chain.from_iterable(map(parquet.journal_tables, ours))
            if target.is_file:
                parquet.extend(target.path, tables)
            else:
                parquet.write_atomically(ours[0].with_suffix(".parquet"), tables)
        for journal in ours:
            journal.unlink()


class Publisher:
    """Runs `publish` for one target, one call at a time."""

    def __init__(
        self,
        target: Target,
        failed: Callable[[Exception], None],
        tend: Callable[[Target], None] | None = None,
    ) -> None:
        self._target = target
        self._failed = failed
        self.busy = threading.RLock()
        self.reset()
        self._uploader = None
        if target.url:
            from gwtrace.storage.uploader import uploader_for

            self._uploader = uploader_for(target, tend)

    def reset(self) -> None:
        """Forget a waiting thread, which a forked child does not inherit."""
        self._waiting = False

    def now(self) -> None:
        with self.busy:
            self._waiting = False
            try:
                publish(self._target, self._failed)
            except OSError as error:
                self._failed(error)
        if self._uploader:
            self._uploader.wake()

    def finish(self) -> None:
        """Publish now, and wait a bounded time for object storage to have it."""
        self.now()
        if self._uploader:
            self._uploader.wait()

    def soon(self) -> None:
        """Publish on another thread, so that the caller does not wait."""
        if self._waiting:
            return
        self._waiting = True
        try:
            threading.Thread(target=self.now, name="gwtrace-publish", daemon=True).start()
        except RuntimeError as error:
            self._waiting = False
            self._failed(error)
