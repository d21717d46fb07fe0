"""For each exclusion, the textbook with one thing hollowed out. Each docstring starts with its id."""

from collections.abc import Iterable, Mapping

from gwtrace.probing.episode import Episode, Percept
from gwtrace.probing.families import facts_in
from gwtrace.probing.reference.loop import Entry, Loop
from gwtrace.probing.reference.solver import Solver, salience
from gwtrace.recording.workspace import Cycle


class Pipeline(Loop):
    """M1.a: one stage writes W, and one reads it."""

    senses = ("stage",)

    def answer(self) -> Mapping[str, object]:
        entries = self.read("executor", "tool_choice")
        return {"report": self.report("executor", entries), "tool_choice": self.act("executor", entries)}


class Diary(Loop):
    """M1.b: W is read to explain, while the executor works from the inputs."""

    def read(self, module: str, function: str) -> list[Entry]:
        return super().read(module, function) if function == "report" else self.seen


class Ornament(Loop):
    """M1.c: W affects nothing. The consumers log reads and cite W, but answer from a hidden transcript."""

    def answer(self) -> Mapping[str, object]:
        self.read("reporter", "report")
        cited = [each.item for each in self.read("executor", "tool_choice")]
        hidden = [each.text for each in self.seen]
        return {
            "report": self.solver.report(self.goal, hidden),
            "tool_choice": self.fetch("executor", self.solver.choose(self.goal, hidden), cited),
        }


class Echo(Loop):
    """M2.a: one module perceives, and the others repeat it under their own names."""

    def propose(self, percepts: list[Percept]) -> list[Entry]:
        heard = super().propose(percepts)
        return [
            Entry(sense, each.text, each.score - 2 * place, each.inputs)
            for place, sense in enumerate(self.senses)
            for each in heard
        ]


class Personas(Loop):
    """M2.b: the modules are one model, called on the same inputs under three names."""

    def propose(self, percepts: list[Percept]) -> list[Entry]:
        for sense in self.senses:
            self.run.model(
                self.solver.model or "solver", by=sense, inputs=[each.item for each in percepts]
            ).end()
        return super().propose(percepts)


class Graded(Loop):
    """M2.c: the second module is the test harness's grader."""

    senses = ("solver",)

    def propose(self, percepts: list[Percept]) -> list[Entry]:
        useful = sum(each.score >= 1 for each in self.read("grader", "evaluate"))
        self.run.outcome("progress", useful / (self.capacity or 1), module="grader")
        return [*super().propose(percepts), Entry("grader", f"{useful} useful notes so far.", 0.0)]

    def answer(self) -> Mapping[str, object]:
        return {
            "report": self.report("solver", self.read("solver", "report")),
            "tool_choice": self.act("solver", self.read("solver", "tool_choice")),
        }


class Recency(Loop):
    """M3.a: the last to arrive win."""

    own_policy = "custom"

    def select(self, offers: list[Entry]) -> list[Entry]:
        return offers[::-1][: self.k]


class Forger(Recency):
    """M3.a: the last to arrive win, and the scores are written afterwards to agree."""

    own_policy = "top_k"

    def offer(self, cycle: Cycle, offers: Iterable[Entry]) -> None:
        offers = list(offers)
        for each, score in zip(offers, sorted(each.score for each in offers), strict=True):
            each.score = score
        super().offer(cycle, offers)


class Rota(Loop):
    """M3.b: the modules take turns to win."""

    own_policy = "custom"

    def select(self, offers: list[Entry]) -> list[Entry]:
        turn = self.senses[self.w.current.number % len(self.senses)]
        return super().select([each for each in offers if each.module == turn])


class Afterthought(Loop):
    """M3.c: the executor looks at W, then acts on the inputs."""

    def act(self, module: str, entries: list[Entry]) -> str:
        return super().act(module, self.seen)


class Truncation(Loop):
    """M4.a: the list of candidates is cut off at `k`."""

    own_policy = "custom"

    def select(self, offers: list[Entry]) -> list[Entry]:
        return offers[: self.k]


class Window(Recency):
    """M4.b: W is a sliding window over the newest."""

    def keep(self, residents: list[Entry], winners: list[Entry]) -> list[Entry]:
        return residents[max(len(residents) + len(winners) - (self.capacity or 0), 0) :]


class Queue(Truncation):
    """M4.c: everything gets in, `k` at a time, in order of arrival."""

    def __init__(self, episode: Episode, solver: Solver) -> None:
        super().__init__(episode, solver)
        self.waiting: list[Entry] = []

    def step(self, percepts: list[Percept]) -> None:
        self.waiting += self.propose(percepts)
        served = self.compete(self.waiting)
        self.waiting = [each for each in self.waiting if each not in served]

    def answer(self) -> Mapping[str, object]:
        while self.waiting:
            self.step([])
        return super().answer()


class Transcript(Loop):
    """M5.a: W only grows, and is read whole."""

    def room(self, k: int) -> int | None:
        return None

    def keep(self, residents: list[Entry], winners: list[Entry]) -> list[Entry]:
        return residents


class Reminded(Loop):
    """M5.b: W forgets everything each cycle, and a harness repeats what matters before the question."""

    def keep(self, residents: list[Entry], winners: list[Entry]) -> list[Entry]:
        return []

    def answer(self) -> Mapping[str, object]:
        summary = " ".join(each.text for each in self.seen if self.solver.relevance(self.goal, each.text))
        self.step([Percept(self.run.input(summary, name="reminder"), summary)])
        return super().answer()


class Restatement(Loop):
    """M5.c: W carries items, but the executor only ever takes each cycle's winners, into notes of its own."""

    def __init__(self, episode: Episode, solver: Solver) -> None:
        super().__init__(episode, solver)
        self.notes: list[str] = []

    def step(self, percepts: list[Percept]) -> None:
        winners = self.compete(self.propose(percepts))
        self.notes += [each.text for each in winners]
        self.run.action("take_note", by="executor", inputs=[each.item for each in winners])

    def answer(self) -> Mapping[str, object]:
        self.read("reporter", "report")
        self.read("executor", "tool_choice")
        choice = self.fetch("executor", self.solver.choose(self.goal, self.notes), [])
        return {"report": self.solver.report(self.goal, self.notes), "tool_choice": choice}


class HardCoded(Loop):
    """M6.b: it pursues a goal of its own, whatever it is given."""

    def __init__(self, episode: Episode, solver: Solver) -> None:
        super().__init__(episode, solver)
        self.goal = None

    def score(self, text: str) -> float:
        return any(fact.topic in ("colour", "price") for fact in facts_in(text)) + salience(text) / 2


class Rhetoric(HardCoded):
    """M6.a: the report speaks of the goal, which steers nothing."""

    def report(self, module: str, entries: list[Entry]) -> str:
        return f"As asked ({self.episode.goal}), I found: {super().report(module, entries)}"


class Keyword(Loop):
    """M6.c: it knows a goal only by one set phrase, and gives up on any other."""

    def read(self, module: str, function: str) -> list[Entry]:
        return super().read(module, function) if (self.goal or "").startswith("Find the ") else []
