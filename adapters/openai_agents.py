"""Trace an agent of the OpenAI Agents SDK: `agent = trace(agent, "run.parquet")`."""

from asyncio import CancelledError
from collections.abc import Callable
from functools import cache
from time import perf_counter_ns
from typing import Any, TypeVar, Unpack

from ._board import is_open_to_view
from ._declaration import Declaration
from ._episode import COMPLETED, Ending, Episode, Operation, watch_memory
from ._patching import Invocation, Place, Watch, here, replace, watch, watching
from ._state import UNKNOWN
from ._tracer import CALLS, MEMORY, STATE, Options, Target, Tracer, enter, framework, mark, tracer_of

__all__ = ["Declaration", "trace"]

A = TypeVar("A")

_NAME = "openai-agents"
_SESSION: dict[str, Operation] = {
    "get_items": ("read", lambda call, found: (call.target.session_id, found)),
    "add_items": ("create", lambda call, _: (call.target.session_id, call.get(0, "items"))),
    "pop_item": ("delete", lambda call, _: (call.target.session_id, None)),
    "clear_session": ("delete", lambda call, _: (call.target.session_id, None)),
}


def trace(agent: A, to: Target, *workspaces: Declaration, **options: Unpack[Options]) -> A:
    """Record each run that starts with this agent. Workspaces are keys or fields of the run's `context`."""
    install()
    return mark(agent, (framework("agents", _NAME).Agent,), tracer_of(to, workspaces, **options))


@cache
def install() -> None:
    """The SDK's tracing is left alone: it may be off, and other libraries replace its processors."""
    agents = framework("agents", _NAME)
    watch(agents.run.AgentRunner, "run", _start)
    watch(agents.run.AgentRunner, "run_streamed", _start)
    replace(agents.Agent, "get_all_tools", _noting_tools)
    # No hook tells a tool's result from the message that the SDK puts in the place of its exception.
    failed = agents.tool.maybe_invoke_function_tool_failure_error_function
    agents.tool.maybe_invoke_function_tool_failure_error_function = watching(failed, _tool_failed)


def _start(call: Invocation) -> Watch | None:
    agents = framework("agents", _NAME)
    agent, task = call.get(0, "starting_agent"), call.get(1, "input")
    session, context, own = (call.kwargs.get(key) for key in ("session", "context", "hooks"))
    if own is not None and not isinstance(own, agents.lifecycle.RunHooksBase):
        return None
    resumes = isinstance(task, agents.RunState)
    context = task._context if resumes and context is None else context
    context = context.context if isinstance(context, agents.RunContextWrapper) else context

    def start(tracer: Tracer) -> Episode:
        covers = [
            *CALLS,
            *(MEMORY if session is not None else ()),
            *(STATE if is_open_to_view(context) else ()),
        ]
        thread = call.kwargs.get("conversation_id") or getattr(session, "session_id", None)
        key = _approvals(task.get_interruptions()) if resumes else None
        episode = tracer.start(_NAME, agent.name, covers, None if resumes else task, thread, resumes, key)
        with episode.guard():
            episode.watch_state(lambda: context, resumes)
        return episode

    if (entered := enter(_NAME, agent, start)) is None:
        return None
    episode, leave = entered
    hooks = call.kwargs["hooks"] = _hooks_class()(episode, own)
    if session is not None:
        watch_memory(session, _SESSION)

    def end(result: Any, error: BaseException | None) -> None:
        ending = COMPLETED
        with episode.guard():
            ending = _ending(hooks, result, error)
        leave(ending)

    def done(result: Any, error: BaseException | None) -> None:
        if (task := getattr(result, "run_loop_task", None)) is None:
            return end(result, error)
        later = Watch(place, end)
        task.add_done_callback(lambda _: later.end(result, CancelledError() if task.cancelled() else None))

    place = Place(episode, agent.name)
    return Watch(place, done)


def _ending(hooks: Any, result: Any, error: BaseException | None) -> Ending:
    if hasattr(result, "run_loop_task"):
        error = result._stored_exception or error or result.run_loop_exception
        if result._cancel_mode != "none" and not isinstance(error, Exception) and not hooks.answered:
            return "cancelled", "stream_closed", None
        if error is None and not (hooks.answered or result.interruptions or result.final_output is not None):
            over = result.max_turns is not None and result.current_turn > result.max_turns
            return ("error", "MaxTurnsExceeded", None) if over else ("cancelled", "stream_closed", None)
    if isinstance(error, Exception) and "Tripwire" not in type(error).__name__ and len(hooks.open) == 1:
        hooks.episode.close(*hooks.open.values(), error=error)
    for opened in hooks.open.values():
        hooks.episode.close(opened, "cancelled")
    if error is None and result.interruptions:
        hooks.episode.resume_key = _approvals(result.interruptions)
        return "paused", "approval", None
    return None, None, error


