"""The callback handler: it sorts LangChain's callbacks into runs, graphs, nodes and calls."""

from collections import OrderedDict
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from copy import copy
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from langchain_core.runnables import ensure_config
from langgraph.callbacks import GraphCallbackHandler, GraphInterruptEvent
from langgraph.errors import GraphBubbleUp, GraphInterrupt, GraphRecursionError, ParentCommand
from langgraph.types import Command

from gwtrace import Recorder

from . import _langgraph_calls as calls
from ._declaration import Declaration
from ._langgraph_steps import Carry, Scope, Task, Trip, called_graph
from ._langgraph_store import Operations
from ._langgraph_watch import Channel, Plan
from ._session import Caller, OpenCall
from ._state import UNKNOWN

_KEPT = 10_000


@dataclass(eq=False)
class Frame:
    """Something that LangChain has started and not ended: a graph, a node, a call or any other runnable."""

    trip: Trip
    task: Task | None
    is_node: bool = False
    is_root: bool = False
    position: int = 0
    """Its place among its node's steps."""
    scope: Scope | None = None
    plan: Plan | None = None
    live: dict[str, Channel] = field(default_factory=dict)
    found: dict[str, Any] = field(default_factory=dict)
    pause: str | None = None
    thread: str | None = None
    call: OpenCall | None = None
    options: list[str] = field(default_factory=list)

    @property
    def caller(self) -> Caller:
        return (
            Caller(UNKNOWN, {}) if self.task is None else Caller(self.task.module, self.task.scope.visible())
        )


