"""The CPU time that tracing adds to LangGraph programs: gwtrace, and OpenInference with OTLP encoding.

Needs `openinference-instrumentation-langchain`. OpenInference's spans are encoded and then dropped, so it
pays for no network. gwtrace's time includes writing Parquet.
"""

import gc
import logging
import operator
import tempfile
from collections.abc import Callable, Sequence
from itertools import count
from pathlib import Path
from time import process_time
from typing import Annotated, Any, TypedDict

from gwtrace.adapters.langgraph import Declaration, trace
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from openinference.instrumentation.langchain import LangChainInstrumentor
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExporter, SpanExportResult

import gwtrace

REPEATS = 3


class Encoder(SpanExporter):
    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        encode_spans(spans).SerializeToString()
        return SpanExportResult.SUCCESS


@tool
def search(query: str) -> str:
    """Look something up."""
    return f"Results for {query}. " * 20


def tool_loop(turns: int) -> Any:
    calls = ({"name": "search", "args": {"query": f"topic {n}"}, "id": str(n)} for n in count())
    model = GenericFakeChatModel(messages=(AIMessage("", tool_calls=[call]) for call in calls))
    builder = StateGraph(MessagesState).add_node("tools", ToolNode([search]))
    builder.add_node("agent", lambda state: {"messages": [model.invoke(state["messages"])]})
    builder.add_edge(START, "agent").add_edge("agent", "tools")
    builder.add_conditional_edges("tools", lambda s: END if len(s["messages"]) > 2 * turns else "agent")
    return builder.compile()


class Contest(TypedDict):
    proposals: Annotated[list[Any], operator.add]
    board: Any


def contest(rounds: int) -> Any:
    def propose(state: Contest, rank: int) -> Any:
        return {"proposals": [{"text": f"plan {rank} of round {len(state['proposals'])}", "score": rank}]}

    names = [f"specialist{rank}" for rank in range(4)]
    builder = StateGraph(Contest)
    for rank, name in enumerate(names):
        builder.add_node(name, lambda state, rank=rank: propose(state, rank)).add_edge(START, name)
    builder.add_node("select", lambda s: {"board": max(s["proposals"][-4:], key=lambda p: p["score"])})
    builder.add_node("act", lambda s: search.invoke({"query": s["board"]["text"]}) and None)
    builder.add_edge(names, "select").add_edge("select", "act")
    builder.add_conditional_edges("act", lambda s: names if len(s["proposals"]) < 4 * rounds else END)
    return builder.compile()


def cpu(graph: Any, runs: int, flush: Callable[[], object] = lambda: None) -> float:
    gc.collect()
    started = process_time()
    for _ in range(runs):
        graph.invoke({"messages": ["Begin."], "proposals": []}, {"recursion_limit": 10_000})
    flush()
    return process_time() - started


def main() -> None:
    logging.getLogger("opentelemetry").setLevel(logging.ERROR)
    board = Declaration("board", candidates="proposals", selector="select", k=1, policy="top_k")
    provider = TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(Encoder(), max_queue_size=100_000))
    print(f"{'ms of CPU per run':<22}{'untraced':>10}{'gwtrace':>10}{'OpenInference':>15}{'ratio':>8}")
    for name, graph, runs, declared in [
        ("tool loop, 5 turns", tool_loop(5), 20, []),
        ("tool loop, 100 turns", tool_loop(100), 1, []),
        ("contest, 5 rounds", contest(5), 20, [board]),
        ("contest, 100 rounds", contest(100), 1, [board]),
    ]:
        times = []
        with tempfile.TemporaryDirectory() as folder, gwtrace.record(Path(folder, "trace")) as recorder:
            traced = trace(graph, recorder, *declared)
            for _ in range(REPEATS):
                own = cpu(graph, runs), cpu(traced, runs, recorder.flush)
                LangChainInstrumentor().instrument(tracer_provider=provider)
                times.append((*own, cpu(graph, runs, provider.force_flush)))
                LangChainInstrumentor().uninstrument()
        bare, ours, theirs = (1000 * min(column) / runs for column in zip(*times, strict=True))
        ours, theirs = ours - bare, theirs - bare
        print(f"{name:<22}{bare:>10.1f}{ours:>+10.1f}{theirs:>+15.1f}{ours / theirs:>8.2f}")


if __name__ == "__main__":
    main()