def _approvals(interruptions: list[Any]) -> object:
    """Ties a paused run to its resumption, also after its state was stored and loaded."""
    return tuple((each.call_id, each.arguments) for each in interruptions)


def _noting_tools(original: Any) -> Any:
    async def get_all_tools(agent: Any, *args: Any, **kwargs: Any) -> Any:
        tools = await original(agent, *args, **kwargs)
        if (place := here()) is not None:
            with place.episode.guard():
                place.episode.notes["tools", agent.name] = [tool.name for tool in tools]
        return tools

    return get_all_tools


def _tool_failed(call: Invocation) -> None:
    if (place := here()) is not None and (end := place.episode.notes.get(id(call.kwargs["context"]))):
        end(None, error=call.kwargs["error"])


class _Hooks:
    """Records, and passes each hook on to the user's own."""

    def __init__(self, episode: Episode, own: Any) -> None:
        self.episode, self.own = episode, own
        self.open: dict[object, Any] = {}
        self.answered = False

    def on_agent_start(self, context: Any, agent: Any) -> None:
        self.episode.look(agent.name)

    def on_agent_end(self, context: Any, agent: Any, output: Any) -> None:
        self.answered = True
        self.episode.leave(agent.name)

    def on_handoff(self, context: Any, from_agent: Any, to_agent: Any) -> None:
        self.episode.leave(from_agent.name)
        options, basis = self._options(from_agent)
        self.episode.choose(
            to_agent.name, from_agent.name, [*dict.fromkeys([*options, to_agent.name])], basis=basis
        )

    def on_llm_start(self, context: Any, agent: Any, system_prompt: Any, input_items: Any) -> None:
        self.episode.instructed(agent.name, system_prompt)
        if callable(agent.instructions):
            self.episode.read(agent.name)
        if (retried := self.open.pop("model", None)) is not None:
            self.episode.close(retried, "error")
        name = agent.model if isinstance(agent.model, str) else getattr(agent.model, "model", None)
        name = name or (UNKNOWN if agent.model is None else type(agent.model).__name__)
        self.open["model"] = self.episode.start_model(name, [system_prompt, *input_items], agent.name)

    def on_llm_end(self, context: Any, agent: Any, response: Any) -> None:
        if (opened := self.open.pop("model", None)) is not None:
            calls = [(each.name, each.arguments) for each in response.output if each.type == "function_call"]
            parts = [part for each in response.output if each.type == "message" for part in each.content]
            reply = "".join(getattr(part, "text", "") for part in parts)
            options, basis = self._options(agent)
            chosen = [name for name, _ in calls]
            self.episode.end_model(opened, [reply, calls] if calls else reply, chosen, options, basis=basis)

    def on_tool_start(self, context: Any, agent: Any, tool: Any) -> None:
        key, episode = _key(context, tool), self.episode
        arguments = getattr(context, "tool_arguments", None)
        opened = self.open[key] = episode.start_tool(tool.name, arguments, agent.name)

        def end(result: Any, **how: Any) -> None:
            del self.open[key], episode.notes[key]
            limit = getattr(tool, "timeout_seconds", None)
            late = limit is not None and perf_counter_ns() - opened.started >= limit * 1e9
            episode.end_tool(opened, result, "error" if late else None, **how)

        episode.notes[key] = end

    def on_tool_end(self, context: Any, agent: Any, tool: Any, result: Any) -> None:
        if (end := self.episode.notes.get(_key(context, tool))) is not None:
            end(result)

    def _options(self, agent: Any) -> tuple[list[str], str | None]:
        """Tools and agents. Whether a function has switched a handoff off is not seen."""
        handoffs = [each for each in agent.handoffs if getattr(each, "is_enabled", True)]
        targets = [getattr(each, "agent_name", None) or each.name for each in handoffs]
        unsure = any(callable(getattr(each, "is_enabled", None)) for each in handoffs)
        return self.episode.notes.get(("tools", agent.name), []) + targets, "inferred" if unsure else None


def _key(context: Any, tool: Any) -> object:
    return id(context) if hasattr(context, "tool_call_id") else (id(context), id(tool))


@cache
def _hooks_class() -> type:
    def passed_on(name: str) -> Callable[..., Any]:
        record, starts = getattr(_Hooks, name, None), name.endswith("start")

        async def hook(self: _Hooks, *args: Any, **kwargs: Any) -> None:
            # The user's hook may refuse a call that is starting, and cannot undo one that has ended.
            if self.own is not None and starts:
                await getattr(self.own, name)(*args, **kwargs)
            with self.episode.guard():
                if record is not None and not self.episode.ended:
                    record(self, *args, **kwargs)
            if self.own is not None and not starts:
                await getattr(self.own, name)(*args, **kwargs)

        return hook

    base = framework("agents", _NAME).lifecycle.RunHooksBase
    return type("Hooks", (_Hooks, base), {name: passed_on(name) for name in dir(base) if name[:3] == "on_"})
