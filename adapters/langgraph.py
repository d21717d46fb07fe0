"""Trace a LangGraph agent: `graph = trace(graph, "run.parquet")`."""

import os
from collections.abc import Iterator, Mapping
from typing import TypeVar, cast

from langgraph.pregel import Pregel

from gwtrace import Recorder, TraceError

from ._declaration import Declaration
from ._langgraph_store import WatchedStore
from ._langgraph_tracer import Tracer
from ._langgraph_watch import Graph, state_keys, subgraphs, watched
from ._session import recorder_for

__all__ = ["Declaration", "trace"]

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
    if not isinstance(graph, Pregel):
        raise TraceError(f"cannot trace a {type(graph).__name__}", "pass the result of `builder.compile()`")
    for declared in workspaces:
        _check(graph, declared)
    fields = {"system_version": system_version, "task": task, "condition": condition}
    tracer = Tracer(recorder_for(to), name or graph.get_name(), list(workspaces), functions or {}, fields)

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

    traced = watched(graph, list(workspaces), adopt, tracer.channel_opened)
    traced.config = traced.with_config(callbacks=[tracer]).config
    tracer.covers += ["run_start", "input", "action", "tool_call", "model_call", "run_end"]
    if state_keys(graph):
        tracer.covers += ["workspace", "candidate", "update", "read"]
    if tracer.declared:
        tracer.covers.append("selection")
    if graph.store is not None:
        traced.store = WatchedStore(graph.store, tracer.store_used)
        tracer.covers += ["memory_read", "memory_write"]
    return cast(G, traced)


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
