"""Trace a Pydantic AI agent: `agent = trace(agent, "run.parquet")`."""

from collections.abc import Awaitable, Callable
from functools import cache
from typing import Any, TypeVar, Unpack

from ._board import is_open_to_view
from ._declaration import Declaration
from ._episode import PAUSED_CALL, Ending, Episode, ending_of
from ._patching import Invocation, Place, Watch, at, replace, watching
from ._session import OpenCall
from ._tracer import CALLS, STATE, Options, Target, Tracer, enter, framework, is_traced, mark, tracer_of

__all__ = ["Declaration", "trace"]

A = TypeVar("A")

_NAME = "pydantic-ai"


def trace(agent: A, to: Target, *workspaces: Declaration, **options: Unpack[Options]) -> A:
    """Record each run of this agent. Workspaces are keys or fields of the run's `deps`."""
    install()
    return mark(agent, (framework("pydantic_ai", _NAME).Agent,), tracer_of(to, workspaces, **options))


@cache
def install() -> None:
    def with_capability(original: Any) -> Any:
        def iterate(agent: Any, *args: Any, **kwargs: Any) -> Any:
            if is_traced(_NAME, agent):
                own = _capability_class()(agent, kwargs.get("deferred_tool_results"))
                kwargs["capabilities"] = [*(kwargs.get("capabilities") or ()), own]
            return original(agent, *args, **kwargs)

        return iterate

    replace(framework("pydantic_ai", _NAME).Agent, "iter", with_capability)


class _Capability:
    """One run's hooks. They are innermost, so they see what other capabilities have made of a call."""

    def __init__(self, agent: Any, answers: Any) -> None:
        self._agent, self._answers = agent, answers
        self._place: Place | None = None
        self._asked: OpenCall | None = None
        self._cut = False

    def get_ordering(self) -> Any:
        return framework("pydantic_ai.capabilities", _NAME).CapabilityOrdering(position="innermost")

    async def wrap_run(self, ctx: Any, *, handler: Callable[[], Awaitable[Any]]) -> Any:
        async def run() -> Any:
            return await handler()

        return await watching(run, lambda _: self._start(ctx))()

    async def prepare_model_request(self, ctx: Any, request_context: Any) -> Any:
        def start(place: Place) -> None:
            messages = request_context.messages
            instructions = getattr(messages[-1], "instructions", None) if messages else None
            place.episode.instructed(place.module, instructions)
            prompt = [instructions, *(_said(part) for message in messages for part in message.parts)]
            if self._asked is not None:
                place.episode.close(self._asked, "cancelled")
            self._cut = False
            self._asked = place.episode.start_model(request_context.model.model_name, prompt, place.module)

        self._guarded(start)
        return request_context

    async def after_model_request(self, ctx: Any, *, request_context: Any, response: Any) -> Any:
        def end(place: Place) -> None:
            if self._asked is not None and response.state in ("interrupted", "incomplete"):
                self._cut = True
                place.episode.close(self._asked, "cancelled")
            elif self._asked is not None:
                offered = request_context.model_request_parameters
                options = [tool.name for tool in (*offered.function_tools, *offered.output_tools)]
                chosen = [call.tool_name for call in response.tool_calls]
                place.episode.end_model(self._asked, list(map(_said, response.parts)), chosen, options)

        self._guarded(end)
        return response

    async def on_model_request_error(self, ctx: Any, *, request_context: Any, error: Exception) -> Any:
        self._guarded(lambda place: place.episode.close(self._asked, error=error) if self._asked else None)
        raise error

    async def wrap_tool_execute(self, ctx: Any, *, call: Any, tool_def: Any, args: Any, handler: Any) -> Any:
        def start(_: Invocation) -> Watch | None:
            if (place := self._place) is None or place.episode.ended:
                return None
            opened = place.episode.start_tool(tool_def.name, args, place.module, ctx.deps is not None)

            def done(result: Any, error: BaseException | None) -> None:
                deferred = type(error).__name__ in ("ApprovalRequired", "CallDeferred")
                place.episode.end_tool(opened, result, **PAUSED_CALL if deferred else {"error": error})

            return Watch(place, done)

        async def execute() -> Any:
            return await handler(args)

        with at(self._place):
            return await watching(execute, start)()

    def _guarded(self, record: Callable[[Place], object]) -> None:
        if self._place is not None and not self._place.episode.ended:
            with self._place.episode.guard():
                record(self._place)

    def _start(self, ctx: Any) -> Watch | None:
        name, resumes = self._agent.name or "agent", self._answers is not None

        def start(tracer: Tracer) -> Episode:
            covers = [*CALLS, *(STATE if is_open_to_view(ctx.deps) else ())]
            episode = tracer.start(_NAME, name, covers, ctx.prompt, ctx.conversation_id, resumes)
            with episode.guard():
                episode.watch_state(lambda: ctx.deps, resumes)
            return episode

        if (entered := enter(_NAME, self._agent, start)) is None:
            return None
        episode, leave = entered

        def done(result: Any, error: BaseException | None) -> None:
            with episode.guard():
                if self._asked is not None and isinstance(error, Exception) and not _is_cancel(error):
                    episode.close(self._asked, error=error)
                episode.leave(name)
            leave(ending_of(GeneratorExit()) if self._cut and error is None else _ending(result, error))

        self._place = Place(episode, name)
        return Watch(self._place, done)


def _is_cancel(error: BaseException) -> bool:
    return type(error).__name__ == "RunCancelled"


def _ending(result: Any, error: BaseException | None) -> Ending:
    if error is not None:
        return "cancelled" if _is_cancel(error) else None, None, error
    if type(result.output).__name__ == "DeferredToolRequests":
        return "paused", "approval" if result.output.approvals else "deferred_call", None
    return None, None, None


def _said(part: Any) -> Any:
    """A message's part, without its ids and times."""
    return [part.tool_name, part.args] if hasattr(part, "args") else getattr(part, "content", None)


@cache
def _capability_class() -> type:
    base = framework("pydantic_ai.capabilities", _NAME).AbstractCapability
    hooks = {name: value for name, value in vars(_Capability).items() if callable(value)}
    return type("Gwtrace", (base,), hooks)
