"""Which agents are traced, where to, and with what declared."""

import os
import weakref
from collections import OrderedDict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any, TypedDict, TypeVar, Unpack

from gwtrace import Recorder, TraceError
from gwtrace.instrumenting import state as instrumented

from ._declaration import Declaration
from ._episode import Ending, Episode
from ._gate import Paused
from ._patching import here
from ._session import recorder_for

T = TypeVar("T")
Target = Recorder | str | os.PathLike[str]

CALLS = ("action", "tool_call", "model_call")
STATE = ("workspace", "candidate", "update", "read")
MEMORY = ("memory_read", "memory_write")

_KEPT = 10_000


class Options(TypedDict, total=False):
    """The keywords of every adapter's `trace`."""

    name: str
    """The system's. By default the agent's."""
    state: Any
    """Shared state other than the framework's: a mapping, an object, or a function that returns one."""
    goal: str | Callable[[Any], str]
    """A label for the goal, or a function that makes one from the task."""
    functions: Mapping[str, str]
    """What each module reads state for, such as `plan` or `tool_choice`."""
    system_version: str
    task: str
    condition: str


@dataclass(eq=False)
class Tracer:
    recorder: Recorder
    declared: Sequence[Declaration] = ()
    name: str | None = None
    state: Any = None
    goal: str | Callable[[Any], str] | None = None
    functions: Mapping[str, str] = field(default_factory=dict)
    system_version: str | None = None
    task: str | None = None
    condition: str | None = None
    _paused: OrderedDict[object, tuple[str, dict[str, Paused]]] = field(default_factory=OrderedDict)

    def start(
        self,
        framework: str,
        name: str,
        covers: Collection[str],
        task: Any,
        thread: Any = None,
        resumes: bool = False,
        resume_key: object = None,
        **fields: Any,
    ) -> Episode:
        """A `thread` is stored as a digest, since it is often a user's name and the key to a memory."""
        resume_key = resume_key or thread
        kinds = ["run_start", "goal", "input", *covers, "run_end"]
        if self.declared or self.state is not None:
            kinds += [*STATE, "selection"] if self.declared else STATE
        outer = here()
        before = self._paused.get(resume_key) if resumes else None
        run = self.recorder.run(
            self.name or name,
            covers=list(dict.fromkeys(kinds)),
            thread=None if thread is None else self.recorder.digest(str(thread)),
            parent_run=before[0] if before else outer and outer.episode.run.id,
            system_version=self.system_version,
            task=self.task,
            condition=self.condition,
            **fields,
        )
        instrumented.note("recorded", str(self.recorder.path))
        episode = Episode(run, self, framework)
        episode.resume_key = resume_key
        with episode.guard():
            episode.begin(task, resumes)
        return episode

    def carry(self, key: object, run_id: str, gates: dict[str, Paused]) -> None:
        """Keep what a paused run knew for the one that resumes it."""
        if key is not None:
            self._paused[key] = run_id, gates
            if len(self._paused) > _KEPT:
                self._paused.popitem(last=False)

    def is_paused(self, key: object) -> bool:
        return key in self._paused

    def carried(self, key: object) -> dict[str, Paused]:
        return self._paused.pop(key, ("", {}))[1]


def tracer_of(to: Target, declared: Sequence[Declaration], **options: Unpack[Options]) -> Tracer:
    for each in declared:
        if not isinstance(each, Declaration):
            raise TraceError(f"a {type(each).__name__} declares no workspace", "pass a `Declaration`")
    if unknown := options.keys() - Options.__annotations__.keys():
        raise TraceError(f"unknown option {min(unknown)!r}", f"use {', '.join(Options.__annotations__)}")
    return Tracer(recorder_for(to), declared, **options)


_marked: dict[int, Tracer] = {}
_defaults: dict[Recorder, Tracer] = {}


def mark(agent: T, kinds: tuple[type, ...], tracer: Tracer) -> T:
    """From now on, `agent`'s runs are recorded. Nothing is stored on it, so it still copies and pickles."""
    if not isinstance(agent, kinds):
        wanted = " or ".join(kind.__name__ for kind in kinds)
        raise TraceError(f"cannot trace a {type(agent).__name__}", f"pass the framework's {wanted}")
    _marked[id(agent)] = tracer
    weakref.finalize(agent, _marked.pop, id(agent), None).atexit = False
    return agent


def inherit(original: object, copy: object) -> None:
    if (tracer := _marked.get(id(original))) is not None:
        mark(copy, (object,), tracer)


def default_tracer() -> Tracer | None:
    """That of `gwtrace.instrument`, if it is on."""
    if (target := instrumented.target) is None:
        return None
    recorder = recorder_for(target)
    return _defaults.setdefault(recorder, Tracer(recorder))


def is_traced(framework: str, agent: Any) -> bool:
    place = here()
    nested = place is not None and place.episode.framework == framework
    return nested or id(agent) in _marked or instrumented.target is not None


def enter(
    framework: str, agent: Any, start: Callable[[Tracer], Episode]
) -> tuple[Episode, Callable[[Ending], None]] | None:
    """The run that `agent` is about to work in, if any, and what to call when it has finished.

    An agent that another one calls joins its run, unless it is traced in its own right.
    """
    tracer, place = _marked.get(id(agent)), here()
    if place is not None and place.episode.framework == framework and tracer in (None, place.episode.tracer):
        return place.episode, place.episode.join(place.module)
    if (tracer := tracer or default_tracer()) is None:
        return None
    episode = start(tracer)
    return episode, episode.finish


def framework(module: str, extra: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        raise TraceError(f"cannot import {module}", f"install gwtrace's `{extra}` extra") from error
