"""Time and peak memory of `gwtrace import` on a JSON Lines file, beside only parsing that file.

python -m benchmarks.import_spans [--spans N]
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import orjson

from benchmarks.spans import json_requests

PARSE_ONLY = "import json, sys\nfor line in open(sys.argv[1]): json.loads(line)"


def write(path: Path, traffic: str, spans: int, one_trace: bool) -> None:
    with path.open("wb") as file:
        for request in json_requests(traffic, spans):
            for span in request["resourceSpans"][0]["scopeSpans"][0]["spans"] if one_trace else ():
                span["traceId"] = "1" * 32
            file.write(orjson.dumps(request) + b"\n")


def measure(*arguments: str | Path) -> tuple[float, float, bytes]:
    """Seconds, peak MiB and output."""
    began = time.perf_counter()
    with subprocess.Popen([sys.executable, *arguments], stdout=subprocess.PIPE) as process:
        output = process.stdout.read() if process.stdout else b""
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return time.perf_counter() - began, usage.ru_maxrss / 1024, output


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--spans", type=int, default=1_000_000)
    spans = parser.parse_args().spans
    for traffic, one_trace in ("genai", False), ("gwtrace", False), ("genai", True):
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "spans.jsonl")
            write(file, traffic, spans, one_trace)
            parsing, _, _ = measure("-c", PARSE_ONLY, file)
            took, peak, output = measure(
                "-m", "gwtrace", "import", file, "-o", f"{folder}/out", "--format", "json"
            )
            counts = json.loads(output)
            assert counts["spans"] == spans and counts["translated"] >= 0.89 * spans, counts
            print(
                f"{spans:,} {traffic} spans{' in one trace' * one_trace} ({file.stat().st_size >> 20} MiB): "
                f"{took:.1f} s, peak {peak:,.0f} MiB; json.loads alone {parsing:.1f} s"
            )


if __name__ == "__main__":
    main()
