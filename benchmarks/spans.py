"""Agent traffic as OTLP requests, for the receiver's and the importer's benchmarks."""

import random
from collections.abc import Iterator
from itertools import count, islice
from typing import Any

from opentelemetry.proto.trace.v1.trace_pb2 import Span, TracesData

Attributes = dict[str, Any]
BATCH = 512


def genai_trace(rng: random.Random) -> Iterator[Attributes]:
    """Five model calls, four tool calls and their agent, with ids and text that never repeat."""
    common = {"gen_ai.conversation.id": rng.randbytes(16).hex(), "gen_ai.provider.name": "openai"}
    for step in range(9):
        text = rng.randbytes(rng.randrange(50, 200)).hex()
        if step % 2:
            yield common | {
                "gen_ai.operation.name": "execute_tool",
                "gen_ai.tool.name": rng.choice(["search", "book", "weather"]),
                "gen_ai.tool.call.id": f"call_{rng.randbytes(12).hex()}",
                "gen_ai.tool.type": "function",
                "gen_ai.tool.call.arguments": text,
            }
        else:
            yield common | {
                "gen_ai.operation.name": "chat",
                "gen_ai.request.model": "gpt-4.1-mini",
                "gen_ai.response.id": f"chatcmpl-{rng.randbytes(12).hex()}",
                "gen_ai.usage.input_tokens": rng.randrange(4000),
                "gen_ai.usage.output_tokens": rng.randrange(400),
                "gen_ai.input.messages": text,
            }
    yield common | {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "planner"}


def gwtrace_trace(rng: random.Random) -> Iterator[Attributes]:
    """A lawful run of four cycles."""
    events: list[Attributes] = [
        {"kind": "run_start", "name": "planner", "spec_version": "1.0"},
        {"kind": "workspace", "workspace": "board", "k": 1, "policy": "top_k"},
    ]
    for cycle in range(4):
        at = {"workspace": "board", "cycle": cycle, "module": "planner"}
        items = [f"#{3 * cycle + n}" for n in range(3)]
        for item, score in zip(items, sorted((rng.random() for _ in items), reverse=True), strict=True):
            events.append(
                at | {"kind": "candidate", "item": item, "score": score, "digest": rng.randbytes(16).hex()}
            )
        version = {"version": cycle + 1}
        events += [
            at | {"kind": "selection", "selected": items[:1], "suppressed": items[1:]},
            at | version | {"kind": "update", "op": "append", "added": items[:1], "removed": []},
            at | version | {"kind": "read", "function": "plan"},
            {"kind": "tool_call", "module": "planner", "name": "search", "status": "ok", "inputs": items[:1]},
        ]
    events.append({"kind": "run_end", "status": "ok", "name": "completed"})
    run_id = rng.randbytes(16).hex()
    for seq, event in enumerate(events):
        yield {f"gwtrace.{name}": value for name, value in (event | {"run_id": run_id, "seq": seq}).items()}


TRAFFIC = {"genai": genai_trace, "gwtrace": gwtrace_trace}


def spans(traffic: str) -> Iterator[tuple[bytes, bytes, bytes, int, int, Attributes]]:
    """Trace id, span id, parent id, start, end and attributes. A trace's last span is its root."""
    rng = random.Random(traffic)
    for began in count(1_800_000_000 * 10**9, 10**9):
        trace_id, root = rng.randbytes(16), rng.randbytes(8)
        *children, last = TRAFFIC[traffic](rng)
        for step, attributes in enumerate(children):
            start = began + step * 10**7
            yield trace_id, rng.randbytes(8), root, start, start + rng.randrange(1, 10**7), attributes
        yield trace_id, root, b"", began, began + 10**9 - 1, last


def _batches(traffic: str, total: int) -> Iterator[list[Any]]:
    source = islice(spans(traffic), total)
    return iter(lambda: list(islice(source, BATCH)), [])


def protobuf_requests(traffic: str, total: int) -> Iterator[bytes]:
    for batch in _batches(traffic, total):
        resource = {"attributes": [{"key": "service.name", "value": {"string_value": "planner"}}]}
        listed = [
            Span(
                trace_id=trace_id,
                span_id=span_id,
                parent_span_id=parent,
                name="step",
                start_time_unix_nano=start,
                end_time_unix_nano=end,
                attributes=[{"key": k, "value": _value(v, "_value")} for k, v in attributes.items()],
            )
            for trace_id, span_id, parent, start, end, attributes in batch
        ]
        group = {"resource": resource, "scope_spans": [{"spans": listed}]}
        yield TracesData(resource_spans=[group]).SerializeToString()


def json_requests(traffic: str, total: int) -> Iterator[dict[str, Any]]:
    for batch in _batches(traffic, total):
        resource = {"attributes": [{"key": "service.name", "value": {"stringValue": "planner"}}]}
        listed = [
            {
                "traceId": trace_id.hex(),
                "spanId": span_id.hex(),
                "parentSpanId": parent.hex(),
                "name": "step",
                "startTimeUnixNano": str(start),
                "endTimeUnixNano": str(end),
                "attributes": [{"key": k, "value": _value(v, "Value")} for k, v in attributes.items()],
            }
            for trace_id, span_id, parent, start, end, attributes in batch
        ]
        yield {"resourceSpans": [{"resource": resource, "scopeSpans": [{"spans": listed}]}]}


def _value(plain: Any, suffix: str) -> dict[str, Any]:
    if isinstance(plain, list):
        return {f"array{suffix}": {"values": [_value(each, suffix) for each in plain]}}
    return {{str: "string", int: "int", float: "double"}[type(plain)] + suffix: plain}
