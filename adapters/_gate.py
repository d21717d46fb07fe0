"""A declared workspace: selections and updates, read off the changes to shared state."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from gwtrace import Run

from ._declaration import MAPPING, Declaration, get
from ._matching import Contents
from ._pool import Offer, Pool
from ._state import UNKNOWN, Step


@dataclass
class Paused:
    """What a checkpoint does not say, kept for the run that resumes it."""

    open: list[Offer]
    losers: list[Offer]
    held: set[object]
    selector: str | None


class Gate:
    """Candidates are recorded with their selection, when their last scores and vetoes are known."""

    def __init__(self, run: Run, declared: Declaration, name: str, ids: Iterator[str]) -> None:
        self.declared = declared
        self.workspace = run.workspace(name, k=declared.k, capacity=declared.capacity, policy=declared.policy)
        self.selector = declared.selector
        self.held: dict[object, Offer] = {}
        self.winners: list[Offer] = []
        self.losers: list[Offer] = []
        self.decisions = 0
        self._uncommitted: list[Offer] = []
        self._older_prose: set[str] = set()
        self._recent_prose: set[str] = set()
        self._ids = ids

    def begin(self, pool: Pool, values: Mapping[str, Any], by: str) -> None:
        """W as an agent finds it. Until the first selection, that is carried over."""
        now = self._entries(pool, values.get(self.declared.key), by)
        if self.decisions:
            return self._commit(pool, now, by)
        if gone := [self.held.pop(whole).item for whole in list(self.held) if whole not in now]:
            self.workspace.current.commit(remove=gone, by=by, op="restore")
        for whole, entry in now.items():
            if whole not in self.held:
                self.held[whole] = entry
                entry.item = self.workspace.restore(self._content(entry), by=by, item=next(self._ids))

    def pause(self, pool: Pool) -> Paused:
        losers = dict.fromkeys(self.losers + [each for each in pool.offers() if each.lost_in is not None])
        return Paused(list(pool.open), list(losers), set(self.held), self.selector)

    def resume(self, pool: Pool, paused: Paused | None) -> None:
        """Take up a cycle that an earlier run began. Without `paused`, only what the state proves."""
        standing = pool.offers()
        if paused is None:
            held = {entry.says for entry in self.held.values()}
            modules = [get(offer.entry, self.declared.module) for offer in standing]
            if not held:
                pool.open = standing
            elif len(set(map(str, modules))) == len(modules) and any(each.says in held for each in standing):
                self.losers = [offer for offer in standing if offer.says not in held]
        else:
            self.selector = paused.selector
            unclaimed = {offer.whole: offer for offer in standing}

            def carry(offer: Offer) -> Offer:
                found = unclaimed.pop(offer.whole, None) or replace(offer, item="", lost_in=None)
                found.origin = offer.origin
                return found

            pool.open = [carry(offer) for offer in paused.open]
            self.losers = [carry(offer) for offer in paused.losers]
            if paused.held != set(self.held):
                edits = [entry.item for whole, entry in self.held.items() if whole not in paused.held]
                self.workspace.run.intervention("state_edit", items=edits, basis="inferred")
        for offer in self.losers:
            offer.lost_in = -1

    def advance(self, pool: Pool, step: Step, settled: Collection[str] = ()) -> None:
        """Take in a step. `settled` are nested agents whose selections are already recorded."""
        declared = self.declared
        fresh, dropped = pool.advance(step)
        fresh = [offer for offer in fresh if offer.origin not in settled]
        writer = (step.writers(declared.key) or [step.default_writer])[0]
        now = self._entries(pool, step.values.get(declared.key), writer)
        by_reducer = declared.key in pool.standing
        selector = "reducer" if by_reducer and fresh else None if settled else self._selector(pool, step, now)
        if selector is not None:
            self._open(pool, [offer for offer in fresh if by_reducer or offer.origin == selector])
            fresh = [offer for offer in fresh if offer not in pool.open]
            standing = pool.offers() + [offer for offer, _ in dropped]
            if declared.selected is None:
                self._decide(pool, selector, self._entering(now), now, standing)
            else:
                named = self._entries(pool, step.values.get(declared.selected), selector)
                wrote = declared.selected in step.writes
                self._decide(pool, selector, named.values() if wrote else (), {}, standing)
        self._commit(pool, now, selector if by_reducer and selector else writer)
        for offer, by in dropped:
            offer.withdrawn_by = by
        self._open(pool, fresh)

    def finish(self, pool: Pool, complete: bool) -> None:
        """Record the proposals that no selection followed."""
        if complete:
            self.close_if_cleared(pool)
        if pool.open:
            self.workspace.cycle()
            for offer in pool.open:
                self._propose(offer, get(offer.entry, self.declared.eligible))
            self.losers, pool.open = [], []

    def found_in(
        self, pool: Pool, value: Contents, given: Collection[str], prose: bool
    ) -> tuple[list[str], list[Offer]]:
        """The ids of the admitted items that `value` contains, and the losers that it contains.

        Prose that was seen before a cycle's proposals, such as an earlier message, is not from its losers.
        """
        admitted = [*self.held.values(), *self.winners]
        items = [offer.item for offer in admitted if value.has(offer.parts)]
        if prose and not pool.open:
            self._recent_prose |= value.texts - self._older_prose
        if not (lost := self.losers + [each for each in pool.offers() if each.lost_in is not None]):
            return items, []
        if prose:
            value = value.without(self._older_prose)
        explains = [offer.all_parts for offer in admitted]
        again = {offer.says for offer in pool.open}
        losers: dict[object, Offer] = {}
        for offer in lost:
            judged = offer.says not in again and offer.says not in losers
            if judged and value.has_beyond(offer.parts, explains, given, prose):
                losers[offer.says] = offer
        return items, list(losers.values())

    def loser_id(self, offer: Offer) -> str:
        """A proposal that lost earlier, and that the selector has passed over since, loses this cycle too."""
        if offer.lost_in != self.workspace.current.number or not self.decisions:
            carried = not self.decisions
            cycle = self.workspace.cycle() if carried else self.workspace.current
            self._propose(offer, False, basis="inferred", attributes={"carried_over": True})
            offer.lost_in = cycle.number
            if carried:
                self.decisions += 1
                cycle.select(
                    [], by=self.selector or UNKNOWN, basis="inferred", attributes={"carried_over": True}
                )
        return offer.item

    def _selector(self, pool: Pool, step: Step, now: dict[object, Offer]) -> str | None:
        """Who made a selection in this step. Any other change to W belongs to the last one."""
        declared = self.declared
        writers = step.writers(declared.selected or declared.key)
        changes = bool(writers if declared.selected else self._entering(now))
        known = next((each for each in step.ran if self.selector in (each, each.rpartition("/")[2])), None)
        # The selector may be a nested agent, in which whoever writes the result decides.
        known = known or next((each for each in writers if f"/{self.selector}/" in f"/{each}"), None)
        if known is not None:
            return known if pool.open or changes else None
        if declared.selector is not None or not (writers or changes):
            return None
        if changes:
            decides = bool(pool.open or declared.selected) or not self.decisions
        else:
            decides = bool(pool.open) and self.selector is None and len(now) == len(self.held)
        if decides and changes and writers:
            self.selector = writers[0]
        return (writers or [step.default_writer])[0] if decides else None

    def _open(self, pool: Pool, fresh: list[Offer]) -> None:
        if fresh:
            self.close_if_cleared(pool)
            pool.open += fresh

    def close_if_cleared(self, pool: Pool) -> None:
        """Every proposal was taken away and none entered W: nothing was admitted."""
        if pool.open and all(offer.withdrawn_by for offer in pool.open):
            self._decide(pool, pool.open[-1].withdrawn_by or UNKNOWN, (), {}, [])

    def _decide(
        self, pool: Pool, by: str, chosen: Iterable[Offer], now: dict[object, Offer], standing: list[Offer]
    ) -> None:
        offers, pool.open = pool.open, []
        winners: list[Offer] = []
        for entry in chosen:
            for choices in (offers, standing[::-1]):
                if found := self._sources(entry, [each for each in choices if each not in winners]):
                    winners += found
                    break
        offers += [offer for offer in winners if offer not in offers]
        # An incumbent that is proposed again and stays may have won, or may have been passed over.
        present = {entry.says for entry in now.values()}
        staying = {entry.says: entry for entry in self.held.values() if entry.says in present}
        # Winners that are named apart from W are decided before W changes.
        named = {entry.says: entry.item for entry in self.held.values() if self.declared.selected}
        taken = {offer.says for offer in winners} | staying.keys() | named.keys()
        vetoes = not all(offer.withdrawn_by for offer in offers)
        eligible = {offer: get(offer.entry, self.declared.eligible) for offer in offers}
        for offer in offers:
            offer.item = named.pop(offer.says, "") if offer in winners else ""
            if offer not in winners and (offer.says in taken or (vetoes and offer.withdrawn_by)):
                eligible[offer] = False
        rivals = [each for each in offers if each not in winners and eligible[each] in (None, True)]
        bar = max(map(self._rank, rivals), default=float("-inf"))
        for offer in sorted(offers, key=self._rank, reverse=True):
            if offer not in winners and (incumbent := staying.pop(offer.says, None)):
                offer.item = incumbent.item
                if len(winners) < (self.declared.k or len(offers)) and self._rank(offer) >= bar:
                    winners.append(offer)
                    eligible[offer] = None
        cycle = self.workspace.cycle()
        for offer in offers:
            self._propose(offer, eligible[offer])
            offer.lost_in = None if offer in winners or offer.says in taken else cycle.number
        for offer in standing:
            if offer.says in taken:
                offer.lost_in = None
        self._older_prose |= self._recent_prose
        self._recent_prose.clear()
        basis = "inferred" if self.declared.selected is None else None
        cycle.select([offer.item for offer in winners], by=by, basis=basis)
        self.decisions += 1
        self.winners, self.losers = winners, [offer for offer in offers if offer.lost_in is not None]
        self._uncommitted = list(winners)

    def _commit(self, pool: Pool, now: dict[object, Offer], by: str) -> None:
        if list(now) == list(self.held):
            return
        entering = self._entering(now)
        leaving = [entry for whole, entry in self.held.items() if whole not in now]
        for whole, entry in now.items():
            if whole in self.held:
                now[whole] = self.held[whole]
            elif entry not in entering:
                earlier = next(each for each in self.held.values() if each.says == entry.says)
                entry.item = earlier.item
        residents, self.held = list(self.held.values()), now
        kept = {entry.item for entry in now.values()}
        removed = list(dict.fromkeys(entry.item for entry in leaving if entry.item not in kept))
        cycle, added = self.workspace.current if entering or removed else None, []
        for entry in entering:
            assert cycle is not None
            sources = self._sources(entry, self._uncommitted + self.losers + self.winners + residents)
            self._uncommitted = [offer for offer in self._uncommitted if offer not in sources]
            if len(sources) == 1 and sources[0].says == entry.says and sources[0] not in residents:
                offer = sources[0]
                entry.item = offer.item if offer.lost_in is None else self.loser_id(offer)
                if entry.item not in kept:
                    added.append(entry.item)
                continue
            if not sources and self.declared.selected is not None:
                sources, self._uncommitted = self._uncommitted, []
            inputs = [offer.item if offer.lost_in is None else self.loser_id(offer) for offer in sources]
            how: dict[str, Any] = {"basis": "inferred"} if inputs else {"op": "append"}
            entry.item = self.workspace.current.merge(
                self._content(entry), inputs=inputs, by=by, remove=removed, item=next(self._ids), **how
            )
            removed = []
        if added or removed:
            self.workspace.current.commit(added, removed, by=by)

    def _entries(self, pool: Pool, value: Any, by: str) -> dict[object, Offer]:
        """The distinct entries of a key. They are digested anew, so that a change in place shows."""
        found = pool.split(value)
        if isinstance(value, MAPPING) and value and not (len(found) == 1 and found[0] is value):
            whole = pool.offer(value, by)
            if any(each.says == whole.says for each in (*pool.open, *self.winners, *self.held.values())):
                found = [value]
        return {offer.whole: offer for offer in (pool.offer(entry, by) for entry in found)}

    def _entering(self, now: dict[object, Offer]) -> list[Offer]:
        """An entry that replaces one with the same content, as when a score decays, is not new."""
        leaving = {entry.says for whole, entry in self.held.items() if whole not in now}
        return [entry for whole, entry in now.items() if whole not in self.held and entry.says not in leaving]

    def _sources(self, entry: Offer, offers: list[Offer]) -> list[Offer]:
        """The proposal that an entry of W is, or else those whose content it contains."""
        if same := [offer for offer in offers if offer.says == entry.says]:
            return [max(same, key=lambda o: (o in self._uncommitted, o.whole == entry.whole, self._rank(o)))]
        found: list[Offer] = []
        inside = entry.all_parts
        for offer in sorted(offers, key=lambda each: -inside.overlap(each.parts)):
            if inside.has_beyond(offer.parts, [each.all_parts for each in found], (), prose=False):
                found.append(offer)
        return found

    def _propose(self, offer: Offer, eligible: Any, **fields: Any) -> None:
        offer.item = self.workspace.current.propose(
            get(offer.entry, self.declared.module) or offer.origin,
            self._content(offer),
            score=get(offer.entry, self.declared.score),
            item=offer.item or next(self._ids),
            eligible=eligible,
            **fields,
        )

    def _rank(self, offer: Offer) -> float:
        try:
            return float(get(offer.entry, self.declared.score))
        except (TypeError, ValueError):
            return float("-inf")

    def _content(self, offer: Offer) -> Any:
        """Instances of a nested agent compete apart: one's winner is no copy of another's loser."""
        name = self.workspace.name
        return offer.content if name == self.declared.key else {name: offer.content}
