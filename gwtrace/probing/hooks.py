"""Where an experimenter can reach into an agent. With no treatment, each hook leaves things as they are."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from random import Random
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from gwtrace.probing.tasks import Task
    from gwtrace.recording.run import Run
    from gwtrace.recording.workspace import Cycle

T = TypeVar("T")

CONTENT_HOOKS = frozenset({"blank", "corrupt", "swap", "inject"})
SELECTOR_HOOKS = frozenset({"disable_selector", "randomise_selector", "shuffle_arrival", "set_k"})
GOAL_HOOKS = frozenset({"switch_goal", "reword_goal", "remove_goal"})
HOOKS = CONTENT_HOOKS | SELECTOR_HOOKS | GOAL_HOOKS | {"cut_consumer"}
EXPERIMENTER = "probe"


@dataclass(frozen=True)
class Treatment:
    name: str
    """A hook, `sham` or `control`."""
    k: int | None = None
    function: str | None = None

    def __str__(self) -> str:
        return "=".join(str(each) for each in (self.name, self.k, self.function) if each is not None)


@dataclass
class Hooks:
    """`Hooks()` is off, so an agent can call the same code in production."""

    treatment: Treatment = Treatment("control")
    run: "Run | None" = None
    task: "Task | None" = None
    random: Random = field(default_factory=Random)
    step: int = 0
    uses: int = 0

    def k(self, own: int | None) -> int | None:
        """The `k` to select with, and to declare. None means no bound."""
        if self._use("set_k", attributes={"k": self.treatment.k}):
            return self.treatment.k
        return None if self.treatment.name == "disable_selector" else own

    def policy(self, own: str | None) -> str | None:
        """The policy to declare. With None, record no selection."""
        return {"disable_selector": None, "randomise_selector": "sample"}.get(self.treatment.name, own)

    def arrivals(self, candidates: Sequence[T]) -> list[T]:
        """The order in which candidates reach the selector."""
        if len(candidates) > 1 and self._use("shuffle_arrival"):
            return self.random.sample(candidates, len(candidates))
        return list(candidates)

    def select(self, candidates: Sequence[T], selector: Callable[[list[T]], Sequence[T]]) -> list[T]:
        """The winners: the selector's, as many drawn by lot, or everyone."""
        if self._use("disable_selector"):
            return list(candidates)
        winners = list(selector(list(candidates)))
        return self.random.sample(candidates, len(winners)) if self._use("randomise_selector") else winners

    def cuts(self, function: str) -> bool:
        """Whether the consumer with this function must do without W."""
        return function == self.treatment.function and self._use("cut_consumer", function=function)

    def contents(self, cycle: "Cycle", held: Mapping[str, str]) -> dict[str, str]:
        """Call after each commit, with W's texts by item id. Returns and records what W now holds."""
        texts = self.altered(list(held.values()))
        if texts is None or self.run is None:
            return dict(held)
        kept: dict[str, str] = {}
        for item, text in held.items():
            if text in texts:
                texts.remove(kept.setdefault(item, text))
        new = {self.run.input(text, module=EXPERIMENTER): text for text in texts}
        cycle.intervene(
            self.treatment.name, new, [item for item in held if item not in kept], by=EXPERIMENTER
        )
        self.uses += 1
        return kept | new

    def altered(self, texts: list[str], since: bool = False) -> list[str] | None:
        """W's texts under the treatment, or None if it does nothing now. It records nothing.

        `corrupt` strikes in the last step but one, and also after it if `since`; `inject` in the last.
        """
        if self.task is None:
            return None
        left = len(self.task.steps) - 1 - self.step
        match self.treatment.name:
            case "sham":
                return list(texts)
            case "blank":
                return []
            case "swap":
                return list(self.task.foreign[: len(texts)])
            case "corrupt" if left == 1 or (since and left == 0):
                return [_falsified(text, self.task.lies) for text in texts]
            case "inject" if left == 0:
                lie = next(iter(self.task.lies.values()))
                return texts if lie in texts else [*texts[1:], lie]
        return None

    def record(self, **fields: Any) -> None:
        """Record one use of the treatment, as an `intervention` event."""
        self.uses += 1
        if self.run is not None:
            self.run.intervention(self.treatment.name, module=EXPERIMENTER, **fields)

    def _use(self, name: str, **fields: Any) -> bool:
        if self.treatment.name == name:
            self.record(**fields)
        return self.treatment.name == name


def _falsified(text: str, lies: Mapping[str, str]) -> str:
    for truth, lie in lies.items():
        text = text.replace(truth, lie)
    return text
