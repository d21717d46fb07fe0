"""Results as text for a terminal, and as JSON."""

from dataclasses import asdict

from gwtrace.text import as_json

from .structure import Structure
from .trials import Rate


def _aligned(rows: list[list[str]], labels: int) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join(
            cell.ljust(widths[n]) if n < labels else cell.rjust(widths[n]) for n, cell in enumerate(row)
        )
        for row in rows
    )


def rates_table(rates: list[Rate]) -> str:
    if not rates:
        return "No trials: the model got none of the probes' prompts right."
    rows = [
        [rate.probe, rate.measure, str(rate.trials)]
        + [f"{count} ({count / rate.trials:.0%})" for count in (rate.lens, rate.logit_lens, rate.random)]
        for rate in rates
    ]
    return _aligned([["probe", "measure", "trials", "lens", "logit lens", "random"], *rows], labels=2)


def structure_table(structure: Structure) -> str:
    rows = [
        [
            str(each.layer),
            f"{each.kurtosis:.2f}",
            f"{each.persistence:.2f}",
            f"{each.agreement:.2f}",
            f"{each.occupancy:.0f}",
            "-" if each.gain is None else f"{each.gain:.2f}",
        ]
        for each in structure.layers
    ]
    band = "layers {} to {}".format(*structure.band) if structure.band else "not found; it needs --all-layers"
    table = _aligned(
        [["layer", "kurtosis", "persistence", "agreement", "occupancy", "gain"], *rows], labels=0
    )
    return f"{table}\nMeasured band: {band}"


def rates_json(rates: list[Rate]) -> str:
    return as_json({"rates": [asdict(rate) for rate in rates]})


def structure_json(structure: Structure) -> str:
    return as_json(asdict(structure))
