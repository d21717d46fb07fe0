"""The Node.js example, against a real receiver."""

import os
import subprocess
from pathlib import Path

from otel.kit import collecting

import gwtrace

EXAMPLE = Path(__file__).parents[3] / "examples" / "node" / "agent.js"


def test_the_stock_javascript_sdk_sends_a_valid_run(tmp_path):
    with collecting(tmp_path) as collector:
        endpoint = {"OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{collector.port}"}
        subprocess.run(["node", EXAMPLE], env=os.environ | endpoint, check=True, timeout=60)
        assert collector.stop() == 0
    report = gwtrace.validate(tmp_path)
    assert report.ok and (report.runs, report.events) == (1, 15)
    for rule in "seq-gap", "k-bound", "selection-partition", "suppressed-used", "priority-inversion":
        assert report.rule(rule).status == "pass"
