"""`probe` on a built-in agent, as a process and as a function. `python -m benchmarks.probing [AGENT]`"""

import sys
import tempfile

from benchmarks.measure import call, python


def main(agent: str = "textbook") -> None:
    for tasks in (1, 10, 100):
        with tempfile.TemporaryDirectory() as folder:
            cost = python("-m", "gwtrace", "probe", agent, "--tasks", tasks, "-o", f"{folder}/command")
            called = call(f"probe({agent!r}, {folder + '/function'!r}, tasks={tasks})")
        print(f"--tasks {tasks:<4}{cost}; the function {called:7.3f} s")


if __name__ == "__main__":
    main(*sys.argv[1:])
