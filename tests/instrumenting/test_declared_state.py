"""Random contests in state that is changed in place, through the parts that all adapters share."""

import random

import pytest
from gwtrace.adapters import sdk
from tapes import tape, verdicts  # noqa: F401

BOARD = sdk.Declaration("board", candidates="proposals", selector="judge", k=1, policy="top_k")
FAULTS = {
    None: [],
    "acts on a loser": ["suppressed-used"],
    "acts on its own loser": ["suppressed-used"],
    "picks the worst": ["priority-inversion"],
    "admits two": ["k-bound"],
}


@sdk.tool
def book(plan):
    return "booked"


def contest(rng, state, number, fault):
    """One round, in one of the styles in which people keep such state. Returns the winner's proposer."""
    names = rng.sample(["rail", "air", "road", "sea"], rng.randint(2, 4))
    scores = rng.sample(range(100), len(names))
    offers = {
        name: {"text": f"go by {name} in round {number}", "score": n}
        for name, n in zip(names, scores, strict=True)
    }
    for name, offer in offers.items():
        with sdk.acting(name):
            if rng.random() < 0.5:
                state["proposals"].append(offer)
            else:
                state["proposals"] = [*state["proposals"], offer]
    ranked = sorted(names, key=lambda name: offers[name]["score"], reverse=fault != "picks the worst")
    with sdk.acting("judge"):
        chosen = [offers[name] for name in ranked[: 2 if fault == "admits two" else 1]]
        state["board"][:] = chosen if rng.random() < 0.5 else [each["text"] for each in chosen]
        if rng.random() < 0.5:
            state["proposals"].clear()
    with sdk.acting(ranked[-1] if fault == "acts on its own loser" else "booker"):
        book(offers[ranked[-1 if fault and fault.startswith("acts") else 0]]["text"])
    return ranked[0]


@pytest.mark.parametrize("fault", FAULTS)
def test_each_fault_is_found_and_nothing_else(tape, fault):  # noqa: F811
    winners = []
    for seed in range(30):
        rng, state = random.Random(seed), {"proposals": [], "board": []}
        rounds = rng.randint(1, 5)
        faulty = rng.randrange(rounds)
        with sdk.trace(tape.recorder, BOARD, state=state):
            winners += [contest(rng, state, n, fault if n == faulty else None) for n in range(rounds)]
    assert all(winner in recorded for winner, recorded in zip(winners, tape.winners(), strict=True))
    findings = tape.findings()
    assert sorted({each.rule for each in findings}) == FAULTS[fault]
    assert len({each.run_id for each in findings}) == (30 if fault else 0)


def test_research_on_a_loser_that_is_proposed_again_is_no_use(tape):  # noqa: F811
    state = {"proposals": [], "board": []}
    with sdk.trace(tape.recorder, BOARD, state=state):
        winner = contest(random.Random(0), state, 0, None)
        loser = next(name for name in tape.column("candidate", "module") if name != winner)
        with sdk.acting(loser):
            book(text := f"go by {loser} in round 0")
            state["proposals"].append({"text": text, "score": 100})
    tape.breaks()


def test_the_selector_may_be_a_tool(tape):  # noqa: F811
    state = {"proposals": []}
    judge = sdk.tool(lambda: state.update(board=state["proposals"][0]), "judge")
    with sdk.trace(tape.recorder, BOARD, state=state):
        state["proposals"] += [{"text": "the train", "score": 2}, {"text": "the plane", "score": 1}]
        judge()
    assert (tape.column("selection", "module"), tape.winners()) == (["judge"], [["agent"]])
    tape.breaks()
