"""A progress bar that appears on a terminal, once the work has lasted a second."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

import click

_PATIENCE_SECONDS = 1.0


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[int, int], None]]:
    """Yields a function to call with the work done so far and the work in all."""
    started = time.monotonic()
    bar = None
    with ExitStack() as stack:

        def report(done: int, total: int) -> None:
            nonlocal bar
            if bar is None:
                if done >= total or not sys.stderr.isatty() or time.monotonic() - started < _PATIENCE_SECONDS:
                    return
                bar = stack.enter_context(click.progressbar(length=total, label=label, file=sys.stderr))
            bar.update(done - bar.pos)

        yield report
