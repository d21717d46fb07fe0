"""Trace your own tool loop on `openai`, `anthropic` or `google-genai`: `with trace("run.parquet"): ...`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, wraps
from typing import Any, TypeVar, Unpack, cast

from gwtrace.instrumenting.imports import after_import

from . import _sdk_hooks as hooks
from ._declaration import Declaration
from ._episode import ending_of
from ._patching import Invocation, Place, Watch, at, during, here, started, watching
from ._sdk_loop import AGENT, NAME, Loop
from ._tracer import CALLS, MEMORY, Options, Target, tracer_of

__all__ = ["Declaration", "acting", "tool", "trace"]

F = TypeVar("F", bound=Callable[..., Any])


@contextmanager
def trace(
    to: Target, *workspaces: Declaration, input: Any = None, memory: bool = False, **options: Unpack[Options]
) -> Iterator[None]:
    """Record the model and tool calls made inside the block as one run.

    `input` is the task, and workspaces are keys of `state`. Set `memory` if Claude's memory tool is the
    agent's whole memory, so that a run which never uses it says so.
    """
    _install()
    tracer = tracer_of(to, workspaces, **options)

    def start(_: Invocation) -> Watch:
        episode = tracer.start(NAME, AGENT, [*CALLS, *(MEMORY if memory else ())], input)
        loop = episode.notes["loop"] = Loop(episode)
        with episode.guard():
            episode.watch_state(lambda: None)
        return Watch(
            Place(episode, AGENT), lambda _, error: loop.finish(ending_of(error) if error else loop.ending)
        )

    with during(started(start, Invocation(None, (), {}))):
        yield


@contextmanager
def acting(module: str) -> Iterator[None]:
    """Inside a traced run: calls and changes to state in this block are `module`'s, and not `agent`'s."""
    if (place := here()) is None:
        yield
        return
    episode = place.episode
    with episode.guard():
        episode.look(place.module)
        episode.read(module)
        episode.busy(module, +1)
    try:
        with at(Place(episode, module)):
            yield
    finally:
        with episode.guard():
            if not episode.ended:
                episode.leave(module)
                episode.busy(module, -1)


def tool(function: F, name: str | None = None) -> F:
    """Observe a tool's calls in a traced loop. Otherwise they are inferred from what the model is sent."""
    label = name or function.__name__

    def start(call: Invocation) -> Watch | None:
        if (place := here()) is None or (loop := place.episode.notes.get("loop")) is None:
            return None
        given = [] if call.target is None and not call.args else [call.target, *call.args]
        arguments = [*given, call.kwargs] if given else call.kwargs
        loop.claim(label)
        opened = place.episode.start_tool(label, arguments, place.module, reads=False)

        def done(result: Any, error: BaseException | None) -> None:
            place.episode.end_tool(opened, result, error=error)
            if error is None:
                loop.remember(label, given[0] if given else call.kwargs, result, place.module, None)

        return Watch(place, done)

    return cast(F, wraps(function)(watching(function, start)))


@cache
def _install() -> None:
    after_import("openai", hooks.install_openai)
    after_import("anthropic", hooks.install_anthropic)
    after_import("google.genai", hooks.install_google_genai)
