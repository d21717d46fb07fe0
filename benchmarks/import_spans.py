"""Time and peak memory of `gwtrace import` on a JSON Lines file, beside its function and only parsing.

python -m benchmarks.import_spans [--spans N]
"""

import argparse
import json
import tempfile
from pathlib import Path

import orjson

from benchmarks.measure import call, python
from benchmarks.spans import json_requests

PARSE_ONLY = "import json, sys\nfor line in open(sys.argv[1]): json.loads(line)"


def write(path: Path, traffic: str, spans: int, one_trace: bool) -> None:
    with path.open("wb") as file:
        for request in json_requests(traffic, spans):
            for span in request["resourceSpans"][0]["scopeSpans"][0]["spans"] if one_trace else ():
                span["traceId"] = "1" * 32
            file.write(orjson.dumps(request) + b"\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--spans", type=int, default=1_000_000)
    spans = parser.parse_args().spans
    for traffic, one_trace in ("genai", False), ("gwtrace", False), ("genai", True):
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "spans.jsonl")
            write(file, traffic, spans, one_trace)
            parsing = python("-c", PARSE_ONLY, file)
            cost = python("-m", "gwtrace", "import", file, "-o", f"{folder}/out", "--format", "json")
            counts = json.loads(cost.output)
            assert counts["spans"] == spans and counts["translated"] >= 0.89 * spans, counts
            called = call(f"import_spans({str(file)!r}, {f'{folder}/called'!r})")
            print(
                f"{spans:,} {traffic} spans{' in one trace' * one_trace} ({file.stat().st_size >> 20} MiB): "
                f"{cost.wall:.1f} s, peak {cost.peak_mib:,.0f} MiB; the function {called:.1f} s; "
                f"json.loads alone {parsing.wall:.1f} s"
            )


if __name__ == "__main__":
    main()
