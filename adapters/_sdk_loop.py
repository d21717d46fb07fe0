"""A program's own tool loop, put together from its requests to a model and the replies."""

import atexit
import os
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from importlib import import_module

from gwtrace import Call
from gwtrace.instrumenting.layers import is_spans_work

from ._declaration import get
from ._episode import Ending, Episode, ending_of, parsed
from ._patching import Place, here
from ._sdk_wire import Reply, Request, ToolRequest, ToolResult
from ._session import Caller, OpenCall, Session
from ._state import UNKNOWN
from ._tracer import CALLS, MEMORY, default_tracer

NAME = "sdk"
AGENT = "agent"
MOST_WAITING = 1000
"""Loops without a `with trace(...)` whose tools are running. Past it, the oldest is taken to have paused."""

_AWAITING: Ending = ("paused", "tool_results_pending", None)
_MEMORY_OPS = {"view": "read", "create": "create", "delete": "delete"} | dict.fromkeys(
    ("str_replace", "insert", "rename"), "update"
)


@dataclass(eq=False)
class Loop:
    """The tools that the model has asked for, and whose results it has not been sent."""

    episode: Episode
    inferred: bool = False
    opening: str | None = None
    asked: list[tuple[ToolRequest, OpenCall | None]] = field(default_factory=list)
    """With each, its call as far as it can be inferred. None if the program reports it."""
    options: list[str] = field(default_factory=list)
    memory_tool: str | None = None
    last: Ending = ("ok", None, None)
    under_way: int = 0

    @property
    def ending(self) -> Ending:
        if self.under_way:
            return ending_of(GeneratorExit())
        return _AWAITING if any(opened for _, opened in self.asked) else self.last

    def ask(self, tools: list[ToolRequest], module: str) -> None:
        """A call is opened now: by the time its result is sent, the state it acted on may have changed."""
        for tool in tools:
            name = tool.name if tool.name in self.options else UNKNOWN
            opened = self.episode.start_tool(name, tool.arguments, module, reads=False, runs=False)
            self.asked.append((tool, opened))

    def claim(self, name: str) -> None:
        """The program reports a call by itself."""
        for index, (tool, opened) in enumerate(self.asked):
            if opened is not None and tool.name == name:
                self.episode.discard(opened)
                self.asked[index] = tool, None
                return

    def answer(self, results: list[ToolResult]) -> None:
        for result in results:
            if (pair := next((each for each in self.asked if each[0].key == result.key), None)) is None:
                continue
            self.asked.remove(pair)
            tool, opened = pair
            if opened is not None:
                status = "error" if result.failed else "ok"
                self.episode.end_tool(opened, result.content, status, basis="inferred")
                if not result.failed:
                    self.remember(
                        tool.name, parsed(tool.arguments), result.content, opened.module, "inferred"
                    )

    def remember(self, name: str, arguments: object, result: object, module: str, basis: str | None) -> None:
        """Claude's memory tool is a store of files."""
        if name == self.memory_tool and (op := _MEMORY_OPS.get(get(arguments, "command"))) is not None:
            written = (get(arguments, key) for key in ("file_text", "new_str", "insert_text"))
            value = [result] if op == "read" else next(filter(None, written), None)
            key = get(arguments, "path") or get(arguments, "old_path")
            self.episode.memory(name, op, key, value, module, basis=basis)

    def finish(self, ending: Ending) -> None:
        """A tool that was asked for and never answered may not have run."""
        for _, opened in self.asked:
            if opened is not None:
                self.episode.discard(opened)
        self.asked.clear()
        self.episode.finish(ending)


_lock = threading.RLock()
_waiting: dict[Loop, None] = {}
_claimed: set[Call] = set()


def _continued(request: Request, opening: str | None) -> Loop | None:
    """The loop that asked for these results. Ids may repeat, so its first message counts too."""
    keys = {result.key for result in request.results}
    with _lock:
        askers = (
            [each for each in _waiting if any(tool.key in keys for tool, _ in each.asked)] if keys else []
        )
        same = (each for each in askers if each.opening == opening)
        loop = next(same, None) or next((each for each in askers if each.asked[0][0].id), None)
        if loop is not None:
            del _waiting[loop]
    return loop


def _wait(loop: Loop) -> None:
    with _lock:
        _waiting[loop] = None
    _give_up(beyond=MOST_WAITING)


def _give_up(beyond: int = 0) -> None:
    while True:
        with _lock:
            if len(_waiting) <= beyond:
                return
            del _waiting[loop := next(iter(_waiting))]
        with loop.episode.guard():
            loop.finish(_AWAITING)


def _forget() -> None:
    global _lock
    _lock = threading.RLock()
    _waiting.clear()


atexit.register(_give_up)
os.register_at_fork(after_in_child=_forget)


