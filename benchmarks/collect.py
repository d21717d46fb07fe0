"""Spans stored per second by `gwtrace collect` and by Phoenix, given the same requests.

    python -m benchmarks.collect --phoenix-python PATH/TO/VENV/bin/python

The clock stops when the spans are stored: at gwtrace's last 200, and when Phoenix's database holds them all.
Phoenix gets the first few of the requests, since it would need many minutes for all.
"""

import argparse
import http.client
import os
import socket
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import pyarrow.parquet as pq

from benchmarks.spans import BATCH, TRAFFIC, protobuf_requests

SENDERS = 4
COMMAND = ("-m", "gwtrace", "collect", "-o", "{0}", "--port", "{1}")
FUNCTION = ("-c", "import gwtrace; gwtrace.collect({0!r}, port={1})")

# Phoenix's gRPC server listens on every address, and has no setting to turn it off.
PHOENIX = """
import sys
from phoenix.server.grpc_server import GrpcServer
async def stay_closed(self): pass
GrpcServer.__aenter__ = stay_closed
from phoenix.server.main import main
sys.argv = ["phoenix", "serve"]
main()
"""


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def call(port: int, method: str, path: str, body: bytes | None = None) -> int:
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=120)) as connection:
        connection.request(method, path, body, {"Content-Type": "application/x-protobuf"})
        return connection.getresponse().status


@contextmanager
def serving(command: list[str], port: int, env: dict[str, str]) -> Iterator[None]:
    quiet = subprocess.DEVNULL
    with subprocess.Popen(command, env=os.environ | env, stdout=quiet, stderr=quiet) as server:
        try:
            while True:
                with suppress(OSError):
                    if call(port, "GET", "/healthz") == 200:
                        break
                if server.poll() is not None:
                    sys.exit(f"{command[0]} did not start")
                time.sleep(0.2)
            yield
        finally:
            server.terminate()


def send(port: int, requests: list[bytes]) -> None:
    with ThreadPoolExecutor(SENDERS) as senders:
        statuses = set(senders.map(lambda body: call(port, "POST", "/v1/traces", body), requests))
    assert statuses == {200}, statuses


def gwtrace_rate(requests: list[bytes], program: tuple[str, ...]) -> float:
    port, spans = free_port(), len(requests) * BATCH
    with tempfile.TemporaryDirectory() as folder:
        with serving([sys.executable, *(word.format(folder, port) for word in program)], port, {}):
            began = time.perf_counter()
            send(port, requests)
            took = time.perf_counter() - began
        stored = sum(pq.read_metadata(part).num_rows for part in Path(folder).glob("*.parquet"))
    assert stored >= spans, (stored, spans)
    return spans / took


def phoenix_rate(python: str, requests: list[bytes]) -> float:
    port = free_port()
    with tempfile.TemporaryDirectory() as folder:
        settings = {
            "PHOENIX_HOST": "127.0.0.1",
            "PHOENIX_PORT": str(port),
            "PHOENIX_WORKING_DIR": folder,
            "PHOENIX_TELEMETRY_ENABLED": "false",
            "PHOENIX_ALLOW_EXTERNAL_RESOURCES": "false",
            "PHOENIX_ALLOWED_SANDBOX_PROVIDERS": "NONE",
            "PHOENIX_DISABLE_AGENT_ASSISTANT": "true",
        }
        with (
            serving([python, "-c", PHOENIX], port, settings),
            closing(sqlite3.connect(f"{folder}/phoenix.db")) as db,
        ):

            def store(batches: list[bytes], total: int) -> float:
                began = time.perf_counter()
                send(port, batches)
                while db.execute("SELECT count(*) FROM spans").fetchone()[0] < total * BATCH:
                    assert time.perf_counter() < began + 600, "Phoenix did not store every span"
                    time.sleep(0.05)
                return time.perf_counter() - began

            store(requests[:1], 1)
            return (len(requests) - 1) * BATCH / store(requests[1:], len(requests))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--phoenix-python", help="the Python of a venv with arize-phoenix")
    parser.add_argument("--spans", type=int, default=512_000)
    parser.add_argument("--phoenix-spans", type=int, default=4096)
    options = parser.parse_args()
    for traffic in TRAFFIC:
        requests = list(protobuf_requests(traffic, options.spans // BATCH * BATCH))
        ours, called = (gwtrace_rate(requests, program) for program in (COMMAND, FUNCTION))
        print(f"{traffic} spans: gwtrace {ours:,.0f}/s, the function {called:,.0f}/s", end="", flush=True)
        if options.phoenix_python:
            theirs = phoenix_rate(options.phoenix_python, requests[: 1 + options.phoenix_spans // BATCH])
            print(f", Phoenix {theirs:,.0f}/s, ratio {ours / theirs:,.0f}", end="")
        print()


if __name__ == "__main__":
    main()
