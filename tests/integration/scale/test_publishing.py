"""Recorders and the receiver, publishing to object storage through outages and crashes."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from otel.kit import as_json, collecting, own_run

import gwtrace
from gwtrace.reading.trace import read_trace

# For each line of input: do what it says, then answer.
AGENT = """
import os, sys, gwtrace
recorder = gwtrace.record(sys.argv[1], roll_bytes=4000, roll_seconds=float(sys.argv[2]))
def runs(count):
    for _ in range(count):
        with recorder.run("agent") as run:
            run.goal("answer")
for line in sys.stdin:
    exec(line)
    print("done", flush=True)
"""


@contextmanager
def agent(url, roll_seconds=300, **env):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    command = [sys.executable, "-c", AGENT, url, str(roll_seconds)]
    with subprocess.Popen(command, text=True, env=os.environ | env, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def tell(process, code):
    print(code, file=process.stdin, flush=True)
    assert process.stdout.readline() == "done\n"


def waiting():
    return list(Path("journal").glob("*/part-*"))


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def assert_holds(url, runs):
    """Every run whole, no event twice, and nothing left behind."""
    result = gwtrace.validate(url)
    assert (result.ok, result.runs) == (True, runs)
    assert read_trace([url], lambda trace: trace.rows) == result.events
    assert waiting() == []


@pytest.fixture
def url(bucket):
    return f"s3://{bucket.name}/traces"


def test_an_outage_loses_nothing_and_ends_by_itself(url, server):
    with agent(url, GWTRACE_UPLOAD_WAIT="60") as process:
        tell(process, "runs(20); recorder.flush()")
        assert_holds(url, 20)
        server.stop()
        tell(process, "runs(50)")
        assert "to be retried" in process.stderr.readline()
        tell(process, "runs(50)")
        server.start()
        until(lambda: [each.suffix for each in waiting()] in ([], [".journal"]))
        assert process.communicate() == ("", "")
    assert_holds(url, 120)


def test_a_server_that_hangs_holds_up_neither_the_agent_nor_its_exit(url, server):
    server.process.send_signal(signal.SIGSTOP)
    try:
        with agent(url, GWTRACE_UPLOAD_WAIT="1") as process:
            tell(process, "runs(100)")
            # A request takes a minute to time out.
            _, said = process.communicate(timeout=20)
    finally:
        server.stop()
    assert (process.returncode, f"gwtrace upload {url}" in said) == (0, True)
    assert next(Path("journal").iterdir()).stat().st_mode & 0o777 == 0o700
    upload = [sys.executable, "-m", "gwtrace", "upload", url]
    assert subprocess.run(upload, capture_output=True).returncode == 2
    server.start()
    subprocess.run(upload, check=True)
    assert_holds(url, 100)


def test_the_next_process_sends_what_killed_ones_left(url):
    # The last is killed at once, since a second can be enough to send everything.
    for pause in (1, 0.6, 0.3, 0):
        with agent(url) as process:
            tell(process, "runs(40)")
            time.sleep(pause)
    assert waiting()
    with agent(url):
        until(lambda: not waiting())
    assert_holds(url, 160)


def test_an_idle_agent_and_a_forked_child_are_published(url):
    with agent(url, roll_seconds=0.5) as process:
        tell(process, "runs(1); os.wait() if os.fork() else (runs(1), os._exit(0))")
        until(lambda: not waiting())
        assert_holds(url, 2)


def test_the_receiver_across_an_outage_and_a_kill(url, server):
    server.stop()
    with collecting(url) as collector:
        assert collector.post(as_json(own_run("a")))[0] == 200
    server.start()
    with collecting(url, env={"GWTRACE_UPLOAD_WAIT": "60"}) as collector:
        assert collector.post(as_json(own_run("b")))[0] == 200
        assert collector.stop() == 0
    assert_holds(url, 2)


def test_gwtrace_run(url):
    program = "import gwtrace, os; gwtrace.instrument().run('agent').end('ok', 'done'); os._exit(0)"
    command = [sys.executable, "-m", "gwtrace", "run", "-o", url, "--", sys.executable, "-c", program]
    subprocess.run(command, check=True, env=os.environ | {"GWTRACE_UPLOAD_WAIT": "60"})
    assert_holds(url, 1)


def test_one_object_cannot_be_added_to(url):
    with pytest.raises(gwtrace.TraceError, match="cannot record to"):
        gwtrace.record(f"{url}/run.parquet")


def test_the_example_in_the_docs(url):
    page = (Path(__file__).parents[3] / "docs/scale.md").read_text()
    example = page.split("```python\n")[1].split("```")[0].replace("s3://audit/traces", url)
    subprocess.run(
        [sys.executable, "-c", example], check=True, env=os.environ | {"GWTRACE_UPLOAD_WAIT": "60"}
    )
    assert_holds(url, 1)
