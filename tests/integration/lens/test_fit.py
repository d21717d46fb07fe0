"""The estimator against its definition, the file format, and refusals."""

import json
import os
from pathlib import Path

import pytest
import torch
from gwtrace.adapters.lens import Lens, Subject, fit, fit_to_file, load_lens, load_model, read_prompts
from gwtrace.adapters.lens.corpus import ORDINARY
from gwtrace.adapters.lens.space import Dictionary

from gwtrace import TraceError

GOLDEN = Path(os.environ.get("GWTRACE_LENS_GOLDEN") or Path(__file__).parents[4] / "shared/lens-golden.json")


def by_definition(subject, ids, layer):
    """The full Jacobian between every pair of positions, reduced as the method says."""

    def last_layer(change):
        seen = {}

        def edit(at, output):
            seen[at] = output + change if at == layer else output
            return seen[at]

        with subject.hooked([layer, subject.n_layers - 1], edit):
            subject.model(torch.tensor([ids]), use_cache=False)
        return seen[subject.n_layers - 1][0]

    full = torch.autograd.functional.jacobian(last_layer, torch.zeros(len(ids), subject.d_model))
    valid = range(16, len(ids) - 1)
    return sum(full[q, :, p] for p in valid for q in valid if q >= p) / len(valid)


@pytest.mark.parametrize("family", ["llama", "gpt2", "gemma2", "qwen3", "gpt_neox"])
def test_the_fit_is_the_definition_and_lens_vectors_give_the_readout(build, family):
    subject = build(family, width=8, depth=3)
    prompts = [" ".join(ORDINARY[0].split()[:20]), " ".join(ORDINARY[1].split()[:18])]
    lens = fit(subject, prompts, layers=[0, 1], batch=3)
    expected = sum(by_definition(subject, subject.encode(each, bos=True), 0) for each in prompts) / 2
    torch.testing.assert_close(lens.matrices[0], expected, atol=1e-4, rtol=1e-3)

    # Up to the norm's scale and bias, a token's logit is the product of its lens vector and the state.
    state = torch.randn(8)
    moved = expected @ state
    with torch.no_grad():
        logits = subject.head(subject.norm(moved)) - subject.head(subject.norm(-moved))
    products = subject.through_norm(subject.unembedding) @ moved
    assert torch.cosine_similarity(logits, products, dim=0) > 0.9999


def test_a_watch_fit_gives_the_full_fit_s_vectors(subject, lens):
    watched = fit(subject, words=["fake", "zebra"])
    for layer in subject.band:
        full = Dictionary(subject, lens.matrices[layer]).vectors(
            [subject.token("fake"), subject.token("zebra")]
        )
        assert torch.cosine_similarity(watched.matrices[layer][:2], full).min() > 0.9999


def test_a_fit_leaves_a_training_model_as_it_was(build):
    subject = build("gpt2")
    expected = fit(subject, ORDINARY[:1])
    subject.model.train()
    torch.testing.assert_close(fit(subject, ORDINARY[:1]).matrices, expected.matrices)
    assert all(module.training for module in subject.model.modules())
    assert all(each.grad is None for each in subject.model.parameters())


@pytest.mark.parametrize("share", [0.1, 0.49, 0.6], ids=["first prompt", "between prompts", "later prompt"])
def test_an_interrupted_fit_resumes_where_it_stopped(subject, tmp_path, share):
    path, seen = tmp_path / "lens.pt", []

    def interrupt(done, total):
        if done > total * share:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fit_to_file(subject, ORDINARY[:4], path, batch=5, checkpoint_seconds=0, progress=interrupt)
    assert not path.exists()
    with pytest.raises(TraceError, match="other prompts"):
        fit_to_file(subject, ORDINARY[1:5], path)
    resumed = fit_to_file(subject, ORDINARY[:4], path, batch=1, progress=lambda n, of: seen.append(n / of))
    assert seen[0] > share and seen[-1] == 1
    torch.testing.assert_close(resumed.matrices, fit(subject, ORDINARY[:4]).matrices)
    assert list(tmp_path.iterdir()) == [path]


