"""`gwtrace validate` against DuckDB decoding every column of the same file, process against process.

`python -m benchmarks.validating [EVENTS]`
"""

import sys
import tempfile
from pathlib import Path

from benchmarks.measure import best, python

ROUNDS = 3
DECODE = """
import duckdb, sys
duckdb.execute("SELECT bit_xor(hash(COLUMNS(*))) FROM read_parquet(?)", [sys.argv[1]]).fetchall()
"""


def main(events: int = 5_000_000) -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "trace.parquet")
        python("-c", f"from benchmarks.workload import *; write_trace(Path({str(path)!r}), {events})")
        rounds = [
            (python("-c", DECODE, path), python("-m", "gwtrace", "validate", path)) for _ in range(ROUNDS)
        ]
    decode, validate = (best(list(costs)) for costs in zip(*rounds, strict=True))
    print(f"decode    {decode}\nvalidate  {validate}")
    print(f"ratio     {validate.wall / decode.wall:7.1f}× wall {validate.cpu / decode.cpu:8.1f}× CPU")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
