"""The OpenAI Agents programs of `benchmarks.adapters`. No model is called, and nothing is exported."""

import asyncio
from collections.abc import Callable
from typing import Any

import agents
from agents.testing import assistant_message, function_call
from gwtrace.adapters.openai_agents import Declaration, trace
from openinference.instrumentation.openai_agents import OpenAIAgentsInstrumentor

BOARD = Declaration("board", candidates="proposals", k=1, policy="top_k")


class Scripted(agents.Model):
    """Unlike the SDK's `ScriptedModel`, it keeps no copy of each request, which would swamp the times."""

    model = "scripted"

    def __init__(self, calls: list[tuple[str, dict[str, Any]]]) -> None:
        self.calls = calls

    async def get_response(self, system_instructions: Any, input: Any, *_: Any, **__: Any) -> Any:
        turn = len(input) // 2
        if turn < len(self.calls):
            output = function_call(*self.calls[turn], call_id=f"call{turn}")
        else:
            output = assistant_message("Done.")
        # As the SDK's own models do. With tracing off they leave the content out.
        with agents.generation_span(model=self.model) as span:
            if span.trace_id != "no-op":
                span.span_data.input, span.span_data.output = input, [output.model_dump()]
        return agents.ModelResponse([output], agents.Usage(), None)

    def stream_response(self, *_: Any, **__: Any) -> Any:
        raise NotImplementedError


@agents.function_tool
async def search(query: str) -> str:
    return f"Results for {query}. " * 20


@agents.function_tool
async def propose(ctx: agents.RunContextWrapper[Any], text: str, score: float) -> str:
    ctx.context["proposals"].append({"text": text, "score": score})
    return "noted"


@agents.function_tool
async def select(ctx: agents.RunContextWrapper[Any]) -> str:
    ctx.context["board"] = max(ctx.context["proposals"], key=lambda each: each["score"])
    ctx.context["proposals"] = []
    return "selected"


def tool_loop(turns: int) -> list[tuple[str, dict[str, Any]]]:
    return [("search", {"query": f"topic {n}"}) for n in range(turns)]


def contest(rounds: int) -> list[tuple[str, dict[str, Any]]]:
    calls: list[tuple[str, dict[str, Any]]] = []
    for n in range(rounds):
        calls += [("propose", {"text": f"plan {rank} of round {n}", "score": rank}) for rank in range(4)]
        calls += [("select", {}), ("search", {"query": f"plan 3 of round {n}"})]
    return calls


def runner(calls: Any, recorder: Any = None, *declared: Declaration) -> Callable[[], object]:
    agent = agents.Agent("planner", model=Scripted(calls), tools=[search, propose, select])
    agent = agent if recorder is None else trace(agent, recorder, *declared)
    return lambda: asyncio.run(agents.Runner.run(agent, "Begin.", context={"proposals": []}, max_turns=None))


class Peer:
    """OpenInference needs the SDK's own tracing, which gwtrace does not. It is off for the other two."""

    def __init__(self) -> None:
        agents.set_trace_processors([])
        agents.set_tracing_disabled(True)

    def instrument(self, tracer_provider: Any) -> None:
        OpenAIAgentsInstrumentor().instrument(tracer_provider=tracer_provider)
        agents.set_tracing_disabled(False)

    def uninstrument(self) -> None:
        OpenAIAgentsInstrumentor().uninstrument()
        agents.set_trace_processors([])
        agents.set_tracing_disabled(True)


PROGRAMS = [
    ("tool loop, 5 turns", tool_loop(5), 50, []),
    ("tool loop, 100 turns", tool_loop(100), 4, []),
    ("contest, 2 rounds", contest(2), 50, [BOARD]),
    ("contest, 20 rounds", contest(20), 4, [BOARD]),
]
