"""Trace a Google ADK runner: `runner = trace(runner, "run.parquet")`."""

from functools import cache
from typing import Any, TypeVar, Unpack

from ._declaration import Declaration
from ._episode import PAUSED_CALL, Episode, Operation, ending_of, watch_memory
from ._patching import Invocation, Place, Watch, here, watch
from ._tracer import CALLS, MEMORY, STATE, Options, Target, Tracer, enter, framework, mark, tracer_of

__all__ = ["Declaration", "trace"]

R = TypeVar("R")

_NAME = "google-adk"
_TRANSFER = "transfer_to_agent"


def _stored(entries: Any) -> list[Any]:
    return [_said(each.content) for each in entries or ()]


_MEMORY: dict[str, Operation] = {
    "search_memory": ("read", lambda call, found: (call.kwargs.get("query"), _stored(found.memories))),
    "add_memory": ("create", lambda call, _: (None, _stored(call.kwargs["memories"]))),
    "add_events_to_memory": ("create", lambda call, _: (None, _stored(call.kwargs["events"]))),
    "add_session_to_memory": ("upsert", lambda call, _: (None, _stored(call.get(0, "session").events))),
    "delete_memory": ("delete", lambda call, _: (call.kwargs.get("memory_id"), None)),
}


def trace(runner: R, to: Target, *workspaces: Declaration, **options: Unpack[Options]) -> R:
    """Record each invocation of this runner. Workspaces are keys of the session's state."""
    install()
    kind = framework("google.adk.runners", _NAME).Runner
    return mark(runner, (kind,), tracer_of(to, workspaces, **options))


@cache
def install() -> None:
    watch(framework("google.adk.runners", _NAME).Runner, "run_async", _start)


def _start(call: Invocation) -> Watch | None:
    runner, message = call.target, call.kwargs.get("new_message")
    resumes = message is None or any(part.function_response for part in message.parts or ())

    def start(tracer: Tracer) -> Episode:
        covers = [*CALLS, *STATE, *(MEMORY if runner.memory_service is not None else ())]
        thread = [runner.app_name, call.kwargs["user_id"], call.kwargs["session_id"]]
        episode = tracer.start(_NAME, runner.app_name, covers, _said(message) or None, str(thread), resumes)
        episode.notes.update(resumes=resumes, state={})
        return episode

    if (entered := enter(_NAME, runner, start)) is None:
        return None
    episode, leave = entered
    plugins = runner.plugin_manager.plugins
    if not any(plugin.name == "gwtrace" for plugin in plugins):
        # First, since a plugin that answers a callback hides it from the rest.
        plugins.insert(0, _plugin_class()("gwtrace"))
    if runner.memory_service is not None:
        watch_memory(runner.memory_service, _MEMORY)
    waiting: set[str] = set()
    last: list[Any] = []

    def each(event: Any) -> None:
        if not event.partial:
            waiting.update(event.long_running_tool_ids or ())
            last[:] = [event]
            _event(episode, runner, event)

    def done(_: Any, error: BaseException | None) -> None:
        signal = call.kwargs.get("abort_signal")
        if waiting and (error is None or isinstance(error, GeneratorExit)):
            leave(("paused", "long_running_tool", None))
        elif error is None and signal is not None and signal.is_set():
            leave(("cancelled", "aborted", None))
        elif error is None and last and last[0].error_code:
            leave(("error", "error_event", None))
        else:
            leave(ending_of(error))

    return Watch(Place(episode, runner.agent.name), done, each)


def _event(episode: Episode, runner: Any, event: Any) -> None:
    actions, state = event.actions, episode.notes["state"]
    edges = getattr(getattr(runner.agent, "graph", None), "edges", ())
    module = event.node_name if edges and event.node_name else event.author
    # A tool's writes were taken when it ended. Its event repeats them, merged with its siblings'.
    repeated = bool(event.get_function_responses())
    written = {k: v for k, v in actions.state_delta.items() if not (repeated and _same(state.get(k), v))}
    if written:
        state.update(written)
        episode.look(module, sure=True)
    if actions.transfer_to_agent:
        episode.choose(actions.transfer_to_agent, module, episode.notes.get(("agents", module), []))
    if actions.route is not None:
        routes = {edge.to_node.name: _listed(edge.route) for edge in edges if edge.from_node.name == module}
        for node, labels in routes.items():
            if any(route in labels for route in _listed(actions.route)):
                episode.choose(node, module, list(routes))
    if actions.escalate:
        episode.run.action("escalate", by=module)
    if actions.transfer_to_agent or event.is_final_response():
        episode.leave(module)


