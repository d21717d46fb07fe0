"""Small LangGraph agents for the adapter's tests."""

import operator
from typing import Annotated, Any, TypedDict

from gwtrace.adapters.langgraph import Declaration
from langchain_core.tools import tool
from langgraph.graph import END, START, StateGraph

ROUND = {"air": ("fly there", 0.9), "bus": ("take the bus", 0.2), "rail": ("take the train", 0.5)}


def add_or_clear(old, new):
    return [] if new == "CLEAR" else old + new


class Contest(TypedDict, total=False):
    turn: int
    proposals: Annotated[list, add_or_clear]
    board: Any
    winner: Any
    log: Annotated[list, operator.add]


@tool
def act(plan: str) -> str:
    """Carry out a plan."""
    return "done"


def board(**changes):
    return Declaration("board", **{"candidates": "proposals", "k": 1, "policy": "top_k", **changes})


def ranked(state):
    offers = [each for each in state["proposals"] if each["turn"] == state["turn"]]
    return sorted(offers, key=lambda each: -each["score"])


def best(state):
    return {"board": ranked(state)[:1]}


def text_of(entry):
    return entry if isinstance(entry, str) else entry["text"]


def obey(state):
    for entry in state.get("board") or []:
        act.invoke({"plan": text_of(entry)})


def contest(rounds=(ROUND,), select=best, execute=obey, before=None, **options):
    """In each round the specialists propose, `select` chooses and `execute` acts."""

    def specialist(name):
        def propose(state):
            text, score = rounds[state["turn"] % len(rounds)][name]
            return {"proposals": [{"text": text, "score": score, "module": name, "turn": state["turn"]}]}

        return propose

    builder = StateGraph(Contest)
    names = list(rounds[0])
    for name in names:
        builder.add_node(name, specialist(name))
        builder.add_edge(START, name)
    steps = [("before", before)] if before else []
    steps += [("select", select), ("execute", lambda s: {"turn": s["turn"] + 1, **(execute(s) or {})})]
    builder.add_sequence(steps)
    builder.add_edge(names, steps[0][0])
    builder.add_conditional_edges(
        "execute", lambda s: names if s["turn"] % len(rounds) else END, [*names, END]
    )
    return builder.compile(**options)


def chain(*nodes, state=Contest, **options):
    """Nodes, each a function or a name and a runnable, one after another."""
    builder = StateGraph(state).add_sequence(nodes)
    builder.add_edge(START, next(iter(builder.nodes)))
    return builder.compile(**options)
