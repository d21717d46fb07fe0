"""One traced run, whatever the framework: its workspaces, its calls, and the guard around the adapter."""

import os
import threading
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from itertools import count
from time import perf_counter_ns
from typing import Any

from gwtrace import Call, Recorder, Run, record
from gwtrace.storage.urls import is_url

from ._gate import Gate
from ._matching import Contents
from ._pool import Offer, Pool

LOST = "lost-by-adapter"
"""A source that `run_end` lists and that has no events, so that the run is seen to be incomplete."""


def recorder_for(target: Recorder | str | os.PathLike[str]) -> Recorder:
    """Everything traced to one path shares a recorder, which publishes when Python exits."""
    if isinstance(target, Recorder):
        return target
    return _recorder_at(os.fspath(target) if is_url(target) else os.path.abspath(os.path.expanduser(target)))


@cache
def _recorder_at(path: str) -> Recorder:
    return record(path)


@dataclass
class Caller:
    """A module, and the declared workspaces whose content its calls are searched for."""

    module: str
    pools: dict[Gate, Pool]


@dataclass
class OpenCall:
    """A call, with the losers in its input that its own module had proposed."""

    call: Call
    module: str
    inputs: list[str]
    own_losers: list[tuple[Gate, Offer]]
    started: int = field(default_factory=perf_counter_ns)
    ending: dict[str, Any] = field(default_factory=dict)


class _Guard:
    """A lock that keeps an adapter's errors from the agent. Each hook enters it, so it is no generator."""

    def __init__(self, recorder: Recorder) -> None:
        self.caught = False
        self._recorder = recorder
        self._lock = threading.RLock()

    def __enter__(self) -> None:
        self._lock.acquire()

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> bool:
        try:
            if not isinstance(error, Exception):
                return False
            self.caught = True
            self._recorder.warn_once("an adapter failed; its run will show as incomplete", error)
            return True
        finally:
            self._lock.release()


class Session:
    def __init__(self, run: Run) -> None:
        self.run = run
        self.ids: Iterator[str] = map("i{}".format, count(1))
        self.pools: dict[Gate, Pool] = {}
        """Each declared workspace, with its proposals as last seen."""
        self.task: Any = None
        self.ended = False
        self._guard = _Guard(run.recorder)
        self._names: Counter[str] = Counter()
        self._waiting: list[OpenCall] = []
        self._plain: dict[str, str] = {}
        self._given: set[str] | None = None

    def guard(self) -> _Guard:
        """Everything an adapter does in a run goes in here, one thread at a time."""
        return self._guard

    def unique(self, name: str) -> str:
        self._names[name] += 1
        return name if self._names[name] == 1 else f"{name}#{self._names[name]}"

    def links(self, value: Any, caller: Caller, acts: bool) -> tuple[list[str], list[tuple[Gate, Offer]]]:
        """The items whose content is in `value`, and apart from them the losers that the caller proposed.

        A proposer and the selector may think about a loser. Nobody may act on one.
        """
        inputs: list[str] = []
        own: list[tuple[Gate, Offer]] = []
        module = caller.module
        if not caller.pools:
            return inputs, own
        contents = value if isinstance(value, Contents) else Contents(value, self._plain)
        if self._given is None:
            self._given = Contents(self.task).texts
        for gate, pool in caller.pools.items():
            if acts:
                gate.close_if_cleared(pool)
            admitted, losers = gate.found_in(pool, contents, self._given, prose=not acts)
            inputs += admitted
            for offer in losers:
                if offer.origin == module:
                    own += [(gate, offer)] if acts else []
                elif acts or gate.selector not in (module, module.rpartition("/")[2]):
                    inputs.append(gate.loser_id(offer))
        return list(dict.fromkeys(inputs)), own

    def tool(self, name: str, arguments: Any, caller: Caller) -> OpenCall:
        links = self.links(arguments, caller, acts=True)
        return OpenCall(self.run.tool(name, by=caller.module, arguments=arguments), caller.module, *links)

    def model(self, name: str, prompt: Any, summary: Any, caller: Caller) -> OpenCall:
        """`summary` stands for the prompt in its digest."""
        links = self.links(prompt, caller, acts=False)
        return OpenCall(self.run.model(name, by=caller.module, prompt=summary), caller.module, *links)

    def end_call(self, opened: OpenCall, status: str | None, **fields: Any) -> None:
        opened.ending = {"status": status, "duration_ns": perf_counter_ns() - opened.started, **fields}
        if opened.own_losers:
            self._waiting.append(opened)
        else:
            opened.call.end(inputs=opened.inputs or None, **opened.ending)

    def release_calls(self, module: str, written: Any = None) -> None:
        """A module has finished. If it proposed a loser again, its calls were research and not use."""
        for opened in [each for each in self._waiting if each.module == module]:
            self._waiting.remove(opened)
            for gate, offer in opened.own_losers:
                pool = self.pools[gate]
                values = [value for key, value in written or () if key in pool.standing]
                again = (pool.offer(entry, module) for value in values for entry in pool.split(value))
                if all(each.says != offer.says for each in again):
                    opened.inputs.append(gate.loser_id(offer))
            opened.call.end(inputs=opened.inputs or None, **opened.ending)

    def end(self, status: str | None, name: str | None, error: BaseException | None = None) -> None:
        with self.guard():
            while self._waiting:
                self.release_calls(self._waiting[0].module)
            for gate, pool in self.pools.items():
                gate.finish(pool, complete=status == "ok")
        self.ended = True
        self.run.end(status, name, error=error, sources=[LOST] if self._guard.caught else None)
