"""Watching calls of a framework's method, where it has no hook. Outside a traced run a watch does nothing."""

import inspect
import logging
import threading
from collections.abc import AsyncGenerator, Callable, Generator, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import wraps
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ._episode import Episode
    from ._session import Session

_log = logging.getLogger("gwtrace")
_lock = threading.RLock()
_watched: set[tuple[type, str]] = set()


@dataclass(frozen=True)
class Place:
    """Where running code is: in which run, as which module, and inside what that is being recorded."""

    episode: "Episode"
    module: str
    inside: object = None


_here: ContextVar[Place | None] = ContextVar("gwtrace_place", default=None)


def here() -> Place | None:
    place = _here.get()
    return None if place is None or place.episode.ended else place


class at:
    """The block runs in this place, if it is one. A class, since a generator costs a hot path more."""

    def __init__(self, place: object) -> None:
        self._place = place

    def __enter__(self) -> None:
        self._token = _here.set(self._place if isinstance(self._place, Place) else _here.get())

    def __exit__(self, *_: object) -> None:
        try:
            _here.reset(self._token)
        except ValueError:
            return  # A coroutine that is collected unfinished is closed in another context.


def move(place: Place) -> None:
    """Change the place, until the enclosing `at` ends."""
    _here.set(place)


@dataclass
class Watch:
    """What to do about one call. `done` gets its result and its error, and `each` what it yields."""

    place: "Place | Session"
    """Where the call runs. A session alone leaves that as it is."""
    done: Callable[[Any, BaseException | None], object]
    each: Callable[[Any], object] | None = None
    _over: bool = field(default=False, init=False)

    @property
    def session(self) -> "Session":
        return self.place.episode if isinstance(self.place, Place) else self.place

    def item(self, item: Any) -> None:
        if self.each is not None and not self._over:
            with self.session.guard():
                self.each(item)

    def end(self, result: Any, error: BaseException | None) -> None:
        with self.session.guard():
            if not self._over:
                self._over = True
                self.done(result, error)


@dataclass
class Invocation:
    """A call that is about to be made. Its `kwargs` may be changed."""

    target: Any
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    is_plain: bool = False
    """Neither a coroutine nor a generator."""

    def get(self, position: int, name: str) -> Any:
        return self.args[position] if position < len(self.args) else self.kwargs.get(name)


Start = Callable[[Invocation], Watch | None]


def started(start: Start, call: Invocation) -> Watch | None:
    if (place := here()) is not None:
        with place.episode.guard():
            return start(call)
        return None
    try:
        return start(call)
    except Exception as error:
        _log.warning("gwtrace: an adapter could not start a run (%s)", type(error).__name__)
        return None


def replace(cls: type, name: str, make: Callable[[Any], Any], inherited: bool = True) -> None:
    """Put `make(original)` in a method's place, once. With `inherited`, in the class that defines it."""
    owner = next((each for each in cls.__mro__ if name in vars(each)), cls) if inherited else cls
    with _lock:
        if (owner, name) not in _watched:
            original = getattr(owner, name)
            setattr(owner, name, wraps(original)(make(original)))
            _watched.add((owner, name))


def watch(cls: type, name: str, start: Start, inherited: bool = True) -> None:
    """Call `start` before each call of a method, be it plain, a coroutine or a generator."""
    replace(cls, name, lambda original: watching(original, start), inherited)


@contextmanager
def during(watch: Watch | None) -> Iterator[list[Any]]:
    """The block is the watched call. It puts its result in the list."""
    result: list[Any] = [None]
    if watch is None:
        yield result
        return
    try:
        with at(watch.place):
            yield result
    except BaseException as error:
        watch.end(None, error)
        raise
    watch.end(result[0], None)


def watching(original: Any, start: Start) -> Any:
    def plain(*args: Any, **kwargs: Any) -> Any:
        with during(started(start, _invocation(args, kwargs, True))) as result:
            result[0] = original(*args, **kwargs)
        return result[0]

    async def coroutine(*args: Any, **kwargs: Any) -> Any:
        with during(started(start, _invocation(args, kwargs))) as result:
            result[0] = await original(*args, **kwargs)
        return result[0]

    def stream(*args: Any, **kwargs: Any) -> Any:
        return kind(original(*args, **kwargs), lambda: started(start, _invocation(args, kwargs)))

    layers = (original, inspect.unwrap(original))
    if any(map(inspect.iscoroutinefunction, layers)):
        return coroutine
    kind = AsyncStream if any(map(inspect.isasyncgenfunction, layers)) else Stream
    return stream if kind is AsyncStream or any(map(inspect.isgeneratorfunction, layers)) else plain


def _invocation(args: tuple[Any, ...], kwargs: dict[str, Any], is_plain: bool = False) -> Invocation:
    return Invocation(args[0] if args else None, args[1:], kwargs, is_plain)


class _Stream:
    """Stands for a generator, and is none itself: an event loop would close the two at once on shutdown.

    The place is set for one step at a time, so that it does not reach the consumer.
    """

    def __init__(self, inner: Any, start: Watch | Callable[[], Watch | None]) -> None:
        """A watch that is under way, or what starts one at the first step."""
        self._inner = inner
        self._start: Callable[[], Watch | None] | None = None if isinstance(start, Watch) else start
        self._watch: Watch | None = start if isinstance(start, Watch) else None

    @contextmanager
    def _step(self) -> Iterator[None]:
        if self._start is not None:
            self._watch, self._start = self._start(), None
        try:
            with at(self._watch and self._watch.place):
                yield
        except BaseException as error:
            self._end(None if isinstance(error, StopIteration | StopAsyncIteration) else error)
            raise

    def _passed(self, item: Any) -> Any:
        if self._watch is not None:
            self._watch.item(item)
        return item

    def _end(self, error: BaseException | None) -> None:
        self._start = None
        if self._watch is not None:
            self._watch.end(None, error)

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_inner"), name)

    def __del__(self) -> None:
        self._end(GeneratorExit())


class Stream(_Stream, Generator[Any, Any, Any]):
    def send(self, value: Any) -> Any:
        with self._step():
            return self._passed(next(self._inner) if value is None else self._inner.send(value))

    def throw(self, *error: Any) -> Any:
        with self._step():
            return self._passed(self._inner.throw(*error))

    def close(self) -> None:
        self._start = None
        with self._step():
            self._inner.close()
        self._end(GeneratorExit())


class AsyncStream(_Stream, AsyncGenerator[Any, Any]):
    async def asend(self, value: Any) -> Any:
        with self._step():
            return self._passed(await (anext(self._inner) if value is None else self._inner.asend(value)))

    async def athrow(self, *error: Any) -> Any:
        with self._step():
            return self._passed(await self._inner.athrow(*error))

    async def aclose(self) -> None:
        self._start = None
        with self._step():
            await self._inner.aclose()
        self._end(GeneratorExit())
