"""The reading commands against DuckDB decoding every column of the same files, process against process.

python -m benchmarks.validating [--events N] [--rounds N] [--shape NAME]... [--command NAME]...
"""

import sys
import tempfile
from pathlib import Path

import click

from benchmarks.measure import best, python
from benchmarks.shapes import SHAPES

DECODE = """
import duckdb, pathlib, sys
suffix = next(pathlib.Path(sys.argv[1]).iterdir()).suffix
duckdb.execute(f"SELECT bit_xor(hash(COLUMNS(*))) FROM '{sys.argv[1]}/*{suffix}'").fetchall()
"""
COMMANDS = {
    "validate": ["validate"],
    "assess": ["assess"],
    "sql": ["sql", "-q", "SELECT module, count(*) FROM events GROUP BY ALL"],
    "draft": ["draft"],
}


@click.command(help=__doc__)
@click.option("--events", default=5_000_000)
@click.option("--rounds", default=3)
@click.option("--shape", "shapes", type=click.Choice([*SHAPES, "all"]), multiple=True, default=["usual"])
@click.option("--command", "commands", type=click.Choice(list(COMMANDS)), multiple=True, default=["validate"])
def main(events: int, rounds: int, shapes: list[str], commands: list[str]) -> None:
    for shape in SHAPES if "all" in shapes else shapes:
        with tempfile.TemporaryDirectory() as folder:
            python("-m", "benchmarks.shapes", shape, folder, events)
            _compare(shape, Path(folder), rounds, commands)


def _compare(shape: str, folder: Path, rounds: int, commands: list[str]) -> None:
    decodes, costs = [], {name: [] for name in commands}  # type: ignore[var-annotated]
    for _ in range(rounds):
        decodes.append(python("-c", DECODE, folder))
        for name in commands:
            findings = shape == "all-faulty" and name == "validate"
            costs[name].append(python("-m", "gwtrace", *COMMANDS[name], folder, status=int(findings)))
    decode = best(decodes)
    print(f"{shape:15} {'decode':9} {decode}")
    for name in commands:
        cost = best(costs[name])
        print(
            f"{'':15} {name:9} {cost} {cost.wall / decode.wall:5.1f}× wall {cost.cpu / decode.cpu:5.1f}× CPU"
        )
    sys.stdout.flush()


if __name__ == "__main__":
    main()
