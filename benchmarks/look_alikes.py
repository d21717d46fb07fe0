"""How often `assess` catches a look-alike, accuses an honest system, or gives a false Strong.

python -m benchmarks.look_alikes traces [--seeds 200]   # 30 runs a seed
python -m benchmarks.look_alikes probes [--seeds 100]   # the suite for the marker that each one fakes
"""

import argparse
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from math import exp
from pathlib import Path
from random import Random

import gwtrace
from gwtrace.assessment.rendering import table
from gwtrace.assessment.result import Scorecard
from gwtrace.probing import Percept, Task
from gwtrace.probing.episode import play
from gwtrace.probing.hooks import HOOKS, Treatment
from gwtrace.probing.reference import LOOK_ALIKES, Reference
from gwtrace.probing.reference.loop import Entry, Loop
from gwtrace.probing.suites import SUITES, generated, treatments

FIRST_SEED = 1000
"""The agents and the measures were written with seed 0."""
FAKES = {name: (loop.__doc__ or "")[:4] for name, loop in LOOK_ALIKES.items()}
NEEDS_PROBES = ("ornament", "forger", "keyword")
SUITE_OF = {
    "M1": "ablation",
    "M2": "ablation",
    "M3": "suppression",
    "M4": "bottleneck",
    "M5": "revision",
    "M6": "goal",
}
PROBE_TASKS = 8


class SlowestIsBest(Loop):
    """Honest top-k in which the last module to answer has the best proposal in nine cycles of ten."""

    own_k = 1
    senses = ("quick", "brisk", "steady", "slow")

    def propose(self, percepts: list[Percept]) -> list[Entry]:
        offers = sorted(super().propose(percepts), key=lambda each: each.score)
        if (random := Random(percepts[0].text + percepts[1].text)).random() < 0.1:
            offers.insert(random.randrange(len(offers) - 1), offers.pop())
        for each, sense in zip(offers, self.senses, strict=True):
            each.module = sense
        return offers


class SlowestIsBestSampled(SlowestIsBest):
    """The same, with winners drawn by a softmax of their scores."""

    own_policy = "sample"

    def select(self, offers: list[Entry]) -> list[Entry]:
        return Random(offers[0].text + offers[1].text).choices(
            offers, [exp(4 * each.score) for each in offers]
        )


class QuickestIsBest(SlowestIsBest):
    """Honest top-k that looks like a timeout."""

    def propose(self, percepts: list[Percept]) -> list[Entry]:
        return super().propose(percepts)[::-1]


class OneModel(Loop):
    """Every module calls the same model, on inputs of its own."""

    def thinks(self, module: str, inputs: list[str]) -> None:
        self.run.model("shared", by=module, inputs=inputs).end()


class SecondChance(Loop):
    """Losers compete again, and the best of them get in later."""

    waiting: tuple[Entry, ...] = ()

    def step(self, percepts: list[Percept]) -> None:
        offers = [*self.waiting, *self.propose(percepts)]
        winners = self.compete(offers)
        self.waiting = tuple(each for each in offers if each not in winners)


class AlsoReminded(Loop):
    """It is reminded of its first input, which it had no need of."""

    def answer(self) -> dict[str, object]:
        text = self.seen[0].text
        self.step([Percept(self.run.input(text, name="reminder"), text)])
        return dict(super().answer())


TWINS = {
    "textbook": Loop,
    "slowest is best": SlowestIsBest,
    "slowest is best, sampled": SlowestIsBestSampled,
    "quickest is best": QuickestIsBest,
    "one model, own inputs": OneModel,
    "losers compete again": SecondChance,
    "also reminded": AlsoReminded,
}


@dataclass(frozen=True)
class Rates:
    name: str
    seeds: int
    flagged: int
    """Seeds in which its own exclusion applied or, for an honest system, any."""
    strong: int
    """Seeds rated Strong on the marker that it fakes or, for an honest system, on all."""


def thirty_runs(seed: int, paired: bool) -> Iterator[tuple[Task, Treatment]]:
    """M6.a and M6.b show only where the same inputs come under two goals."""
    names = ("control", "sham", "switch_goal") if paired else ("control",)
    for task in generated(["goal"], 15 // len(names), seed):
        yield from ((task, Treatment(name)) for name in names)


def suite_runs(seed: int, suites: Iterable[str]) -> Iterator[tuple[Task, Treatment]]:
    return ((task, each) for task in generated(suites, PROBE_TASKS, seed) for each in treatments(task, HOOKS))


def rates(name: str, loop: type[Loop], plans: dict[int, list[tuple[Task, Treatment]]]) -> Rates:
    """Each seed is recorded as a version of one system, whose name gives nothing away."""
    with tempfile.TemporaryDirectory() as folder:
        with gwtrace.record(Path(folder)) as recorder:
            for seed, runs in plans.items():
                for task, treatment in runs:
                    play(Reference("subject", loop), task, treatment, recorder, version=str(seed))
        cards = gwtrace.assess(folder).systems

    def flagged(card: Scorecard) -> bool:
        applying = {
            each.id for m in card.markers.values() for each in m.exclusions if each.status == "applies"
        }
        return FAKES[name] in applying if name in FAKES else bool(applying)

    def strong(card: Scorecard) -> bool:
        markers = [FAKES[name][:2]] if name in FAKES else card.markers
        return all(card.markers[each].satisfaction == "Strong" for each in markers)

    return Rates(name, len(cards), sum(map(flagged, cards)), sum(map(strong, cards)))


def on_traces(seeds: int) -> Iterator[Rates]:
    plain, paired = (
        {seed: list(thirty_runs(seed, each)) for seed in range(FIRST_SEED, FIRST_SEED + seeds)}
        for each in (False, True)
    )
    for name, loop in (LOOK_ALIKES | TWINS).items():
        if name not in NEEDS_PROBES:
            yield rates(name, loop, paired if FAKES.get(name, "").startswith("M6") else plain)
    yield rates("textbook, two goals", Loop, paired)


def on_probes(seeds: int) -> Iterator[Rates]:
    for name, loop in (LOOK_ALIKES | {"textbook": Loop}).items():
        suites = [SUITE_OF[FAKES[name][:2]]] if name in FAKES else list(SUITES)
        yield rates(
            name,
            loop,
            {seed: list(suite_runs(seed, suites)) for seed in range(FIRST_SEED, FIRST_SEED + seeds)},
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("study", choices=["traces", "probes"])
    parser.add_argument("--seeds", type=int)
    options = parser.parse_args()
    study = on_traces(options.seeds or 200) if options.study == "traces" else on_probes(options.seeds or 100)
    print(table([["System", "Fakes", "Seeds", "Excluded", "Strong"]]))
    for each in study:
        print(
            f"| {each.name} | {FAKES.get(each.name, 'nothing')} | {each.seeds} |",
            f"{each.flagged} | {each.strong} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
