"""Request bodies to batches, in processes of their own: this is most of a receiver's work."""

import gzip
import io
import multiprocessing
import os
import signal
import threading
import zlib
from collections.abc import Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from contextlib import contextmanager

from gwtrace.errors import TraceError
from gwtrace.otel.intake import Batch
from gwtrace.otel.otlp_json import json_spans, parse_json
from gwtrace.otel.otlp_protobuf import protobuf_spans

PROTOBUF = "application/x-protobuf"
JSON = "application/json"

_MOST_DECODERS = 3


class Refusal(Exception):
    """Its arguments are an HTTP status and a message for the sender."""


def check_size(size: int, max_bytes: int) -> None:
    if size > max_bytes:
        raise Refusal(413, f"the body is over {max_bytes:,} bytes; send smaller batches")


def decode(body: bytes, zipped: bool, content_type: str, max_bytes: int) -> Batch:
    try:
        if zipped:
            body = gzip.GzipFile(fileobj=io.BytesIO(body)).read(max_bytes + 1)
            check_size(len(body), max_bytes)
        spans = protobuf_spans(body) if content_type == PROTOBUF else json_spans(parse_json(body))
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise Refusal(400, "the body is not valid gzip") from None
    except (ValueError, RecursionError):
        raise Refusal(400, "the body is not valid JSON") from None
    try:
        return Batch.of(spans)
    except TraceError as error:
        raise Refusal(400, f"the body is {error}") from None


@contextmanager
def decoders() -> Iterator[Executor]:
    """Enter before opening a file or a socket, or starting a thread: the processes are forked at once."""
    count = min(os.cpu_count() or 1, _MOST_DECODERS)
    with ProcessPoolExecutor(count, multiprocessing.get_context("fork"), _follow_parent) as pool:
        pool.submit(int).result()
        yield pool


def _follow_parent() -> None:
    """Ctrl-C is for the parent to handle, and a parent that is killed must leave no process behind."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def exit_after_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(0)

    threading.Thread(target=exit_after_parent, daemon=True).start()
