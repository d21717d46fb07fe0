"""One run of an agent framework: its calls, choices, memory and end."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace
from inspect import isroutine
from typing import TYPE_CHECKING, Any

import orjson

from gwtrace import Run
from gwtrace.recording.call import status_of

from ._board import Board, is_open_to_view
from ._gate import Gate
from ._patching import Invocation, Place, Watch, here, watch
from ._pool import Offer
from ._prompts import Prompt
from ._session import Caller, OpenCall, Session
from ._state import UNKNOWN

if TYPE_CHECKING:
    from ._tracer import Tracer

Ending = tuple[str | None, str | None, BaseException | None]
"""A run's status, its termination criterion and its error. The error implies what is None."""

COMPLETED: Ending = ("ok", None, None)
_CUT: dict[str, Any] = {"status": "cancelled"}
PAUSED_CALL: dict[str, Any] = {"status": "cancelled", "attributes": {"paused": True}}


def ending_of(error: BaseException | None) -> Ending:
    return ("cancelled", "stream_closed", None) if isinstance(error, GeneratorExit) else (None, None, error)


def parsed(arguments: Any) -> Any:
    """Models give arguments as JSON text, in which content is escaped."""
    if isinstance(arguments, str):
        try:
            return orjson.loads(arguments)
        except ValueError:
            pass
    return arguments


