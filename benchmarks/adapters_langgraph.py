"""The LangGraph programs of `benchmarks.adapters`."""

import operator
from collections.abc import Callable
from itertools import count
from typing import Annotated, Any, TypedDict

from gwtrace.adapters.langgraph import Declaration, trace
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from openinference.instrumentation.langchain import LangChainInstrumentor

BOARD = Declaration("board", candidates="proposals", selector="select", k=1, policy="top_k")
Peer = LangChainInstrumentor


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


def runner(graph: Any, recorder: Any = None, *declared: Declaration) -> Callable[[], object]:
    graph = graph if recorder is None else trace(graph, recorder, *declared)
    return lambda: graph.invoke({"messages": ["Begin."], "proposals": []}, {"recursion_limit": 10_000})


PROGRAMS = [
    ("tool loop, 5 turns", tool_loop(5), 50, []),
    ("tool loop, 100 turns", tool_loop(100), 4, []),
    ("contest, 5 rounds", contest(5), 50, [BOARD]),
    ("contest, 100 rounds", contest(100), 4, [BOARD]),
]