@dataclass(eq=False, repr=False)
class Tracer(GraphCallbackHandler):
    recorder: Recorder
    system: str
    declared: list[Declaration]
    functions: Mapping[str, str]
    fields: Mapping[str, Any]
    covers: list[str] = field(default_factory=list)
    host: Trip | None = None
    """A probe's run, of which each invocation is one step."""

    def __post_init__(self) -> None:
        self.run_inline = True
        self._frames: dict[UUID | None, Frame] = {}
        self._carries: OrderedDict[str | None, Carry | None] = OrderedDict()
        # What is still running when its run ends, such as a thread of a cancelled run, starts no new run.
        self._strays: OrderedDict[UUID | None, None] = OrderedDict()
        self._starting: ContextVar[UUID | None] = ContextVar("gwtrace_starting", default=None)

    def __deepcopy__(self, _memo: object) -> "Tracer":
        return self

    def on_chain_start(self, serialized: Any, inputs: Any, *, run_id: UUID, **about: Any) -> None:
        parent = self._frames.get(about.get("parent_run_id"))
        metadata = about.get("metadata") or {}
        self._starting.set(run_id)
        if about.get("parent_run_id") in self._strays:
            return _keep(self._strays, run_id, None)
        if parent is None:
            try:
                self._frames[run_id] = self._start_run(inputs, metadata)
            except Exception as error:
                self.recorder.warn_once("an adapter could not start a run", error)
            return
        with parent.trip.guard():
            frame = self._add(run_id, Frame(parent.trip, parent.task))
            for tag in about.get("tags") or ():
                if tag.startswith("graph:step:") and not frame.trip.ended:
                    node = metadata["langgraph_node"]
                    frame.task, frame.is_node = self._scope(parent).start(node, metadata), True
                elif parent.is_node and tag.startswith("seq:step:"):
                    frame.position = int(tag.removeprefix("seq:step:"))

    def channel_opened(self, plan: Plan, key: str, channel: Channel) -> None:
        """A graph opens its channels right after its `on_chain_start`, in the same context."""
        frame = self._frames.get(self._starting.get())
        if frame is not None and frame.scope is None and not frame.is_node and key not in frame.live:
            with frame.trip.guard():
                frame.plan, frame.live[key] = plan, channel
                if channel.is_available():
                    value = channel.get()
                    if not isinstance(value, list | dict) or value:
                        frame.found[key] = copy(value) if isinstance(value, list) else value

    def on_interrupt(self, event: GraphInterruptEvent) -> None:
        if (frame := self._frames.get(event.run_id)) is not None:
            frame.pause = event.status if event.status.startswith("interrupt") else "interrupt"

    def on_chain_end(self, outputs: Any, *, run_id: UUID, **_: Any) -> None:
        self._end_chain(run_id, outputs, None)

    def on_chain_error(self, error: BaseException, *, run_id: UUID, **_: Any) -> None:
        self._end_chain(run_id, None, error)

    def on_tool_start(self, serialized: Any, input_str: str, *, run_id: UUID, **about: Any) -> None:
        def start(frame: Frame) -> None:
            arguments = input_str if about.get("inputs") is None else about["inputs"]
            frame.call = frame.trip.tool(_name(serialized, about), arguments, frame.caller)

        self._start_call(run_id, about, start)

    def on_retriever_start(self, serialized: Any, query: str, *, run_id: UUID, **about: Any) -> None:
        self.on_tool_start(serialized, query, run_id=run_id, **about)

    def on_chat_model_start(
        self, serialized: Any, messages: list[Any], *, run_id: UUID, **about: Any
    ) -> None:
        self.on_llm_start(serialized, [each for batch in messages for each in batch], run_id=run_id, **about)

    def on_llm_start(self, serialized: Any, prompts: list[Any], *, run_id: UUID, **about: Any) -> None:
        def start(frame: Frame) -> None:
            name = (about.get("metadata") or {}).get("ls_model_name") or _name(serialized, about)
            frame.call = calls.start_model(frame.trip, name, prompts, frame.caller)
            frame.options = calls.offered_tools(about.get("invocation_params"))

        self._start_call(run_id, about, start)

    def on_llm_end(self, response: Any, *, run_id: UUID, **_: Any) -> None:
        self._end_call(run_id, lambda frame, call: calls.end_model(frame.trip, call, response, frame.options))

    def on_tool_end(self, output: Any, *, run_id: UUID, **_: Any) -> None:
        self._end_call(run_id, lambda frame, call: calls.end_tool(frame.trip, call, output))

    def on_retriever_end(self, documents: Any, *, run_id: UUID, **_: Any) -> None:
        self.on_tool_end(documents, run_id=run_id)

    def on_tool_error(self, error: BaseException, *, run_id: UUID, **_: Any) -> None:
        self._end_call(run_id, lambda frame, call: calls.fail(frame.trip, call, error))

    on_llm_error = on_retriever_error = on_tool_error

    def store_used(self, store: str, operations: Operations) -> None:
        frame = self._frames.get(getattr(ensure_config().get("callbacks"), "parent_run_id", None))
        if frame is not None:
            with frame.trip.guard():
                for op, result in operations:
                    if not frame.trip.ended:
                        calls.store_operation(frame.trip, store, op, result, frame.caller)

    def _start_run(self, inputs: Any, metadata: Mapping[str, Any]) -> Frame:
        if self.host is not None:
            return Frame(self.host, None, is_root=True)
        thread = None if metadata.get("thread_id") is None else str(metadata["thread_id"])
        resumes = inputs is None or isinstance(inputs, Command)
        before = self._carries.pop(thread, None)
        before = before if resumes else None
        # Inside a graph that is not traced, the store is that graph's.
        hidden = ("memory_read", "memory_write") if "langgraph_node" in metadata else ()
        run = self.recorder.run(
            self.system,
            covers=[kind for kind in self.covers if kind not in hidden],
            thread=thread,
            parent_run=before and before.run_id,
            **self.fields,
        )
        trip = Trip(run, self.functions, resumes, before)
        with trip.guard():
            if inputs is not None:
                trip.task = inputs
                run.input(inputs, name="evidence" if resumes else "task")
        return Frame(trip, None, is_root=True, thread=thread)

    def _add(self, run_id: UUID, frame: Frame) -> Frame:
        if frame.trip.ended:
            _keep(self._strays, run_id, None)
        else:
            self._frames[run_id] = frame
            frame.trip.frames.add(run_id)
        return frame

    def _take(self, run_id: UUID) -> Frame | None:
        """A frame that has ended. What it left running in the background is still its node's."""
        if (frame := self._frames.get(run_id)) is not None:
            with frame.trip.guard():
                if frame.task is None or frame.trip.ended:
                    self._frames.pop(run_id, None)
                else:
                    task = frame.task
                    self._frames[run_id] = Frame(
                        frame.trip, Task(task.scope, task.node, task.module, task.sent)
                    )
        return frame

    def _scope(self, frame: Frame) -> Scope:
        if frame.scope is None:
            plan = frame.plan or (called_graph(frame.task) if frame.task else None)
            frame.scope = Scope(frame.trip, plan, frame.live, frame.found, frame.task)
            if frame.task is not None and frame.plan is not None:
                frame.task.nested = True
        return frame.scope

    def _end_chain(self, run_id: UUID, output: Any, error: BaseException | None) -> None:
        if (frame := self._take(run_id)) is None:
            return
        trip, task = frame.trip, frame.task
        with trip.guard():
            if trip.ended:
                return
            if frame.scope is not None or (frame.is_root and frame.plan is not None):
                self._scope(frame).close(
                    error is None or isinstance(error, GraphRecursionError | GraphInterrupt)
                )
            if task is not None and frame.is_node:
                if error is None or isinstance(error, ParentCommand):
                    task.scope.finish(task, output if error is None else error.args[0])
                task.interrupted = isinstance(error, GraphInterrupt)
            elif task is not None and frame.position and error is None:
                task.scope.branch(task, frame.position, output)
        if frame.is_root:
            self._end_run(frame, error)

    def _end_run(self, frame: Frame, error: BaseException | None) -> None:
        trip = frame.trip
        with trip.guard():
            # A cancelled task reports no end of its own.
            for run_id in trip.frames:
                _keep(self._strays, run_id, None)
                if (other := self._frames.pop(run_id, None)) is not None and other.call is not None:
                    trip.end_call(other.call, "cancelled")
            if trip is self.host:
                return trip.rest()
            if frame.thread is not None and (frame.pause or error is not None):
                _keep(self._carries, frame.thread, trip.after)
            if isinstance(error, ParentCommand):
                trip.end("ok", "parent_command")
            elif isinstance(error, GraphBubbleUp):
                trip.end("paused", "interrupt" if isinstance(error, GraphInterrupt) else "drained")
            elif isinstance(error, GraphRecursionError):
                trip.end("error", "recursion_limit")
            elif isinstance(error, GeneratorExit):
                trip.end("cancelled", "stream_closed")
            elif error is not None:
                trip.end(None, None, error)
            else:
                trip.end("paused" if frame.pause else "ok", frame.pause)

    def _start_call(self, run_id: UUID, about: Mapping[str, Any], start: Callable[[Frame], None]) -> None:
        if (parent := self._frames.get(about.get("parent_run_id"))) is not None:
            with parent.trip.guard():
                if not parent.trip.ended:
                    start(self._add(run_id, Frame(parent.trip, parent.task)))

    def _end_call(self, run_id: UUID, end: Callable[[Frame, OpenCall], None]) -> None:
        if (frame := self._take(run_id)) is not None and frame.call is not None:
            with frame.trip.guard():
                if not frame.trip.ended:
                    end(frame, frame.call)


def _keep(latest: OrderedDict[Any, Any], key: object, value: object) -> None:
    latest[key] = value
    if len(latest) > _KEPT:
        latest.popitem(last=False)


def _name(serialized: Mapping[str, Any] | None, about: Mapping[str, Any]) -> str:
    return str((serialized or {}).get("name") or about.get("name") or UNKNOWN)