def test_the_file_is_in_the_published_format(lens, tmp_path):
    lens.save(tmp_path / "lens.pt")
    content = torch.load(tmp_path / "lens.pt", weights_only=True)
    assert (content["n_prompts"], content["source_layers"], content["d_model"]) == (1, [0, 1, 2, 3, 4], 32)
    assert content["model"]["name"] == "LlamaForCausalLM"
    assert torch.equal(content["J"][2], lens.matrices[2].half())


def test_a_lens_is_refused_by_other_models(build, subject, lens):
    tuned = build()
    with torch.no_grad():
        for weights in tuned.blocks[2].parameters():
            weights += 1e-3 * torch.randn_like(weights)
    others = {"width": build(width=16), "last source layer": build(depth=4), "other weights": tuned}
    for cause, other in others.items():
        with pytest.raises(TraceError, match=cause):
            lens.check(other)
    lens.check(Subject(build().model.bfloat16(), subject.tokenizer))


def test_a_published_lens_is_known_by_its_jacobian(build, subject, lens, tmp_path):
    published = {"J": {3: lens.matrices[3].half()}, "n_prompts": 4, "source_layers": [3], "d_model": 32}
    torch.save(published, tmp_path / "lens.pt")
    loaded = load_lens(tmp_path / "lens.pt")
    loaded.check(subject)
    for seed in range(1, 6):
        with pytest.raises(TraceError, match="names no model"):
            loaded.check(build(seed=seed))


class Runs:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


def test_bad_files_are_refused_and_never_run_or_replaced(subject, tmp_path):
    path = tmp_path / "lens.pt"
    good = {"J": {0: torch.eye(4)}, "n_prompts": 1, "source_layers": [0], "d_model": 4}
    bad = [
        {"d_model": 5},
        {"source_layers": [1]},
        {"J": {0: torch.eye(4) / 0}},
        {"J": Runs(tmp_path / "ran")},
    ]
    for content in [[1], *(good | each for each in bad)]:
        torch.save(content, path)
        with pytest.raises(TraceError, match=r"not a lens|damaged"):
            load_lens(path)
    assert not (tmp_path / "ran").exists()
    path.write_text("notes")
    with pytest.raises(TraceError, match="exists, and is not a lens"):
        fit_to_file(subject, ORDINARY, path)
    assert path.read_text() == "notes"


def test_values_too_large_for_float16_are_kept(tmp_path):
    Lens({0: 1e6 * torch.eye(2)}, 1).save(tmp_path / "lens.pt")
    assert load_lens(tmp_path / "lens.pt").matrices[0][0, 0] == 1e6


def test_prompts_as_people_save_them(tmp_path):
    path = tmp_path / "prompts.txt"
    for encoding, end in [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-8", "\r")]:
        path.write_bytes(f"café one{end}{end}two {end}".encode(encoding))
        assert read_prompts(path) == ["café one", "two"]
    for encoding in ("utf-16", "utf-16-le", "cp1252"):
        path.write_bytes("café\n".encode(encoding))
        with pytest.raises(TraceError, match="not UTF-8"):
            read_prompts(path)


@pytest.mark.skipif(not GOLDEN.exists(), reason="set GWTRACE_LENS_GOLDEN to the reference's outputs")
def test_the_fit_matches_the_reference_release():
    golden = json.loads(GOLDEN.read_text())
    subject = load_model(golden["model"], "cpu")
    lens = fit(subject, [each["text"] for each in golden["fit_prompts"]], layers=range(5), bos=False)
    for layer, expected in golden["layers"].items():
        matrix = lens.matrices[int(layer)].double()
        assert float(matrix.norm()) == pytest.approx(expected["frobenius"], rel=1e-4)
        assert float(matrix.trace()) == pytest.approx(expected["trace"], rel=1e-4)
        for i, j, value in expected["entries"]:
            assert float(matrix[i, j]) == pytest.approx(value, abs=1e-4)
    for readout in golden["readouts"]:
        states = subject.states(subject.encode(readout["text"], bos=False))[:, 0, readout["position"]]
        for layer, expected in readout["lens_top5"].items():
            top = Dictionary(subject, lens.matrices[int(layer)]).readout(states[int(layer)]).topk(5)
            assert top.indices.tolist() == expected["ids"]
            assert top.values.tolist() == pytest.approx(expected["logits"], abs=2e-3)