class Episode(Session):
    """Call its methods inside `guard`."""

    def __init__(self, run: Run, tracer: "Tracer", framework: str) -> None:
        super().__init__(run)
        self.tracer = tracer
        self.framework = framework
        self.board: Board | None = None
        self.calls: dict[int, tuple[str, OpenCall]] = {}
        """The open calls, with their kinds."""
        self.notes: dict[Any, Any] = {}
        """What an adapter keeps between its hooks."""
        self.resume_key: object = None
        self._holds = 1
        self._ending: Ending | None = None
        self._has_goal = False
        self._prompts: dict[str, Prompt] = {}

    def begin(self, task: Any, resumes: bool) -> None:
        self.task = task
        if (goal := self.tracer.goal) is not None:
            self._has_goal = True
            self.run.goal(goal(task) if callable(goal) else goal)
        if task is not None:
            self.run.input(task, name="evidence" if resumes else "task")

    def watch_state(self, state: Callable[[], Any], resumes: bool = False) -> None:
        """Start watching the framework's shared state, or the user's. Only the first call counts."""
        if (own := self.tracer.state) is not None:
            state = own if isroutine(own) else lambda: own
        if self.board is None and (self.tracer.declared or is_open_to_view(state())):
            self.board = Board(self, self.tracer.declared, state)
            self.board.begin(resumes, self.tracer.carried(self.resume_key) if resumes else {})

    def instructed(self, module: str, instructions: Any) -> None:
        """Where the user names no goal, the first agent's instructions are the nearest thing to one."""
        if instructions and not self._has_goal:
            self._has_goal = True
            self.run.goal("instructions", instructions, module=module, basis="inferred")

    def look(self, module: str, ran: bool = False, sure: bool = False) -> bool:
        """As `Board.look`. A module that proposes its loser again has researched it, and not used it."""
        if self.board is None or not self.board.look(module, ran, sure):
            return False
        for opened in self._waiting:
            self._spare(opened, self._is_open)
        return True

    def _is_open(self, gate: Gate, offer: Offer) -> bool:
        return any(each.says == offer.says for each in self.pools[gate].open)

    def _spare(self, opened: OpenCall, spared: Callable[[Gate, Offer], bool]) -> None:
        opened.own_losers = [pair for pair in opened.own_losers if not spared(*pair)]

    def release_calls(self, module: str, written: Any = None) -> None:
        for opened in [each for each in self._waiting if each.module == module]:
            self._waiting.remove(opened)
            inputs = opened.inputs + [offer.item for _, offer in opened.own_losers]
            opened.call.end(inputs=inputs or None, **opened.ending)

    def read(self, module: str, keys: Collection[str] | None = None) -> None:
        if self.board is not None:
            self.board.read(module, self.tracer.functions.get(module, UNKNOWN), keys)

    def busy(self, module: str, change: int) -> None:
        if self.board is not None:
            self.board.busy[module] += change

    def leave(self, module: str, ran: bool = False) -> None:
        """`module`'s turn is over."""
        self.look(module, ran)
        self.release_calls(module)

    def start_model(self, name: str, prompt: list[Any], module: str) -> OpenCall:
        self.look(module)
        seen = self._prompts[module] = (self._prompts.get(module) or Prompt()).extended(prompt, self)
        summary = prompt if self.run.recorder.keeps_content else seen.digest
        opened = self.model(name, seen.contents, summary, Caller(module, self.pools))
        self.calls[id(opened)] = "model", opened
        return opened

    def end_model(
        self, opened: OpenCall, reply: Any, chosen: Iterable[str], options: list[str], **fields: Any
    ) -> None:
        if id(opened) in self.calls:
            item = opened.call.result(reply)
            self.close(opened, "ok")
            for name in chosen:
                self.choose(name, opened.module, options, inputs=[item], **fields)

    def choose(self, name: Any, module: str, options: list[str], **fields: Any) -> None:
        """A name that was not on offer is the model's own text, and is not recorded."""
        if name in options:
            self.run.action(name, by=module, options=options, **fields)

    def start_tool(
        self, name: str, arguments: Any, module: str, reads: bool = True, runs: bool = True
    ) -> OpenCall:
        """`reads` if the tool is handed the state. Without `runs`, it has only been asked for."""
        self.look(module)
        if reads:
            self.read(module)
        opened = self.tool(name, parsed(arguments), Caller(module, self.pools))
        # As they are now: the call is recorded when its module's turn is over, perhaps cycles later.
        opened.own_losers = [
            (gate, replace(each, item=gate.loser_id(each))) for gate, each in opened.own_losers
        ]
        self.calls[id(opened)] = "tool" if runs else "asked", opened
        self.busy(module, int(runs))
        return opened

    def end_tool(
        self, opened: OpenCall, result: Any, status: str | None = None, sure: bool = False, **fields: Any
    ) -> None:
        """A call that makes a selection, or proposes a loser again, names the loser and does not use it."""
        if id(opened) not in self.calls:
            return
        decisions = {gate: gate.decisions for gate in self.pools}
        losers = [
            (gate, replace(offer))
            for gate, pool in self.pools.items()
            for offer in (*gate.losers, *pool.offers())
            if offer.lost_in is not None and offer.item in opened.inputs
        ]

        # The selector may be a tool, and not the agent that calls it.
        name = opened.call._event["name"]
        selects = any(gate.declared.selector == name for gate in self.pools)
        actor = name if selects else opened.module

        def spared(gate: Gate, offer: Offer) -> bool:
            decided = gate.decisions > decisions[gate] and gate.selector in (actor, None)
            return decided or self._is_open(gate, offer)

        if self.look(actor, sure=sure or selects):
            items = {offer.item for gate, offer in losers if spared(gate, offer)}
            opened.inputs = [item for item in opened.inputs if item not in items]
            self._spare(opened, spared)
        if result is not None:
            opened.call.result(result)
        self.close(opened, status, **fields)

    def close(self, opened: OpenCall, status: str | None = None, **fields: Any) -> None:
        if self._forget(opened):
            self.end_call(opened, status, **fields)

    def discard(self, opened: OpenCall) -> None:
        """A tool call that was announced did not take place."""
        if self._forget(opened):
            self.run._calls.pop(opened.call, None)

    def _forget(self, opened: OpenCall) -> bool:
        kind, _ = self.calls.pop(id(opened), (None, None))
        if kind == "tool":
            self.busy(opened.module, -1)
        return kind is not None

    def memory(self, store: str, op: str, key: Any, value: Any, module: str, **fields: Any) -> None:
        """`op` is `read`, with what was found, or that of a write."""
        if op == "read":
            self.run.memory_read(store, by=module, key=key, found=value or (), **fields)
        else:
            inputs = self.links(value, Caller(module, self.pools), acts=False)[0] or None
            self.run.memory_write(store, value, by=module, op=op, key=key, inputs=inputs, **fields)

    def join(self, caller: str) -> Callable[[Ending], None]:
        """A nested agent joins the run, until it calls what this returns.

        Its caller writes nothing meanwhile. A run that succeeds waits for it, if it is in the background.
        """
        self.look(caller)
        waits = int(self.board is not None and self.board.busy[caller] > 0)
        self.busy(caller, -waits)
        self._holds += 1

        def leave(_: Ending) -> None:
            self.busy(caller, waits)
            self._release()

        return leave

    def _release(self) -> None:
        self._holds -= 1
        if self._ending is not None and not self._holds:
            self._end(*self._ending)

    def finish(self, ending: Ending) -> None:
        status, _, error = self._ending = ending
        if (status or status_of(error)) == "ok":
            self._release()
        else:
            self._end(*ending)

    def _end(self, status: str | None, name: str | None, error: BaseException | None) -> None:
        if self.ended:
            return
        status = status or status_of(error)
        with self.guard():
            for kind, opened in list(self.calls.values()):
                self.close(opened, **PAUSED_CALL if (kind, status) == ("tool", "paused") else _CUT)
            paused = self.board.close() if self.board is not None else {}
            if status == "paused":
                self.tracer.carry(self.resume_key, self.run.id, paused)
        self.end(status, name, error)


Operation = tuple[str, Callable[[Invocation, Any], tuple[Any, Any]]]
"""A memory method's `op`, and its key and value as a function of a call and its result."""


def watch_memory(store: Any, operations: Mapping[str, Operation]) -> None:
    """Record the successful calls of a store's methods. One that calls another counts once."""

    def starter(op: str, about: Callable[[Invocation, Any], tuple[Any, Any]]) -> Any:
        def start(call: Invocation) -> Watch | None:
            if (place := here()) is None or place.inside == "memory":
                return None

            def done(result: Any, error: BaseException | None) -> None:
                if error is None and not place.episode.ended:
                    key, value = about(call, result)
                    place.episode.memory(type(call.target).__name__, op, key, value, place.module)

            return Watch(Place(place.episode, place.module, "memory"), done)

        return start

    for method, operation in operations.items():
        if hasattr(type(store), method):
            watch(type(store), method, starter(*operation))
