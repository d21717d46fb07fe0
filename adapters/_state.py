"""Shared state as an ungated workspace: its changes become items, updates and reads."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from operator import is_
from typing import Any

from gwtrace import Workspace

UNKNOWN = "unknown"


@dataclass
class Step:
    """One round of a framework's loop: who ran, what they wrote, and the state after reducers."""

    values: Mapping[str, Any]
    writes: Mapping[str, list[tuple[str, Any]]] = field(default_factory=dict)
    """For each key, its writers and what each wrote."""
    ran: Collection[str] = ()
    nested: Collection[str] = ()
    """Modules that are agents themselves. They write back what they were given, with their additions."""
    default_writer: str = UNKNOWN

    def writers(self, key: str) -> list[str]:
        return list(dict.fromkeys(module for module, _ in self.writes.get(key, ())))


def entries(value: Any) -> list[Any]:
    """A list's elements. Any other value is one entry."""
    if value is None:
        return []
    return list(value) if isinstance(value, list) or type(value) is tuple else [value]


def align(
    old: list[Any], new: list[Any], digest: Callable[[Any], object]
) -> tuple[int, list[int | None], list[int]]:
    """The length of the common prefix; for each later entry, its place in `old`; the places that are gone.

    Entries are compared by identity first, so a long history is never serialised again.
    """
    if len(new) >= len(old) and all(map(is_, old, new)):
        return len(old), [None] * (len(new) - len(old)), []
    places: list[int | None] = [None] * len(new)
    gone = dict.fromkeys(range(len(old)))
    for identify in (id, digest):
        if gone and None in places:
            free: defaultdict[object, list[int]] = defaultdict(list)
            for place in reversed(gone):
                free[identify(old[place])].append(place)
            free.pop(None, None)
            for index, entry in enumerate(new):
                if places[index] is None and (found := free.get(identify(entry))):
                    places[index] = place = found.pop()
                    del gone[place]
    return 0, places, list(gone)


class SharedState:
    """Each entry of each key is an item, and each step that changes any is a cycle.

    An item's content is `{key: entry}`. Every module is handed every key, so a list of rejected proposals
    would otherwise count as a copy that all of them used.
    """

    def __init__(self, workspace: Workspace, keys: Collection[str], ids: Iterator[str]) -> None:
        self.workspace = workspace
        self._ids = ids
        self._digest = workspace.run.recorder.digest
        self._entries: dict[str, list[Any]] = {key: [] for key in keys}
        self._items: dict[str, list[str]] = {key: [] for key in keys}

    def restore(self, values: Mapping[str, Any], by: str) -> None:
        for key in self._entries:
            self._entries[key] = entries(values.get(key))
            self._items[key] = [next(self._ids) for _ in self._entries[key]]
        if added := [item for items in self._items.values() for item in items]:
            self.workspace.current.commit(added, by=by, op="restore")

    def advance(self, step: Step) -> None:
        cycle = None
        for key, old in self._entries.items():
            self._entries[key] = new = entries(step.values.get(key))
            kept, places, gone = align(old, new, self._digest)
            items = self._items[key]
            removed = [items[place] for place in gone]
            tail = [next(self._ids) if place is None else items[place] for place in places]
            items[kept:] = tail
            if not removed and None not in places:
                continue
            cycle = cycle or self.workspace.cycle()
            writers = step.writers(key) or [step.default_writer]
            author = self._authors(step, key) if len(writers) > 1 else None
            added: dict[str, list[str]] = {}
            for entry, item, place in zip(new[kept:], tail, places, strict=True):
                if place is None:
                    module = author(entry) if author else writers[0]
                    cycle.propose(module, {key: entry}, item=item)
                    added.setdefault(module, []).append(item)
            for module, own in (added or {writers[0]: []}).items():
                cycle.commit(own, removed, by=module, attributes={"key": key})
                removed = []

    def read(self, module: str, function: str, keys: Collection[str]) -> None:
        """`module` was handed these keys. Which of them it used, no framework says."""
        seen = [key for key in self._items if key in keys]
        if any(self._items[key] for key in seen):
            whole = len(seen) == len(self._items)
            items = None if whole else [item for key in seen for item in self._items[key]]
            self.workspace.read(module, function=function, items=items, basis="inferred")

    def _authors(self, step: Step, key: str) -> Callable[[Any], str]:
        """Finds who wrote an entry. What a reducer made out of several writes is the reducer's."""
        written = [(entry, module) for module, value in step.writes[key] for entry in entries(value)]
        by_id: defaultdict[int, list[str]] = defaultdict(list)
        for entry, module in written:
            by_id[id(entry)].append(module)
        by_digest: dict[str | None, str] = {}

        def author(entry: Any) -> str:
            if modules := by_id.get(id(entry)):
                return modules.pop()
            if not by_digest:
                by_digest.update((self._digest(each), module) for each, module in written)
            return by_digest.get(self._digest(entry), "reducer")

        return author
