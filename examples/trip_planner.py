"""A LangGraph trip planner whose specialists compete for a shared board. It needs no API key.

For each leg of the trip, three specialists propose a ticket, a coordinator puts the best on the board,
and a booker books it. With --bug the booker takes the latest proposal, winner or not.

    python examples/trip_planner.py [--bug] && gwtrace validate run.parquet
"""

import argparse
import json
import operator
from pathlib import Path
from typing import Annotated, TypedDict

from gwtrace.adapters.langgraph import Declaration, trace
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.tools import tool
from langgraph.graph import END, START, StateGraph

LEGS = ["London to Paris", "Paris to Zurich", "Zurich to Lisbon"]

# What each specialist's model answers, leg by leg.
SCRIPT = {
    "air": [("flight from Heathrow", 0.5), ("flight from Orly", 0.6), ("direct flight to Lisbon", 0.9)],
    "coach": [("overnight coach", 0.3), ("coach via Dijon", 0.2), ("coach via Madrid", 0.1)],
    "rail": [("morning Eurostar", 0.9), ("TGV from Gare de Lyon", 0.8), ("three trains and a sleeper", 0.3)],
}


class Trip(TypedDict):
    legs: list[str]
    proposals: Annotated[list[dict], operator.add]
    board: Annotated[list[dict], operator.add]
    bookings: Annotated[list[str], operator.add]


@tool
def book(leg: str, ticket: str) -> str:
    """Book a ticket for one leg of the trip."""
    return f"{leg}: {ticket}"


def specialist(name):
    answers = (json.dumps({"text": text, "score": score}) for text, score in SCRIPT[name])
    model = GenericFakeChatModel(messages=answers)

    def propose(state: Trip):
        leg = state["legs"][0]
        answer = model.invoke(f"You know {name} travel. Propose a ticket for {leg}, and score it.")
        return {"proposals": [{"leg": leg, **json.loads(answer.content)}]}

    return propose


def coordinator(state: Trip):
    offers = [proposal for proposal in state["proposals"] if proposal["leg"] == state["legs"][0]]
    return {"board": [max(offers, key=lambda proposal: proposal["score"])]}


def build(bug: bool):
    def booker(state: Trip):
        # The mistake goes unnoticed for as long as the last specialist to answer is also the best.
        choice = state["proposals" if bug else "board"][-1]
        booking = book.invoke({"leg": choice["leg"], "ticket": choice["text"]})
        return {"bookings": [booking], "legs": state["legs"][1:]}

    def next_leg(state: Trip):
        return list(SCRIPT) if state["legs"] else END

    builder = StateGraph(Trip)
    for name in SCRIPT:
        builder.add_node(name, specialist(name))
    builder.add_sequence([coordinator, booker])
    builder.add_edge(list(SCRIPT), "coordinator")
    for source in (START, "booker"):
        builder.add_conditional_edges(source, next_leg, [*SCRIPT, END])
    return builder.compile(name="trip-planner")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--bug", action="store_true", help="let a losing proposal reach the booking tool")
    parser.add_argument("-o", "--output", type=Path, default="run.parquet", help="the trace; it is replaced")
    options = parser.parse_args()
    if options.output.suffix != ".parquet":
        parser.error("the output's name must end in .parquet")
    options.output.unlink(missing_ok=True)

    board = Declaration(
        "board", candidates="proposals", selector="coordinator", k=1, capacity=3, policy="top_k"
    )
    graph = trace(build(options.bug), options.output, board, functions={"booker": "tool_choice"})

    for booking in graph.invoke({"legs": LEGS})["bookings"]:
        print("booked", booking)
    print("trace:", options.output)


if __name__ == "__main__":
    main()
