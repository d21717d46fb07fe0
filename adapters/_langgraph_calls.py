"""LangChain's model calls and tool results, and LangGraph's store operations, as events."""

from collections.abc import Mapping
from typing import Any

from langchain_core.messages import BaseMessage, ToolMessage
from langchain_core.outputs import LLMResult
from langgraph.errors import GraphBubbleUp, ParentCommand
from langgraph.store.base import GetOp, Op, PutOp, Result, SearchOp

from ._langgraph_steps import Trip
from ._session import Caller, OpenCall
from ._state import entries


def start_model(trip: Trip, name: str, prompt: list[Any], caller: Caller) -> OpenCall:
    """A prompt's digest is made from its messages' digests, so each message is serialised once."""
    summary = prompt if trip.run.recorder.keeps_content else [_digest(trip, each) for each in prompt]
    return trip.model(name, prompt, summary, caller)


def _digest(trip: Trip, message: Any) -> str | None:
    if not isinstance(message, BaseMessage):
        return trip.run.recorder.digest(message)
    known = trip.message_digests.get(id(message))
    if known is None or known[1] is not message.content:
        said = [message.type, message.content, getattr(message, "tool_calls", None)]
        known = trip.message_digests[id(message)] = message, message.content, trip.run.recorder.digest(said)
    return known[2]


def offered_tools(parameters: Mapping[str, Any] | None) -> list[str]:
    tools = entries((parameters or {}).get("tools"))
    specs = [tool.get("function", tool) for tool in tools if isinstance(tool, dict)]
    return [spec["name"] for spec in specs if isinstance(spec, dict) and "name" in spec]


def end_model(trip: Trip, opened: OpenCall, response: LLMResult, options: list[str]) -> None:
    answers = [answer for each in response.generations for answer in each]
    requests = [
        call for each in answers for call in getattr(getattr(each, "message", None), "tool_calls", ())
    ]
    texts = [answer.text for answer in answers]
    item = opened.call.result([texts, requests] if requests or len(texts) != 1 else texts[0])
    trip.end_call(opened, "ok")
    for request in requests:
        # A name that was not on offer is the model's own text.
        if request["name"] in options:
            trip.run.action(request["name"], by=opened.module, options=options, inputs=[item])


def end_tool(trip: Trip, opened: OpenCall, output: Any) -> None:
    """A `ToolException` that the tool handled comes back as a message."""
    message = output if isinstance(output, ToolMessage) else None
    opened.call.result(output if message is None else message.content)
    trip.end_call(opened, "error" if message is not None and message.status == "error" else "ok")


def fail(trip: Trip, opened: OpenCall, error: BaseException) -> None:
    if isinstance(error, ParentCommand):
        trip.end_call(opened, "ok")
    elif isinstance(error, GraphBubbleUp):
        trip.end_call(opened, "cancelled", attributes={"paused": True})
    else:
        trip.end_call(opened, None, error=error)


def store_operation(trip: Trip, store: str, op: Op, result: Result, caller: Caller) -> None:
    module = caller.module
    if isinstance(op, PutOp):
        kind = "delete" if op.value is None else "upsert"
        inputs = trip.links(op.value, caller, acts=False)[0] or None
        trip.run.memory_write(store, op.value, by=module, op=kind, key=[op.namespace, op.key], inputs=inputs)
    elif isinstance(op, GetOp | SearchOp):
        key = [op.namespace, op.key] if isinstance(op, GetOp) else [op.namespace_prefix, op.query, op.filter]
        trip.run.memory_read(store, by=module, key=key, found=[item.value for item in entries(result)])
    else:
        trip.run.memory_read(store, by=module, key=op, found=entries(result))
