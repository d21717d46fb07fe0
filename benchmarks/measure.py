"""Timing whole processes."""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass

DECODE = """
import duckdb, pathlib, sys
suffix = next(pathlib.Path(sys.argv[1]).iterdir()).suffix
duckdb.execute(f"SELECT bit_xor(hash(COLUMNS(*))) FROM '{sys.argv[1]}/*{suffix}'").fetchall()
"""
"""The floor: DuckDB reads every column of a folder's files."""
_CALL = """
import gwtrace, sys, time, duckdb, pyarrow.parquet
getattr(gwtrace, sys.argv[1].partition("(")[0])
started = time.perf_counter()
eval("gwtrace." + sys.argv[1])
print(time.perf_counter() - started)
"""


@dataclass(frozen=True)
class Cost:
    wall: float
    cpu: float
    peak_mib: float
    output: bytes = b""

    def __str__(self) -> str:
        return f"{self.wall:7.2f} s wall {self.cpu:7.2f} s CPU {self.peak_mib:6.0f} MiB"


def python(*arguments: object, status: int = 0) -> Cost:
    """Run Python with these arguments, which must exit with `status`."""
    # Without a bytecode cache each start compiles gwtrace, which no installed copy does.
    settings = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile("w+") as errors:
        started = time.perf_counter()
        command = [sys.executable, *map(str, arguments)]
        process = subprocess.Popen(command, stdout=output, stderr=errors, env=settings)
        _, result, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(result)
        if process.returncode != status:
            errors.seek(0)
            sys.exit(f"{errors.read()}{arguments} exited with {process.returncode}")
        output.seek(0)
        return Cost(wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, output.read())


def call(expression: str) -> float:
    """The seconds that a program's first call of a gwtrace function takes, imports aside."""
    return float(python("-c", _CALL, expression).output)


def best(costs: list[Cost]) -> Cost:
    """The least time and the most memory."""
    return Cost(min(c.wall for c in costs), min(c.cpu for c in costs), max(c.peak_mib for c in costs))
