"""`--help`, and `validate` on the demo's trace, against importing DuckDB. `python -m benchmarks.startup`"""

import tempfile
from pathlib import Path

from benchmarks.measure import best, python

ROUNDS = 10


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        trace = Path(folder, "run.parquet")
        python(Path(__file__).parents[1] / "examples" / "trip_planner.py", "-o", trace)
        programs: dict[str, tuple[object, ...]] = {
            "import duckdb": ("-c", "import duckdb"),
            "gwtrace --help": ("-m", "gwtrace", "--help"),
            "gwtrace validate": ("-m", "gwtrace", "validate", trace),
        }
        rounds = [{name: python(*program) for name, program in programs.items()} for _ in range(ROUNDS)]
    walls = {name: best([costs[name] for costs in rounds]).wall for name in programs}
    for name, wall in walls.items():
        print(f"{name:17} {wall * 1000:4.0f} ms {wall / walls['import duckdb']:5.2f}×")


if __name__ == "__main__":
    main()
