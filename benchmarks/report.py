"""`report` against `validate` plus `assess`, and `sql` over each view, process against process.

python -m benchmarks.report [--events N] [--rounds N] [--shape NAME] [--views]
"""

import tempfile
from pathlib import Path

import click

from benchmarks.measure import best, python
from benchmarks.shapes import SHAPES

QUERIES = {
    "events": "SELECT kind, count(*) FROM events GROUP BY ALL",
    "runs": "SELECT completeness, count(*) FROM runs GROUP BY ALL",
}
VIEW_QUERIES = {
    "cycles": "SELECT max(selected), max(held) FROM cycles",
    "candidates": "SELECT module, avg(won::INTEGER) FROM candidates GROUP BY ALL",
    "residency": "SELECT median(cycles) FROM residency",
    "uses": "SELECT count(lost_cycle) FROM uses WHERE kind = 'tool_call'",
}


@click.command(help=__doc__)
@click.option("--events", default=5_000_000)
@click.option("--rounds", default=3)
@click.option("--shape", type=click.Choice(list(SHAPES)), default="usual")
@click.option("--views", is_flag=True, help="Also time a query over each of the other audit views.")
def main(events: int, rounds: int, shape: str, views: bool) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        traces, page = Path(scratch, "traces"), Path(scratch, "audit.html")
        traces.mkdir()
        python("-m", "benchmarks.shapes", shape, traces, events)
        findings = int(shape == "all-faulty")
        commands = {
            "validate": (["validate"], findings),
            "assess": (["assess"], 0),
            "report": (["report", "-o", page], findings),
        }
        for name, query in (QUERIES | (VIEW_QUERIES if views else {})).items():
            commands[f"sql {name}"] = (["sql", "-q", query], 0)
        measured = [
            [python("-m", "gwtrace", *words, traces, status=status) for words, status in commands.values()]
            for _ in range(rounds)
        ]
        costs = {
            name: best(list(each)) for name, each in zip(commands, zip(*measured, strict=True), strict=True)
        }
        for name, cost in costs.items():
            print(f"{name:15} {cost}")
        report, validate, assess = (costs[name] for name in ("report", "validate", "assess"))
        print(
            f"report / (validate + assess): {report.wall / (validate.wall + assess.wall):.2f} wall, "
            f"{report.cpu / (validate.cpu + assess.cpu):.2f} CPU; "
            f"the page is {page.stat().st_size / 1e6:.2f} MB"
        )


if __name__ == "__main__":
    main()
