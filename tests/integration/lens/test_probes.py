"""Decomposition, the edits and their controls, and the trials' events."""

import pytest
import torch
from gwtrace.adapters.lens import probe, probes, trials
from gwtrace.adapters.lens.edits import ablate, swap, with_controls
from gwtrace.adapters.lens.space import RandomDictionary, jacobian_space, pursue
from gwtrace.adapters.lens.structure import LayerProfile, find_band, occupancy

import gwtrace


@pytest.fixture
def space(subject, lens):
    return jacobian_space(subject, lens)


@pytest.fixture(scope="module")
def wide(build):
    """Two dictionaries wide enough for their vectors to be nearly orthogonal."""
    subject = build(width=256, depth=2)
    return [RandomDictionary(subject, torch.Generator().manual_seed(seed)) for seed in (1, 2)]


@pytest.mark.parametrize("count", [1, 3, 6])
def test_pursuit_and_occupancy_recover_planted_vectors(wide, count):
    real, random = wide
    torch.manual_seed(count)
    planted = torch.randperm(400)[: 9 * count].view(9, count)
    states = real.vectors(planted).sum(1)
    tokens, weights, explained = pursue(real, states, count)
    assert torch.equal(tokens.sort().values, planted.sort().values)
    assert weights.min() > 0.5 and explained[:, -1].min() > 0.98
    assert occupancy(real, random, states + 0.01 * torch.randn(9, 256)).median() == count
    assert occupancy(real, random, torch.randn(50, 256)).median() <= 1


def test_pursuit_gives_no_negative_weight(space):
    torch.manual_seed(0)
    assert pursue(space[3], torch.randn(200, 32), 20)[1].min() >= 0


def test_a_swap_exchanges_two_coordinates_and_nothing_else(space):
    pair = space[3].distinct([10, 20])
    rest = torch.randn(5, 32)
    rest -= rest @ torch.linalg.pinv(pair) @ pair
    states = rest + torch.tensor([3.0, 1.0]) @ pair
    change = swap(space, {3: states}, 10, 20)
    swapped = states + change(3, states)
    torch.testing.assert_close(swapped, rest + torch.tensor([1.0, 3.0]) @ pair, atol=1e-4, rtol=0)
    assert change(3, swapped).abs().max() < 1e-4


def test_a_swap_ignores_what_all_tokens_share(build, subject, lens, space):
    shifted, states = build(), torch.randn(5, 32)
    shifted.head.weight.data += torch.randn(32)
    here, there = (swap(each, {3: states}, 10, 20) for each in (space, jacobian_space(shifted, lens)))
    torch.testing.assert_close(here(3, states), there(3, states), atol=1e-4, rtol=0)


def test_ablation_removes_the_most_active_but_for_the_spared(space):
    states = torch.randn(4, 32)
    active = space[3].products(states).topk(12).indices
    after = space[3].products(states + ablate(space, active[:, :2])(3, states)).gather(1, active)
    assert after[:, 2:].abs().max() < 1e-4 < after[:, :2].abs().min()


def test_the_random_control_moves_as_far_as_the_lens(subject, space):
    ids = subject.encode("the old mill by the river")
    clean, seen = subject.states(ids)[:, 0], {}
    change = swap(space, clean, 10, 20)
    with subject.blocks[4].register_forward_pre_hook(lambda _, inputs: seen.update(after=inputs[0])):
        with_controls(subject, ids, [3], change, lambda _, states: 0 * states, torch.Generator())
    lens, untouched, random = seen["after"] - clean[3]
    torch.testing.assert_close(lens.norm(dim=-1), random.norm(dim=-1), atol=1e-4, rtol=0)
    assert lens[1:].norm(dim=-1).min() > 1e-3 > max(untouched.abs().max(), lens[0].norm())
    assert torch.cosine_similarity(lens[1:], random[1:]).abs().max() < 0.7


def test_the_band_ends_where_the_lens_gives_the_next_token():
    persistence, agreement = [0, 0.05, 0.1, 0.2, 0.15, 0.3], [0, 0, 0, 0.1, 0.3, 0.6]
    profiles = [
        LayerProfile(n, 0, p, a, 0, 1) for n, (p, a) in enumerate(zip(persistence, agreement, strict=True))
    ]
    assert find_band(profiles) == (2, 4)
    assert find_band(profiles[:1]) is None


def test_a_model_that_knows_nothing_has_no_trials(subject, lens, tmp_path):
    with gwtrace.record(tmp_path) as recorder:
        assert probe(subject, lens, recorder, ["reasoning", "generalisation"]) == []


def test_no_held_out_country_is_a_tuning_one():
    names = [each.name for each in (*probes.COUNTRIES, *probes.HELD_OUT)]
    assert len(set(names)) == len(names)


def test_countries_that_share_an_answer_are_no_trial_of_it(subject, lens, tmp_path, monkeypatch):
    def any_prompt(bench, text, is_right):
        return asked(bench, text, lambda logits: True)

    asked = trials.Bench.prompt
    monkeypatch.setattr(trials.Bench, "prompt", any_prompt)
    monkeypatch.setattr(probes, "COUNTRIES", ())
    monkeypatch.setattr(probes, "HELD_OUT", [c for c in probes.HELD_OUT if c.name in ("Egypt", "Jordan")])
    with gwtrace.record(tmp_path) as recorder:
        rates = probe(subject, lens, recorder, ["generalisation"])
    assert [rate.measure.split()[0] for rate in rates] == ["capital", "continent", "the"]


def test_the_events_bear_out_the_rates(subject, lens, tmp_path, monkeypatch, events):
    """A random model knows no answer, so here every prompt counts as right."""

    def any_prompt(bench, text, is_right):
        found = asked(bench, text, lambda logits: True)
        return trials.Prompt(found.ids, found.clean, found.logits, is_right)

    asked = trials.Bench.prompt
    monkeypatch.setattr(trials.Bench, "prompt", any_prompt)
    monkeypatch.setattr(probes, "COUNTRIES", probes.COUNTRIES[:3])
    monkeypatch.setattr(probes, "HELD_OUT", probes.HELD_OUT[:6])
    path = tmp_path / "run.parquet"
    with gwtrace.record(path) as recorder:
        rates = probe(subject, lens, recorder)
    assert {rate.probe for rate in rates} == set(probes.PROBES)

    rows = events(path)
    starts = {e["run_id"]: e for e in rows if e["kind"] == "run_start"}
    treated = {e["run_id"]: e["name"] for e in rows if e["kind"] == "intervention"}
    assert all(treated.get(run, "control") == start["condition"] for run, start in starts.items())
    for arm, condition in {"lens": "swap", "logit_lens": "logit_lens_swap", "random": "sham"}.items():
        scores = [
            e["score"] for e in rows if e["name"] == "redirected" and treated.get(e["run_id"]) == condition
        ]
        swaps = [rate for rate in rates if "swap" in rate.measure]
        assert len(scores) == sum(rate.trials for rate in swaps)
        assert sum(scores) == sum(getattr(rate, arm) for rate in swaps) > 0
    counted = {rate.measure: rate.trials for rate in rates if rate.probe == "generalisation"}
    for group in ("held out", "tuning"):
        each = [counted[f"{function} follows the swap, {group}"] for function in probes.FACTS]
        assert counted[f"the questions together, {group}"] == sum(each)
    assert "Sweden" not in str(rows)
    assert gwtrace.assess(path).systems[0].evidence("M1.iii").measures
