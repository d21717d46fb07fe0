"""LangGraph under `gwtrace.instrument`: a graph that nobody traces is run by a traced copy."""

import logging
from collections import OrderedDict
from functools import cache
from operator import is_
from typing import Any

from langchain_core.runnables.config import var_child_runnable_config
from langgraph.pregel import Pregel

from gwtrace.instrumenting import state as instrumented

from ._langgraph_tracer import Tracer
from ._patching import replace
from ._session import Caller, Session, recorder_for
from .langgraph import trace

_KEPT = 64
_copies: OrderedDict[int, tuple[list[Any], Any]] = OrderedDict()


@cache
def install() -> None:
    def on_a_copy(original: Any) -> Any:
        def stream(graph: Any, input: Any, config: Any = None, *args: Any, **kwargs: Any) -> Any:
            try:
                graph = _traced(graph, config)
            except Exception as error:
                logging.getLogger("gwtrace").warning(
                    "gwtrace: cannot trace a graph (%s)", type(error).__name__
                )
            return original(graph, input, config, *args, **kwargs)

        return stream

    replace(Pregel, "stream", on_a_copy)
    replace(Pregel, "astream", on_a_copy)


def _tracers(*configs: Any) -> list[Tracer]:
    callbacks = [config.get("callbacks") or () for config in configs if config]
    return [
        each for some in callbacks for each in getattr(some, "handlers", some) if isinstance(each, Tracer)
    ]


def _traced(graph: Any, config: Any) -> Any:
    """The copy is kept while the graph is unchanged, since it remembers paused threads."""
    if instrumented.target is None:
        return graph
    if tracers := _tracers(graph.config, config, var_child_runnable_config.get()):
        instrumented.note("recorded", str(tracers[0].recorder.path))
        return graph
    recorder = recorder_for(instrumented.target)
    instrumented.note("recorded", str(recorder.path))
    parts = [graph, recorder, *(value for key, value in vars(graph).items() if not key.startswith("_"))]
    known, copy = _copies.pop(id(graph), ([], None))
    if len(known) != len(parts) or not all(map(is_, known, parts)):
        copy = trace(graph, recorder)
    _copies[id(graph)] = parts, copy
    if len(_copies) > _KEPT:
        _copies.popitem(last=False)
    return copy


def current_node() -> tuple[Session, Caller] | None:
    """The run and the node that the calling code belongs to."""
    config = var_child_runnable_config.get() or {}
    for tracer in _tracers(config):
        frame = tracer._frames.get(getattr(config.get("callbacks"), "parent_run_id", None))
        if frame is not None and not frame.trip.ended:
            return frame.trip, frame.caller
    return None
