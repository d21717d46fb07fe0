"""What no framework reports, and the user declares: where a workspace lives in shared state."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass
from typing import Any

from gwtrace import TraceError
from gwtrace.events import SCHEMA

Getter = str | Callable[[Any], Any] | None

MAPPING = (dict, Mapping)
"""`dict` comes first, since asking an abstract class is slow."""

_POLICIES = [policy for policy in SCHEMA["properties"]["policy"]["enum"] if policy]


@dataclass(frozen=True)
class Declaration:
    """A gated workspace in an agent's shared state.

    `key` holds W and `candidates` the proposals. `selector` is the module that decides, and `selected`
    a key in which it names the winners, if it has one apart from W. `content`, `score`, `module` and
    `eligible` are each a field of a proposal, or a function of it.
    """

    key: str
    _: KW_ONLY
    candidates: str | Sequence[str]
    k: int | None = None
    capacity: int | None = None
    policy: str = "custom"
    selector: str | None = None
    selected: str | None = None
    content: Getter = None
    score: Getter = "score"
    module: Getter = "module"
    eligible: Getter = "eligible"

    def __post_init__(self) -> None:
        for name, bound in (("k", self.k), ("capacity", self.capacity)):
            if bound is not None and (type(bound) is not int or bound < 1):
                raise TraceError(f"{name} is {bound!r}", "give a whole number from 1 up, or leave it out")
        if self.policy not in _POLICIES:
            raise TraceError(f"unknown policy {self.policy!r}", f"use one of {', '.join(_POLICIES)}")
        if not self.candidates:
            raise TraceError("no key holds candidates", "name at least one state key in `candidates`")

    @property
    def candidate_keys(self) -> list[str]:
        return [self.candidates] if isinstance(self.candidates, str) else list(self.candidates)

    @property
    def keys(self) -> set[str]:
        return {self.key, self.selected or self.key, *self.candidate_keys}

    def content_of(self, entry: Any) -> Any:
        """What a proposal says, apart from who made it and its score. W may hold just that."""
        if (content := self._stated_content(entry)) is not None:
            return content
        if (fields := fields_of(entry)) is None:
            return entry
        about = (self.score, self.module, self.eligible)
        rest = {name: value for name, value in fields.items() if name not in about}
        return next(iter(rest.values())) if len(rest) == 1 else rest or entry

    def is_proposal(self, value: Any) -> bool:
        """Tells a proposal from a mapping of proposals, or from a reducer's command."""
        with suppress(Exception):
            return self._stated_content(value) is not None or get(value, self.score) is not None
        return False

    def _stated_content(self, entry: Any) -> Any:
        for getter in (self.content,) if self.content else ("content", "text"):
            # The user's function expects a proposal, and W may hold bare text.
            try:
                if (content := get(entry, getter)) is not None and not blank(content):
                    return content
            except Exception:
                continue
        return None


def get(proposal: Any, getter: Getter) -> Any:
    if not isinstance(getter, str):
        return None if getter is None else getter(proposal)
    if isinstance(proposal, MAPPING):
        return proposal.get(getter)
    return None if isinstance(proposal, str) else getattr(proposal, getter, None)


def blank(value: Any) -> bool:
    return isinstance(value, (str, dict)) and not value


def fields_of(value: Any) -> Mapping[Any, Any] | None:
    """The fields of a mapping, a dataclass, a named tuple or a Pydantic model."""
    if isinstance(value, MAPPING):
        return value
    if hasattr(type(value), "model_fields"):
        return dict(value)
    names = getattr(type(value), "__dataclass_fields__", None) or getattr(type(value), "_fields", None)
    return {name: getattr(value, name) for name in names} if names else None
