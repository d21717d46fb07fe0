"""The commands that are mostly their start, against importing DuckDB. `python -m benchmarks.startup`

It times the installed gwtrace. An editable install slows the start of every program, the peer's included.
"""

import sys
import tempfile
from pathlib import Path

from benchmarks.measure import best, python

ROUNDS = 15
DEMO = Path(__file__).parents[1] / "examples" / "trip_planner.py"
RECORD = "import gwtrace, sys\nwith gwtrace.record(sys.argv[1]) as recorder, recorder.run('agent'): pass"
INSTRUMENT = "import gwtrace, sys; gwtrace.instrument(sys.argv[1])"


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        trace, gwtrace = Path(folder, "run.parquet"), ("-P", "-m", "gwtrace")
        python(DEMO, "-o", trace)
        programs: dict[str, tuple[object, ...]] = {
            "import duckdb": ("-c", "import duckdb"),
            "an empty program": ("-c", ""),
            "--help": (*gwtrace, "--help"),
            "validate, the demo": (*gwtrace, "validate", trace),
            "explain k-bound": (*gwtrace, "explain", "k-bound"),
            "record(), one run": ("-P", "-c", RECORD, Path(folder, "recorded")),
            "instrument()": ("-P", "-c", INSTRUMENT, Path(folder, "instrumented")),
            "run, an empty program": (*gwtrace, "run", "-o", Path(folder, "ran"), sys.executable, "-c", ""),
        }
        rounds = [{name: python(*program) for name, program in programs.items()} for _ in range(ROUNDS)]
    walls = {name: best([costs[name] for costs in rounds]).wall for name in programs}
    for name, wall in walls.items():
        print(f"{name:22} {wall * 1000:4.0f} ms {wall / walls['import duckdb']:5.2f}×")


if __name__ == "__main__":
    main()
