import os
import pty
import signal
import subprocess
import sys
from importlib.util import find_spec

import pyarrow.parquet as pq
import pytest

import gwtrace

GWTRACE_RUN = [sys.executable, "-m", "gwtrace", "run", "-o", "run.parquet", "--"]
GRAPH = """
from langgraph.graph import START, StateGraph
def build(node=lambda state: {"n": 1}):
    from typing import TypedDict
    return StateGraph(TypedDict("State", {"n": int})).add_node("step", node).add_edge(START, "step").compile()
"""
needs_langgraph = pytest.mark.skipif(not find_spec("langgraph"), reason="needs the langgraph extra")


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LANGSMITH_TRACING", "false")


def run(*command, **options):
    return subprocess.run([*GWTRACE_RUN, *command], capture_output=True, text=True, timeout=60, **options)


def python(code, *flags, **options):
    return run(sys.executable, *flags, "-c", code, **options)


def column(kind, name):
    return [row[name] for row in pq.read_table("run.parquet").to_pylist() if row["kind"] == kind]


@needs_langgraph
def test_child_processes_are_traced_and_the_program_is_unchanged(tmp_path):
    (tmp_path / "app.py").write_text(f"""{GRAPH}
import multiprocessing, sys
def work():
    build().invoke({{"n": 0}})
if __name__ == "__main__":
    for method in ("fork", "spawn"):
        child = multiprocessing.get_context(method).Process(target=work)
        child.start(), child.join()
    print(build(lambda state: build().invoke(state)).invoke({{"n": 0}}), input(), sys.argv[1:])
    print("to stderr", file=sys.stderr)
    sys.exit(7)
""")
    done = run(sys.executable, "app.py", "-o", "--help", input="typed\n")
    assert (done.returncode, done.stdout, done.stderr) == (
        7,
        "{'n': 1} typed ['-o', '--help']\n",
        "to stderr\n",
    )
    assert column("run_end", "status") == ["ok"] * 3
    assert sorted(path.name for path in tmp_path.glob("run.*")) == ["run.parquet"]
    assert gwtrace.validate("run.parquet").ok


@needs_langgraph
def test_a_killed_program_leaves_an_incomplete_run():
    done = python(GRAPH + "import os\nbuild(lambda state: os.kill(os.getpid(), 9)).invoke({'n': 0})")
    assert done.returncode == -signal.SIGKILL
    assert (len(column("run_start", "name")), column("run_end", "name")) == (1, [])


@needs_langgraph
def test_a_graph_that_the_program_traces_is_recorded_once():
    code = "from gwtrace.adapters.langgraph import trace\nfor to in ('run.parquet', 'own.parquet'):"
    done = python(GRAPH + code + " trace(build(), to).invoke({'n': 0})")
    assert len(column("run_start", "name")) == 1
    assert "records runs to" in done.stderr and "own.parquet" in done.stderr


@pytest.mark.parametrize("name", ["SIGTERM", "SIGINT", "SIGHUP", "SIGUSR1"])
def test_signals_pass_through(name):
    code = f"from signal import *\nsignal({name}, lambda *_: exit(5))\nprint(flush=True)\ninput()"
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([*GWTRACE_RUN, sys.executable, "-c", code], **pipes) as process:
        process.stdout.readline()
        process.send_signal(getattr(signal, name))
        assert process.wait(30) == 5


def test_ctrl_c_reaches_the_program_once():
    code = """
import signal, time
got = []
signal.signal(signal.SIGINT, lambda *_: got.append(1))
print("ready", flush=True)
while not got: time.sleep(0.001)
time.sleep(0.3)
raise SystemExit(10 + len(got))
"""
    ours, theirs = pty.openpty()
    on_terminal = "import os, sys; os.login_tty(0); os.execv(sys.argv[1], sys.argv[1:])"
    command = [sys.executable, "-c", on_terminal, *GWTRACE_RUN, sys.executable, "-c", code]
    with subprocess.Popen(command, stdin=theirs) as process:
        os.read(ours, 100)
        os.write(ours, b"\x03")
        assert process.wait(30) == 11
    os.close(ours), os.close(theirs)


def test_the_programs_own_sitecustomize_and_modules(tmp_path, monkeypatch):
    (tmp_path / "site").mkdir()
    (tmp_path / "site/sitecustomize.py").write_text("MINE = True")
    for name in ("agents", "csv", "email", "logging", "random"):
        (tmp_path / f"{name}.py").write_text("MINE = True")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    monkeypatch.setenv("PYTHONSAFEPATH", "1")
    code = "import sys; sys.path.insert(0, '')\nimport sitecustomize, agents, csv, email, logging, random"
    code += "\nprint(all(each.MINE for each in (sitecustomize, agents, csv, email, logging, random)))"
    done = python(
        code + "\nprint(any('boot' in each for each in sys.path), type(agents.__loader__).__name__)"
    )
    assert done.stdout == "True\nFalse SourceFileLoader\n", done.stderr
    assert done.stderr.startswith("warning: nothing was traced: the program imported no supported framework")


@pytest.mark.parametrize(
    ("command", "why"),
    [
        (["true"], "started no Python"),
        ([sys.executable, "-I", "-c", ""], "started no Python"),
        ([sys.executable, "-c", "import strands"], "strands has no adapter"),
        ([sys.executable, "-c", "import pydantic_ai"], "an adapter does not fit pydantic_ai"),
        pytest.param([sys.executable, "-c", GRAPH], "and started no run", marks=needs_langgraph),
    ],
)
def test_why_nothing_was_traced(tmp_path, command, why):
    for name in ("strands", "pydantic_ai"):
        (tmp_path / f"{name}.py").touch()
    done = run(*command)
    assert (done.returncode, done.stdout) == (0, "")
    assert "warning: nothing was traced" in done.stderr and why in done.stderr and "help: " in done.stderr


def test_a_python_without_gwtrace(tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", "bare"], check=True)
    done = run("bare/bin/python", "-c", "print('fine')")
    assert (done.returncode, done.stdout) == (0, "fine\n")
    assert "cannot import gwtrace" in done.stderr


def test_what_cannot_be_started(tmp_path):
    done = run("./no-such-program")
    assert done.returncode == 2 and "cannot run ./no-such-program" in done.stderr
    (tmp_path / "run.parquet").mkdir()
    done = run("touch", "ran")
    assert done.returncode == 2 and "is a folder" in done.stderr and not (tmp_path / "ran").exists()