@dataclass
class Exchange:
    """One request under way. `session` is for its guard."""

    session: Session
    request: Request
    ended: Callable[..., object]
    """Takes the reply and the error."""
    reply: Reply = field(default_factory=Reply)
    over: bool = False

    def take(self, chunk: object) -> None:
        with self.session.guard():
            if not self.over:
                self.request.take(self.reply, chunk)
                if self.reply.stop is not None:
                    self.end(None)

    def end(self, error: BaseException | None) -> None:
        with self.session.guard():
            if not self.over:
                self.over = True
                self.ended(self.reply, error)


def exchange(sdk: str, request: Request) -> Exchange | None:
    """Start recording a request: in the framework's run that makes it, or else in its loop's."""
    place = here()
    if place is not None and place.inside == "model":
        return None
    node = _graph_node()
    for session in filter(None, (place.episode if place else None, node[0] if node else None)):
        if (repeat := _repeat(request, session)) is not None:
            return repeat
    if place is not None and place.episode.framework == NAME:
        return _in_loop(request, place.episode.notes["loop"], place)
    if node is not None:
        return _hosted(request, *node)
    if place is not None:
        return _hosted(request, place.episode, Caller(place.module, place.episode.pools))
    if (tracer := default_tracer()) is None or is_spans_work(tracer.recorder.path):
        return None
    opening = tracer.recorder.digest(request.messages[:1])
    if (loop := _continued(request, opening)) is None:
        covers = [*CALLS, *(MEMORY if request.memory_tool else ())]
        task = request.messages[-1] if request.messages else None
        loop = Loop(tracer.start(NAME, sdk, covers, task, basis="inferred"), True, opening)
    return _in_loop(request, loop, Place(loop.episode, AGENT))


def _graph_node() -> tuple[Session, Caller] | None:
    if f"{__package__}._langgraph_tracer" not in sys.modules:
        return None
    node: tuple[Session, Caller] | None = import_module(f"{__package__}._langgraph_auto").current_node()
    return node


def _repeat(request: Request, session: Session) -> Exchange | None:
    """Each model call that a framework has reported stands for one request at a time."""
    with session.guard():
        for call in list(session.run._calls):
            if call._event["kind"] == "model_call" and call not in _claimed:
                _claimed.add(call)
                return Exchange(session, request, lambda *_, call=call: _claimed.discard(call))
    return None


def _hosted(request: Request, session: Session, caller: Caller) -> Exchange | None:
    with session.guard():
        opened = _open(session, request, caller)
        return Exchange(session, request, lambda *end: _close(session, opened, request, *end))
    return None


def _in_loop(request: Request, loop: Loop, place: Place) -> Exchange | None:
    episode = loop.episode
    with episode.guard():
        loop.answer(request.results)
        if request.results and not request.options:
            # A conversation that the server keeps has its tools there.
            request.options, request.memory_tool = loop.options, loop.memory_tool
        loop.options, loop.memory_tool = request.options, request.memory_tool
        episode.instructed(place.module, request.instructions)
        episode.look(place.module)
        opened = _open(episode, request, Caller(place.module, episode.pools))

        def ended(reply: Reply, error: BaseException | None) -> None:
            loop.under_way -= 1
            with episode.guard():
                _close(episode, opened, request, reply, error)
                if error is None and not reply.failed and not episode.ended:
                    loop.options = request.options
                    loop.ask(list(reply.tools.values()), place.module)
            # A program that goes on after a failed request has dealt with it.
            stops = error is not None and (loop.inferred or not isinstance(error, Exception))
            failed = reply.failed and loop.inferred
            loop.last = ending_of(error) if stops else ("error" if failed else "ok", reply.stop, None)
            if loop.inferred and reply.tools and loop.ending is _AWAITING:
                _wait(loop)
            elif loop.inferred:
                loop.finish(loop.last)

        loop.under_way += 1
        return Exchange(episode, request, ended)
    if loop.inferred:
        loop.finish(("error", "lost", None))
    return None


def _open(session: Session, request: Request, caller: Caller) -> OpenCall:
    prompt = [request.instructions, request.messages]
    opened = session.model(request.model, prompt, prompt, caller)
    _claimed.add(opened.call)
    return opened


def _close(
    session: Session, opened: OpenCall, request: Request, reply: Reply, error: BaseException | None
) -> None:
    _claimed.discard(opened.call)
    if session.ended:
        return
    if error is not None or reply.failed:
        return session.end_call(opened, "error" if reply.failed else None, error=error)
    text, tools = "".join(reply.texts), [[tool.name, parsed(tool.arguments)] for tool in reply.tools.values()]
    item = opened.call.result([text, tools] if tools else text)
    session.end_call(opened, "ok")
    for name, _ in tools:
        if name in request.options:
            session.run.action(name, by=opened.module, options=request.options, inputs=[item])
