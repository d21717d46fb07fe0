"""Trace an AutoGen AgentChat team or agent: `team = trace(team, "run.parquet")`.

AutoGen has no hooks, and its stream lags behind the team, so the methods of its interfaces are watched.
"""

from functools import cache
from typing import Any, TypeVar, Unpack
from weakref import WeakKeyDictionary

from ._declaration import Declaration
from ._episode import COMPLETED, Ending, Episode, Operation, ending_of, parsed, watch_memory
from ._patching import Invocation, Place, Watch, here, watch
from ._state import UNKNOWN
from ._tracer import CALLS, MEMORY, STATE, Options, Target, Tracer, enter, framework, mark, tracer_of

__all__ = ["Declaration", "trace"]

T = TypeVar("T")

_NAME = "autogen"
_states: WeakKeyDictionary[Any, dict[str, Any]] = WeakKeyDictionary()
_MEMORY: dict[str, Operation] = {
    "update_context": ("read", lambda _, found: (None, [each.content for each in found.memories.results])),
    "query": ("read", lambda call, found: (call.get(0, "query"), [each.content for each in found.results])),
    "add": ("create", lambda call, _: (None, call.get(0, "content").content)),
    "clear": ("delete", lambda *_: (None, None)),
}


def trace(team: T, to: Target, *workspaces: Declaration, **options: Unpack[Options]) -> T:
    """Record each run of a team or an agent.

    A workspace's keys are agents' names, each holding that agent's latest message, or keys of `state`.
    """
    install()
    return mark(team, _kinds(), tracer_of(to, workspaces, **options))


def _kinds() -> tuple[Any, Any]:
    teams, agents = (framework(f"autogen_agentchat.{part}", _NAME) for part in ("teams", "agents"))
    return teams.BaseGroupChat, agents.BaseChatAgent


def install() -> None:
    install_agents()
    install_teams()


@cache
def install_agents() -> None:
    for method in ("run", "run_stream"):
        watch(framework("autogen_agentchat.agents", _NAME).BaseChatAgent, method, _start)


@cache
def install_teams() -> None:
    watch(framework("autogen_agentchat.teams", _NAME).BaseGroupChat, "run_stream", _start)


def _start(call: Invocation) -> Watch | None:
    team, task = call.target, call.kwargs.get("task")
    said = [task] if isinstance(task, str) else [_said(each) for each in _listed(task)]
    agents = _agents(team)

    def start(tracer: Tracer) -> Episode:
        is_team = hasattr(team, "_participants")
        covers = [*CALLS, *(STATE if is_team else ())]
        covers += MEMORY if any(getattr(agent, "_memory", None) for agent in agents) else ()
        if not getattr(team, "_embedded_runtime", True):
            covers = []
        thread = getattr(team, "_team_id", None)
        resumes = tracer.is_paused(thread)
        episode = tracer.start(_NAME, team.name, covers, said or None, thread, resumes)
        keys = {key for declared in tracer.declared for key in declared.keys}
        state = _states[team] = _states.get(team, {}) if resumes else {}
        if is_team:
            state["messages"] = state.get("messages", []) + said
        episode.notes.update(keys=keys, state=state)
        with episode.guard():
            episode.watch_state(lambda: state if covers else None, resumes)
        return episode

    if (entered := enter(_NAME, team, start)) is None:
        return None
    episode, leave = entered
    with episode.guard():
        _watch_parts(team, agents)
    thread = getattr(team, "_team_id", None)
    answered: list[bool] = []

    def done(_: Any, error: BaseException | None) -> None:
        stopped = episode.notes.pop(("stopped", thread), None)
        if error is None or (answered and isinstance(error, GeneratorExit)):
            leave(stopped or COMPLETED)
        elif isinstance(error, GeneratorExit) and stopped is None and getattr(team, "_is_running", False):
            # A team whose stream is dropped works on until it stops by itself.
            episode.notes["then", thread] = lambda: leave(ending_of(error))
        else:
            leave(ending_of(error))

    def each(item: Any) -> None:
        if hasattr(item, "stop_reason"):
            answered.append(True)

    return Watch(Place(episode, team.name), done, each)


def _listed(task: Any) -> list[Any]:
    return [] if task is None else list(task) if isinstance(task, list | tuple) else [task]


def _agents(team: Any) -> list[Any]:
    members = getattr(team, "_participants", None)
    return [team] if members is None else [agent for each in members for agent in _agents(each)]


