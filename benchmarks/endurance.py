"""The recorder's memory and stalls as it rolls parts. `python -m benchmarks.endurance [EVENTS]`"""

import resource
import sys
import tempfile
from collections import Counter
from itertools import accumulate
from time import perf_counter_ns

import gwtrace

EVENTS_PER_RUN = 1000


def main(events: int = 10_000_000) -> None:
    microseconds: Counter[int] = Counter()
    runs = events // EVENTS_PER_RUN
    with tempfile.TemporaryDirectory() as folder, gwtrace.record(folder) as recorder:
        for number in range(1, runs + 1):
            with recorder.run("service") as run:
                board = run.workspace("board", policy="top_k")
                for step in range(EVENTS_PER_RUN):
                    started = perf_counter_ns()
                    board.cycle().propose("planner", f"idea {number} {step}", score=0.5)
                    microseconds[(perf_counter_ns() - started) // 1000] += 1
            if number % (runs // 5) == 0:
                peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
                print(f"peak after {number * EVENTS_PER_RUN:>10,} events: {peak} MiB")
    times = sorted(microseconds)
    reached = list(accumulate(microseconds[time] for time in times))
    for share in (0.5, 0.9999, 1):
        time = next(time for time, count in zip(times, reached, strict=True) if count >= share * reached[-1])
        print(f"{share:7.2%} of calls take at most {time + 1:,} µs")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
