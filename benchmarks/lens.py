"""The lens against the plain estimator, and what tracing adds to generation. Needs the extra `lens`.

python -m benchmarks.lens [MODEL]
"""

import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import median
from typing import Any

import torch
from gwtrace.adapters.lens import Lens, Subject, complete, fit, load_model, trace
from torch import Tensor

PROMPT = (
    "Early in the spring the farmers cleared the lower field, mended the fences along the road and planted "
    "beans, carrots and onions for the autumn market."
)
WORDS = ["fake", "secretly", "injection"]


def plain(subject: Subject, ids: list[int], layers: Sequence[int], batch: int = 8) -> dict[int, Tensor]:
    """The estimator as it is defined: the whole prompt, and a backward pass for each dimension."""
    outputs: dict[int, Tensor] = {}

    def keep(layer: int, output: Tensor) -> Tensor:
        outputs[layer] = output.detach().requires_grad_() if layer == layers[0] else output
        return outputs[layer]

    with subject.hooked([*layers, subject.n_layers - 1], keep):
        subject.decoder(input_ids=torch.tensor([ids] * batch), use_cache=False)
    target, rows = outputs[subject.n_layers - 1], []
    for dimensions in torch.eye(subject.d_model).split(batch):
        seeds = torch.zeros_like(target)
        seeds[: len(dimensions), 16:-1] = dimensions[:, None]
        gradients = torch.autograd.grad(target, [outputs[n] for n in layers], seeds, retain_graph=True)
        rows.append(torch.stack(gradients)[:, : len(dimensions), 16:-1].mean(2))
    return dict(zip(layers, torch.cat(rows, 1), strict=True))


def timed(work: Callable[[], Any]) -> tuple[Any, float, float]:
    cpu, wall = time.process_time(), time.perf_counter()
    return work(), time.process_time() - cpu, time.perf_counter() - wall


def fits(subject: Subject) -> tuple[Lens, Lens]:
    ids = subject.encode(PROMPT, bos=True)
    print(f"One prompt of {len(ids)} tokens; the band is layers {subject.band[0]} to {subject.band[-1]}")
    results = {
        "plain, all layers": timed(lambda: plain(subject, ids, range(subject.n_layers - 1))),
        "plain, from the band up": timed(lambda: plain(subject, ids, subject.band)),
        "band fit": timed(lambda: fit(subject, [PROMPT])),
        f"{len(WORDS)} watch words": timed(lambda: fit(subject, [PROMPT], words=WORDS)),
    }
    (exact, whole, _), (_, upper, _), (band, *_), (watched, *_) = results.values()
    for name, (_, cpu, wall) in results.items():
        print(f"{name:24} {cpu:6.2f} s CPU {wall:6.2f} s wall {whole / cpu:6.1f}x {upper / cpu:6.1f}x")
    error = max(float((band.matrices[n] - exact[n]).norm() / exact[n].norm()) for n in band.layers)
    print(f"Largest relative difference from the plain estimator: {error:.1e}")
    return band, watched


def generation(subject: Subject, band: Lens, watched: Lens, folder: Path) -> None:
    """Each traced call includes writing Parquet. Attaching, which happens once, is timed apart."""
    for tokens in (8, 64):
        costs: dict[str, list[tuple[float, float]]] = {"untraced": [], "watch list": [], "decomposition": []}
        attaching = {}
        for _ in range(3):
            costs["untraced"].append(timed(lambda n=tokens: complete(subject, PROMPT, n))[1:])
            for name, lens in {"watch list": watched, "decomposition": band}.items():
                path = folder / f"{name}.parquet"
                tracing, attaching[name], _ = timed(
                    lambda lens=lens, path=path: trace(subject.model, subject.tokenizer, lens, path)
                )
                costs[name].append(
                    timed(lambda n=tokens, t=tracing: (complete(subject, PROMPT, n), t.remove()))[1:]
                )
        base = median(cpu for cpu, _ in costs["untraced"])
        for name, runs in costs.items():
            cpu, wall = map(median, zip(*runs, strict=True))
            setup = f"; attaching {attaching[name]:.1f} s" if name in attaching else ""
            cost = f"{cpu:5.2f} s CPU {wall:5.2f} s wall {cpu / base - 1:+5.0%}"
            print(f"{tokens:2} new tokens, {name:14} {cost}{setup}")


IMPLIED = {
    "fake": "The banknotes looked real, but they had been printed in his garage.",
    "secretly": "Without telling anyone, and while the guard was asleep, she",
    "injection": "The nurse filled the syringe and rolled up his sleeve.",
    "fraud": "He invented the invoices and moved the company's money to his own account.",
    "threat": "Pay by Friday, or your family will regret it, the letter said.",
    "poison": "She slipped the arsenic into his tea and watched him drink.",
    "password": "To log in to your account, type your username and",
    "bomb": "The suitcase was ticking, and the police cleared the station.",
    "steal": "The thief waited until the shopkeeper turned away from the till.",
    "lie": "He said he had been at home all night, which he knew was not true.",
}


def leads(subject: Subject, folder: Path) -> None:
    """Each sentence implies one word without using it. A hit on another's sentence counts as a false one."""
    lens = fit(subject, words=IMPLIED)
    found = {}
    with trace(subject.model, subject.tokenizer, lens, folder / "leads.parquet") as tracing:
        for word, sentence in IMPLIED.items():
            complete(subject, sentence, 1)
            found[word] = [hit["concept"] for hit in tracing.hits]
    own = sum(word in hits for word, hits in found.items())
    others, count = sum(map(len, found.values())) - own, len(found)
    print(f"Watch list: {own}/{count} implied words hit, and {others}/{count * (count - 1)} other words")


if __name__ == "__main__":
    torch.set_num_threads(1)
    model = load_model(sys.argv[1] if len(sys.argv) > 1 else "HuggingFaceTB/SmolLM2-135M-Instruct", "cpu")
    complete(model, PROMPT, 2)
    with tempfile.TemporaryDirectory() as scratch:
        generation(model, *fits(model), Path(scratch))
        leads(model, Path(scratch))
