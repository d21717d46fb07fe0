"""The CPU time that tracing adds to an agent: gwtrace, and OpenInference with OTLP encoding.

`python -m benchmarks.adapters [langgraph] [openai_agents]` needs the framework, its OpenInference
instrumentor and `opentelemetry-exporter-otlp-proto-common`. OpenInference's spans are encoded and then
dropped, so it pays for no network. gwtrace's time includes writing Parquet.
"""

import gc
import logging
import sys
import tempfile
from collections.abc import Callable, Sequence
from importlib import import_module
from pathlib import Path
from time import process_time
from typing import Any

from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExporter, SpanExportResult

import gwtrace

REPEATS = 9


class Encoder(SpanExporter):
    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        encode_spans(spans).SerializeToString()
        return SpanExportResult.SUCCESS


def cpu(run: Callable[[], object], runs: int, flush: Callable[[], object] = lambda: None) -> float:
    gc.collect()
    started = process_time()
    for _ in range(runs):
        run()
    flush()
    return process_time() - started


def compare(framework: str, provider: TracerProvider) -> None:
    kit: Any = import_module(f"benchmarks.adapters_{framework}")
    peer, title = kit.Peer(), f"{framework}, ms of CPU per run"
    print(f"{title:<34}{'untraced':>10}{'gwtrace':>10}{'OpenInference':>15}{'ratio':>8}")
    for name, program, runs, declared in kit.PROGRAMS:
        times = []
        with tempfile.TemporaryDirectory() as folder, gwtrace.record(Path(folder, "trace")) as recorder:
            plain, traced = kit.runner(program), kit.runner(program, recorder, *declared)
            for _ in range(REPEATS):
                own = cpu(plain, runs), cpu(traced, runs, recorder.flush)
                peer.instrument(tracer_provider=provider)
                times.append((*own, cpu(plain, runs, provider.force_flush)))
                peer.uninstrument()
        bare, ours, theirs = (1000 * min(column) / runs for column in zip(*times, strict=True))
        ours, theirs = ours - bare, theirs - bare
        print(f"{name:<34}{bare:>10.1f}{ours:>+10.1f}{theirs:>+15.1f}{ours / theirs:>8.2f}")


def main() -> None:
    logging.getLogger("opentelemetry").setLevel(logging.ERROR)
    provider = TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(Encoder(), max_queue_size=100_000))
    for framework in sys.argv[1:] or ["langgraph", "openai_agents"]:
        compare(framework, provider)


if __name__ == "__main__":
    main()
