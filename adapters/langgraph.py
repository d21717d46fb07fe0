"""Trace a LangGraph agent: `graph = trace(graph, "run.parquet")`."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar, cast

from langgraph.pregel import Pregel

from gwtrace import Recorder, TraceError

from ._declaration import Declaration
from ._langgraph_store import WatchedStore
from ._langgraph_tracer import Tracer
from ._langgraph_watch import Graph, state_keys, subgraphs, watched
from ._session import recorder_for

if TYPE_CHECKING:
    from gwtrace.probing import Agent

__all__ = ["Declaration", "subject", "trace"]

G = TypeVar("G", bound=Graph)


def trace(
    graph: G,
    to: Recorder | str | os.PathLike[str],
    *workspaces: Declaration,
    name: str | None = None,
    functions: Mapping[str, str] | None = None,
    system_version: str | None = None,
    task: str | None = None,
    condition: str | None = None,
) -> G:
    """A copy of a compiled graph that records each of its runs to a path or a recorder.

    `name` is the system's, by default the graph's. `functions` says what each node reads state for, such
    as `plan` or `tool_choice`. The rest go in each `run_start`.
    """
    _check_all(graph, workspaces)
    fields = {"system_version": system_version, "task": task, "condition": condition}
    tracer = Tracer(recorder_for(to), name or graph.get_name(), list(workspaces), functions or {}, fields)
    return cast(G, _attached(graph, tracer))


def subject(
    graph: Graph,
    workspace: Declaration,
    *,
    inputs: Callable[[str | None, list[str]], Mapping[str, Any]],
    replies: Mapping[str, str],
    functions: Mapping[str, str],
    carry: Sequence[str] = (),
    k_key: str | None = None,
    name: str | None = None,
    system_version: str | None = None,
) -> "Agent":
    """An untraced, compiled graph as an agent for `gwtrace probe`. Each step of a task is one invocation.

    `inputs` makes a step's input from the goal and the step's texts. W and the keys in `carry` go on from
    one step to the next. `replies` names the key that holds each function's answer, and `k_key` one from
    which the selector takes its `k`.
    """
    from ._langgraph_probe import Subject

    _check_all(graph, [workspace])
    if workspace.selector not in graph.nodes:
        raise TraceError("a probe must know which node selects", "name a top-level node as the `selector`")
    if missing := {*workspace.keys, *replies.values(), *carry, k_key or workspace.key} - set(
        state_keys(graph)
    ):
        raise TraceError(
            f"the state has no key {min(missing)}", f"its keys are {', '.join(state_keys(graph))}"
        )
    system = name or graph.get_name()

    def traced(recorder: Recorder, declared: Declaration) -> tuple[Graph, Tracer]:
        tracer = Tracer(recorder, system, [declared], functions, {})
        # A thread's history would bring one task into the next.
        return _attached(graph.copy({"checkpointer": None}), tracer), tracer

    covers = _covers(graph, True)
    return Subject(
        system, system_version, covers, workspace, functions, inputs, replies, carry, k_key, traced
    )


def _attached(graph: Graph, tracer: Tracer) -> Graph:
    def adopt(part: Graph) -> list[Declaration]:
        """A graph or subgraph already traced to this recorder joins the new run, and is recorded once."""
        handlers = (part.config or {}).get("callbacks")
        if part.config is None or not isinstance(handlers, list):
            return []
        earlier = [each for each in handlers if isinstance(each, Tracer) and each.recorder is tracer.recorder]
        part.config = {**part.config, "callbacks": [each for each in handlers if each not in earlier]}
        adopted = [declared for each in earlier for declared in each.declared]
        tracer.declared += adopted
        return adopted

    traced = watched(graph, list(tracer.declared), adopt, tracer.channel_opened)
    traced.config = traced.with_config(callbacks=[tracer]).config
    tracer.covers += _covers(graph, bool(tracer.declared))
    if graph.store is not None:
        traced.store = WatchedStore(graph.store, tracer.store_used)
    return traced


def _covers(graph: Graph, declared: bool) -> list[str]:
    covers = ["run_start", "input", "action", "tool_call", "model_call", "run_end"]
    if state_keys(graph):
        covers += ["workspace", "candidate", "update", "read"]
    if declared:
        covers.append("selection")
    if graph.store is not None:
        covers += ["memory_read", "memory_write"]
    return covers


def _check_all(graph: Graph, workspaces: Sequence[Declaration]) -> None:
    if not isinstance(graph, Pregel):
        raise TraceError(f"cannot trace a {type(graph).__name__}", "pass the result of `builder.compile()`")
    for declared in workspaces:
        _check(graph, declared)


def _check(graph: Graph, declared: Declaration) -> None:
    if not isinstance(declared, Declaration):
        raise TraceError(f"a {type(declared).__name__} declares no workspace", "pass a `Declaration`")
    parts = dict(_parts(graph, ""))
    if not any(declared.keys <= set(state_keys(part)) for part in parts.values()):
        raise TraceError(
            f"no state has all of the keys {', '.join(sorted(declared.keys))}",
            f"the graph's keys are {', '.join(state_keys(graph)) or 'not declared'}",
        )
    nodes = {name for path, part in parts.items() for node in part.nodes for name in (node, path + node)}
    if declared.selector is not None and declared.selector not in nodes:
        raise TraceError(
            f"the selector {declared.selector!r} is no node", f"use one of {', '.join(sorted(nodes))}"
        )


def _parts(graph: Graph, path: str) -> Iterator[tuple[str, Graph]]:
    yield path, graph
    for name, subgraph in subgraphs(graph).items():
        yield from _parts(subgraph, f"{path}{name}/")
