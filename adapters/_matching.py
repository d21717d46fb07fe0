"""Whether arguments, a prompt or an entry of W really contain a proposal's content."""

from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from typing import Any

from gwtrace.adapters._declaration import fields_of

_SHORTEST_INSIDE = 4
"""Shorter text matches only a whole value: inside a sentence it would be chance."""


def _leaves(value: Any) -> Iterator[tuple[Any, Any]]:
    """Each text and number in a structure, with the name of its field."""
    stack: list[tuple[Any, Any]] = [(None, value)]
    visited: dict[int, Any] = {}
    while stack:
        name, value = stack.pop()
        if isinstance(value, str):
            yield name, " ".join(value.casefold().split())
        elif isinstance(value, int | float):
            yield name, value
        elif value is not None and id(value) not in visited:
            visited[id(value)] = value
            if hasattr(value, "content") and hasattr(value, "type"):
                stack.append((name, value.content))  # A chat message: its role and ids say nothing.
            elif (fields := fields_of(value)) is not None:
                stack.extend(fields.items())
            elif isinstance(value, list | tuple | set | frozenset):
                stack.extend((name, each) for each in value)


class Contents:
    """The texts and numbers in a value, apart from case and spacing."""

    def __init__(self, value: Any) -> None:
        self.pairs = set(_leaves(value))
        self.values = {leaf for _, leaf in self.pairs}
        self.texts = {leaf for leaf in self.values if isinstance(leaf, str) and leaf}

    @cached_property
    def joined(self) -> str:
        return "\n".join(self.texts)

    def has(self, content: "Contents") -> bool:
        return self._has_all(content) or any(self._has_text(text, self.joined) for text in content.texts)

    def unexplained(self, admitted: Iterable["Contents"]) -> str:
        """The text that is left once everything that admitted content accounts for is taken out."""
        rest = self.joined
        for text in sorted({text for each in admitted for text in each.texts}, key=len, reverse=True):
            if len(text) >= _SHORTEST_INSIDE:
                rest = rest.replace(text, "\n")
        return rest

    def has_beyond(
        self, content: "Contents", admitted: Collection["Contents"], rest: str, given: Collection[str]
    ) -> bool:
        """Whether `content` is here, and `admitted` does not explain it.

        One field of several is enough if it is the content's own: in nothing admitted, and not `given`
        in the task.
        """
        for text in content.texts:
            if any(text in each.texts for each in admitted) or (len(content.pairs) > 1 and text in given):
                continue
            wraps_winner = text in self.joined and any(t in text for each in admitted for t in each.texts)
            if self._has_text(text, self.joined if wraps_winner else rest):
                return True
        return self._has_all(content) and not any(each._has_all(content) for each in admitted)

    def _has_all(self, content: "Contents") -> bool:
        return bool(content.pairs) and all(
            leaf in self.values if name is None else (name, leaf) in self.pairs
            for name, leaf in content.pairs
        )

    def _has_text(self, text: str, within: str) -> bool:
        return text in self.texts or (len(text) >= _SHORTEST_INSIDE and _has_words(within, text))


def _has_words(within: str, text: str) -> bool:
    """`text` occurs, and not as a part of a longer word."""
    start = within.find(text)
    while start >= 0:
        end = start + len(text)
        if not _joins(within[start - 1 : start] + text[0]) and not _joins(text[-1] + within[end : end + 1]):
            return True
        start = within.find(text, start + 1)
    return False


def _joins(pair: str) -> bool:
    # Scripts from U+0E00 up, such as Thai and Chinese, put no space between words.
    return len(pair) == 2 and pair.isalnum() and max(pair) < "\u0e00"