def _same(one: Any, other: Any) -> bool:
    return one is other or (isinstance(other, str | list | dict | int | float) and one == other)


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _said(content: Any) -> list[Any]:
    """A message's text, calls and results, without their ids."""
    said = []
    for part in getattr(content, "parts", None) or ():
        if (call := part.function_call) is not None:
            said.append([call.name, call.args])
        else:
            said.append(part.function_response.response if part.function_response else part.text)
    return said


def _model(call: Invocation) -> Watch | None:
    request, place = call.get(0, "llm_request"), here()
    if place is None or place.inside == "model":
        return None
    episode = place.episode
    module = (request.config.labels or {}).get("adk_agent_name") or place.module
    prompt = [request.config.system_instruction, *map(_said, request.contents)]
    episode.notes["agents", module] = getattr(request.tools_dict.get(_TRANSFER), "_agent_names", [])
    episode.instructed(module, episode.notes.get(("instruction", module)))
    episode.read(module)
    opened = episode.start_model(request.model or call.target.model, prompt, module)
    options = list(request.tools_dict)

    def each(response: Any) -> None:
        # ADK runs the tools while this generator is still open.
        if response.partial:
            return
        chosen = [part.function_call.name for part in _parts(response) if part.function_call]
        if response.error_code and not _parts(response):
            episode.close(opened, "error")
        elif id(opened) in episode.calls:
            episode.end_model(opened, _said(response.content), chosen, options)
        else:
            for name in chosen:
                episode.choose(name, module, options)

    return Watch(Place(episode, module, "model"), lambda _, error: episode.close(opened, error=error), each)


def _parts(response: Any) -> list[Any]:
    return getattr(response.content, "parts", None) or []


def _tool(call: Invocation) -> Watch | None:
    context, place = call.kwargs.get("tool_context"), here()
    if place is None or context is None or place.inside is context or call.target.name == _TRANSFER:
        return None
    episode = place.episode
    opened = episode.start_tool(call.target.name, call.kwargs.get("args"), context.agent_name)

    def done(result: Any, error: BaseException | None) -> None:
        episode.notes["state"].update(context.actions.state_delta)
        failed = isinstance(result, dict) and (result.keys() == {"error"} or result.get("isError") is True)
        how = {"error": error, "status": "error" if failed else None}
        paused = context.actions.requested_tool_confirmations or context.actions.requested_auth_configs
        episode.end_tool(opened, result, sure=True, **PAUSED_CALL if paused else how)

    return Watch(Place(episode, context.agent_name, context), done)


def _before_run(episode: Episode, invocation_context: Any) -> None:
    if episode.board is None:
        episode.notes["state"].update(invocation_context.session.state)
        episode.watch_state(lambda: episode.notes["state"], episode.notes["resumes"])


def _before_model(episode: Episode, callback_context: Any, llm_request: Any) -> None:
    agent = callback_context._invocation_context.agent
    if isinstance(agent.instruction, str):
        episode.notes["instruction", agent.name] = agent.instruction
    watch(type(agent.canonical_model), "generate_content_async", _model)


def _before_tool(episode: Episode, tool: Any, **_: Any) -> None:
    watch(type(tool), "run_async", _tool)


@cache
def _plugin_class() -> type:
    """Callbacks cannot tell a call that ran from one that a later callback blocked, changed or answered.

    So the plugin only finds the models and tools, whose own methods are then watched.
    """

    def callback(record: Any) -> Any:
        async def hook(_self: Any, **about: Any) -> None:
            if (place := here()) is not None and place.episode.framework == _NAME:
                with place.episode.guard():
                    record(place.episode, **about)

        return hook

    hooks = {"before_run": _before_run, "before_model": _before_model, "before_tool": _before_tool}
    base = framework("google.adk.plugins.base_plugin", _NAME).BasePlugin
    return type("Gwtrace", (base,), {f"{name}_callback": callback(hook) for name, hook in hooks.items()})
