"""The keys that hold candidates: which proposals are new, which still stand, and who made them."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ._declaration import MAPPING, Declaration, blank
from ._matching import Contents
from ._state import Step, align, entries

Digest = Callable[[Any], str | None]


@dataclass(eq=False)
class Offer:
    """A proposal, or an entry of W."""

    entry: Any
    content: Any
    whole: object
    """Equal for equal entries."""
    says: object
    """Equal for equal content."""
    origin: str
    item: str = ""
    """Its id in this run, once it has one."""
    withdrawn_by: str | None = None
    lost_in: int | None = None
    """The latest cycle that it lost, or -1 for a selection before this run."""

    @cached_property
    def parts(self) -> Contents:
        return Contents(self.content)

    @cached_property
    def all_parts(self) -> Contents:
        return Contents(self.entry)


class Pool:
    """`standing` mirrors the keys. `open` are the proposals that no selection has judged yet."""

    def __init__(self, declared: Declaration, digest: Digest) -> None:
        self.declared = declared
        self._digest = digest
        self.standing: dict[str, list[Offer]] = {key: [] for key in declared.candidate_keys}
        self.open: list[Offer] = []

    def offers(self) -> list[Offer]:
        return [offer for offers in self.standing.values() for offer in offers]

    def offer(self, entry: Any, origin: str) -> Offer:
        content = self.declared.content_of(entry)
        whole = self._digest(entry) or id(entry)
        says = whole if content is entry else self._digest(content) or id(content)
        return Offer(entry, content, whole, says, origin)

    def split(self, value: Any) -> list[Any]:
        """The proposals in a key: a list of them, a mapping of them, or one."""
        if isinstance(value, MAPPING) and not self.declared.is_proposal(value):
            value = [entry for each in value.values() for entry in entries(each)]
        elif isinstance(value, set | frozenset):
            value = list(value)
        return [entry for entry in entries(value) if entry is not None and not blank(entry)]

    def advance(self, step: Step) -> tuple[list[Offer], list[tuple[Offer, str]]]:
        """Take in a step. Returns the new proposals, and those taken out, each with who did so."""
        fresh: list[Offer] = []
        dropped: list[tuple[Offer, str]] = []
        for key, before in self.standing.items():
            old, new = [offer.entry for offer in before], self.split(step.values.get(key))
            kept, places, gone = align(old, new, self._digest)
            if not places and not gone and key not in step.writes:
                continue
            writer = (step.writers(key) or [step.default_writer])[0]
            tail = [
                self.offer(entry, writer) if place is None else before[place]
                for entry, place in zip(new[kept:], places, strict=True)
            ]
            for offer, entry in zip(tail, new[kept:], strict=True):
                offer.entry = entry
            arrived = [offer for offer, place in zip(tail, places, strict=True) if place is None]
            left = [before[place] for place in gone]
            self.standing[key] = before[:kept] + tail
            fresh += self._proposed(key, step, old, new, arrived, left)
            dropped += [(offer, writer) for offer in left]
        return fresh, dropped

    def _proposed(
        self, key: str, step: Step, old: list[Any], new: list[Any], arrived: list[Offer], left: list[Offer]
    ) -> list[Offer]:
        """A write is what a module said, and the state is what the reducer made of it."""
        unclaimed: defaultdict[object, list[Offer]] = defaultdict(list)
        for offer in arrived:
            unclaimed[offer.says].append(offer)
        digested = {id(offer.entry): offer for offer in arrived}
        fresh: list[Offer] = []
        echoes: set[int] = set()
        for module, value in step.writes.get(key, ()):
            written = self.split(value)
            extends = module in step.nested or len(old) < len(written) == len(new)
            if old and extends and not align(old, written[: len(old)], self._digest)[2]:
                echoes.update(map(id, written[: len(old)] if len(new) > len(written) else ()))
                written = written[len(old) :]
            for entry in written:
                known = digested.pop(id(entry), None)
                said = known if known and known in unclaimed[known.says] else self.offer(entry, module)
                if twins := unclaimed[said.says]:
                    offer = next((each for each in twins if each.whole == said.whole), twins[0])
                    twins.remove(offer)
                    offer.origin = module
                    fresh.append(offer)
                elif same := [each for each in self.standing[key] if each.whole == said.whole]:
                    fresh += [each for each in same if each.origin == module and each not in self.open][:1]
                elif key == self.declared.key or self.declared.is_proposal(said.entry):
                    said.withdrawn_by = None if key == self.declared.key else "reducer"
                    fresh.append(said)
        fresh += [offer for twins in unclaimed.values() for offer in twins if id(offer.entry) not in echoes]
        return [offer for offer in fresh if offer.withdrawn_by or not self._revises(offer, left)]

    def _revises(self, offer: Offer, left: list[Offer]) -> bool:
        """Another module's rewrite of a proposal, such as a critic's score, is still that proposal."""
        for earlier in left:
            if earlier.says == offer.says and earlier.origin != offer.origin:
                if any(each.says == offer.says and each.origin == offer.origin for each in left):
                    return False
                left.remove(earlier)
                offer.origin, offer.item, offer.lost_in = earlier.origin, earlier.item, earlier.lost_in
                self.open = [offer if each is earlier else each for each in self.open]
                return True
        return False