def _watch_parts(team: Any, agents: list[Any]) -> None:
    if (manager := getattr(team, "_base_group_chat_manager_class", None)) is not None:
        watch(manager, "select_speaker", _speaker)
        watch(manager, "_signal_termination", _stop)
        watch(manager, "_signal_termination_with_error", _stop)
        if hasattr(manager, "_select_speaker"):
            watch(manager, "_select_speaker", _shortlist)
    for part in (team, *agents):
        if (client := getattr(part, "_model_client", None)) is not None:
            watch(type(client), "create", _model)
            watch(type(client), "create_stream", _model)
    for agent in agents:
        watch(type(agent), "on_messages", _turn)
        watch(type(agent), "on_messages_stream", _turn)
        for workbench in getattr(agent, "_workbench", None) or ():
            for method in ("call_tool", "call_tool_stream"):
                if hasattr(workbench, method):
                    watch(type(workbench), method, _tool)
        for memory in getattr(agent, "_memory", None) or ():
            watch_memory(memory, _MEMORY)


def _place() -> Place | None:
    place = here()
    return place if place is not None and place.episode.framework == _NAME else None


def _said(message: Any) -> Any:
    content = getattr(message, "content", None)
    if isinstance(content, list):
        return [parsed(each.arguments) if hasattr(each, "arguments") else _text(each) for each in content]
    return content


def _text(part: Any) -> Any:
    return part if isinstance(part, str) else getattr(part, "content", None)


def _turn(call: Invocation) -> Watch | None:
    agent = call.target
    if (place := _place()) is None or place.inside is agent:
        return None
    episode, notes, name = place.episode, place.episode.notes, agent.name
    episode.instructed(name, [each.content for each in getattr(agent, "_system_messages", ())])
    episode.look(UNKNOWN)
    episode.read(name)
    # What an agent says inside a tool or another agent does not reach the team.
    heard = place.inside is None

    def spoke(response: Any) -> None:
        if (message := getattr(response, "chat_message", None)) is None:
            return
        if heard and name in notes["keys"]:
            notes["state"][name] = _said(message)
        if heard and "messages" in notes["state"]:
            notes["state"]["messages"].append(_said(message))
        episode.look(name, sure=episode.tracer.state is None)
        episode.leave(name)
        if (target := getattr(message, "target", None)) is not None:
            offered = [each.target for each in getattr(agent, "_handoffs", {}).values()]
            episode.run.action(target, by=name, options=offered if target in offered else None)

    return Watch(Place(episode, name, agent), lambda response, _: spoke(response), spoke)


def _speaker(call: Invocation) -> Watch | None:
    manager = call.target
    if (place := _place()) is None or place.inside is manager:
        return None

    def done(chosen: Any, _: BaseException | None) -> None:
        shortlist = place.episode.notes.pop(("shortlist", id(manager)), None)
        options = list(shortlist or manager._participant_names)
        for name in _listed(chosen):
            place.episode.choose(name, manager._name, options, basis=None if shortlist else "inferred")

    return Watch(Place(place.episode, manager._name, manager), done)


def _shortlist(call: Invocation) -> None:
    if (place := _place()) is not None:
        place.episode.notes["shortlist", id(call.target)] = call.get(1, "participants")


def _stop(call: Invocation) -> None:
    """The stop message's source names the condition. Its text may quote content."""
    if (place := _place()) is not None:
        manager, notes = call.target, place.episode.notes
        source = getattr(call.get(0, "message"), "source", UNKNOWN)
        if source == manager._name and manager._max_turns and "number of turns" in call.args[0].content:
            source = "max_turns"
        ending: Ending = "paused" if "HandoffTermination" in source else "ok", source, None
        notes.setdefault(("stopped", manager.id.key), ending)
        notes.pop(("then", manager.id.key), lambda: None)()


def _model(call: Invocation) -> Watch | None:
    if (place := _place()) is None or place.inside == "model":
        return None
    episode, client = place.episode, call.target
    name = getattr(client, "_create_args", {}).get("model") or type(client).__name__
    opened = episode.start_model(name, list(map(_said, call.get(0, "messages"))), place.module)
    options = [each["name"] if isinstance(each, dict) else each.name for each in call.kwargs.get("tools", ())]
    episode.notes["tools", place.module] = options

    def answered(result: Any) -> None:
        if hasattr(result, "finish_reason"):
            chosen = [each.name for each in result.content] if isinstance(result.content, list) else []
            episode.end_model(opened, _said(result), chosen, options)

    def done(result: Any, error: BaseException | None) -> None:
        answered(result)
        episode.close(opened, error=error)

    return Watch(Place(episode, place.module, "model"), done, answered)


def _tool(call: Invocation) -> Watch | None:
    name = call.get(0, "name")
    if (place := _place()) is None or place.inside == ("tool", name):
        return None
    episode = place.episode
    opened = episode.start_tool(name, call.get(1, "arguments"), place.module)

    def answered(result: Any) -> None:
        if hasattr(result, "is_error"):
            said = list(map(_text, result.result))
            episode.end_tool(opened, said, "error" if result.is_error else "ok")

    def done(result: Any, error: BaseException | None) -> None:
        answered(result)
        episode.end_tool(opened, None, error=error)

    return Watch(Place(episode, place.module, ("tool", name)), done, answered)
