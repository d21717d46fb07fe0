"""Recording to Parquet against the lossless OpenTelemetry SDK pipeline, in CPU time per event.

Both sides record the same events and pay for everything up to the finished file, imports aside. The SDK
gets its attributes ready-made, while gwtrace also pays for the agent's loop and the digests.
`python -m benchmarks.recording [EVENTS]`
"""

import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow.parquet as pq
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExporter, SpanExportResult

from benchmarks.workload import write_trace

ROUNDS = 5
SPANS_PER_ROUND = 20_000


class FileExporter(SpanExporter):
    def __init__(self, file: BinaryIO) -> None:
        self.file = file
        self.exported = 0

    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        self.file.write(encode_spans(spans).SerializeToString())
        self.exported += len(spans)
        return SpanExportResult.SUCCESS


def through_the_sdk(path: Path, events: list[dict[str, Any]]) -> int:
    """One span per event. The queue holds them all, since the default one drops spans in a burst."""
    with path.open("wb") as file:
        exporter, provider = FileExporter(file), TracerProvider()
        provider.add_span_processor(BatchSpanProcessor(exporter, max_queue_size=len(events)))
        tracer = provider.get_tracer("benchmark")
        for attributes in events:
            tracer.start_span(attributes["gwtrace.kind"], attributes=attributes).end()
        provider.shutdown()
    assert exporter.exported == len(events)
    return len(events)


def microseconds_each(work: Callable[[], int]) -> float:
    started = time.process_time()
    events = work()
    return (time.process_time() - started) / events * 1e6


def main(events: int = 200_000) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_trace(folder / "sample.parquet", SPANS_PER_ROUND)
        rows = pq.read_table(folder / "sample.parquet").drop_columns(["time", "duration_ns"]).to_pylist()
        spans = [{f"gwtrace.{key}": value for key, value in row.items() if value is not None} for row in rows]
        ours, theirs = [], []
        for number in range(ROUNDS):
            path = folder / f"{number}.parquet"
            ours.append(microseconds_each(lambda: write_trace(path, events)))  # noqa: B023
            theirs.append(microseconds_each(lambda: through_the_sdk(folder / "spans.pb", spans)))
            assert pq.read_metadata(path).num_rows >= events * 0.99
    print(f"gwtrace, to Parquet      {min(ours):6.1f} µs CPU per event")
    print(f"OpenTelemetry SDK, OTLP  {min(theirs):6.1f} µs CPU per event")
    print(f"ratio                    1/{min(theirs) / min(ours):.1f} (best of {ROUNDS} each, taken in turns)")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
