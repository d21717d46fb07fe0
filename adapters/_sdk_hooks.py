"""The one method in each model SDK through which all of its requests pass."""

import inspect
import logging
import re
from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Any

import orjson

from gwtrace.instrumenting import state as instrumented

from . import _sdk_wire as wire
from ._patching import AsyncStream, Invocation, Stream, Watch, here, replace
from ._sdk_loop import Exchange, exchange

Reader = Callable[[Invocation], wire.Request | None]

_GEMINI = re.compile(r"([^/:]+):(?:generateContent|streamGenerateContent)")


@cache
def install_openai() -> None:
    # On the subclasses, where other instrumentation goes too, so that neither bypasses the other.
    for client in ("OpenAI", "AsyncOpenAI"):
        _hook("openai", getattr(import_module("openai"), client), "request", _read_post)


@cache
def install_anthropic() -> None:
    for client in ("SyncAPIClient", "AsyncAPIClient"):
        _hook("anthropic", getattr(import_module("anthropic._base_client"), client), "request", _read_post)


@cache
def install_google_genai() -> None:
    client = import_module("google.genai._api_client").BaseApiClient
    for method in ("request", "request_streamed", "async_request", "async_request_streamed"):
        _hook("google-genai", client, method, _read_gemini)


def _read_post(call: Invocation) -> wire.Request | None:
    options = call.get(1, "options")
    path = options.url.partition("?")[0]
    readers = {
        "/chat/completions": wire.chat_completions,
        "/responses": wire.responses,
        "/v1/messages": wire.messages,
    }
    read = next((each for end, each in readers.items() if path.endswith(end)), None)
    return read(options.json_data) if read is not None and options.method.lower() == "post" else None


def _read_gemini(call: Invocation) -> wire.Request | None:
    found = _GEMINI.search(call.get(1, "path"))
    return found and wire.generate_content(found[1], call.get(2, "request_dict"))


def _hook(sdk: str, client: type, method: str, read: Reader) -> None:
    def start(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Exchange | None:
        if instrumented.target is None and here() is None:
            return None
        try:
            request = read(Invocation(args[0], args[1:], kwargs))
            return None if request is None else exchange(sdk, request)
        except Exception as error:
            if (place := here()) is None:
                logging.getLogger("gwtrace").warning(
                    "gwtrace: a request to a model is not recorded (%s)", type(error).__name__
                )
                return None
            with place.episode.guard():
                raise
            return None

    def make(original: Any) -> Any:
        def plain(*args: Any, **kwargs: Any) -> Any:
            if (opened := start(args, kwargs)) is None:
                return original(*args, **kwargs)
            try:
                return _follow(opened, original(*args, **kwargs))
            except BaseException as error:
                opened.end(error)
                raise

        async def coroutine(*args: Any, **kwargs: Any) -> Any:
            if (opened := start(args, kwargs)) is None:
                return await original(*args, **kwargs)
            try:
                return _follow(opened, await original(*args, **kwargs))
            except BaseException as error:
                opened.end(error)
                raise

        return coroutine if inspect.iscoroutinefunction(inspect.unwrap(original)) else plain

    replace(client, method, make, inherited=False)


def _follow(opened: Exchange, result: Any) -> Any:
    """Read a reply as the program does. The program gets the SDK's own object, but for a bare generator."""
    with opened.session.guard():
        if inspect.isgenerator(result) or inspect.isasyncgen(result):
            return _watched(opened, result, lambda chunk: orjson.loads(chunk.body))
        # Other instrumentation may have put a proxy around it.
        inner = inspect.unwrap(result)
        if hasattr(type(inner), "__stream__"):
            inner._iterator = _watched(opened, inner._iterator, lambda chunk: chunk)
            _after(inner, "close", lambda _: opened.end(GeneratorExit()))
        elif hasattr(inner, "http_response") and not inner.http_response.is_closed:
            followed: list[object] = []

            def parsed(value: Any) -> None:
                if not followed:
                    followed.append(None)
                    _follow(opened, value)

            _after(inner, "parse", parsed)
            _after(inner, "close", lambda _: opened.end(GeneratorExit() if followed else None))
        else:
            if hasattr(inner, "http_response"):
                inner = orjson.loads(inner.http_response.content)
            elif hasattr(inner, "body"):
                inner = orjson.loads(inner.body or "{}")
            opened.take(inner)
            opened.end(None)
    return result


def _watched(opened: Exchange, chunks: Any, decode: Callable[[Any], Any]) -> Any:
    watch = Watch(
        opened.session, lambda _, error: opened.end(error), lambda chunk: opened.take(decode(chunk))
    )
    return (AsyncStream if hasattr(chunks, "__anext__") else Stream)(chunks, watch)


def _after(target: Any, method: str, then: Callable[[Any], object]) -> None:
    if (original := getattr(target, method, None)) is None:
        return

    def plain(*args: Any, **kwargs: Any) -> Any:
        then(result := original(*args, **kwargs))
        return result

    async def coroutine(*args: Any, **kwargs: Any) -> Any:
        then(result := await original(*args, **kwargs))
        return result

    setattr(target, method, coroutine if inspect.iscoroutinefunction(original) else plain)
