"""A progress bar that appears on a terminal, once the work has lasted a second."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import click

_PATIENCE_SECONDS = 1.0
_STEPS = 1000


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[int, int], None]]:
    """Yields a function to call with the work done so far and the work in all."""
    finished = threading.Event()
    step = 0

    def report(done: int, total: int) -> None:
        nonlocal step
        step = done * _STEPS // max(total, 1)

    def draw() -> None:
        if finished.wait(_PATIENCE_SECONDS):
            return
        with click.progressbar(length=_STEPS, label=label, file=sys.stderr) as bar:
            while not finished.wait(0.1):
                bar.update(step - bar.pos)
            bar.update(step - bar.pos)

    drawer = threading.Thread(target=draw if sys.stderr.isatty() else None, daemon=True)
    drawer.start()
    try:
        yield report
    finally:
        finished.set()
        drawer.join()
