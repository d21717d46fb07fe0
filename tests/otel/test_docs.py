"""The Python examples in the OpenTelemetry and storage pages."""

import re
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[2] / "docs"


@pytest.mark.parametrize(("page", "count"), [("opentelemetry.md", 2), ("storage.md", 1)])
def test_the_examples_run(tmp_path, monkeypatch, page, count):
    monkeypatch.chdir(tmp_path)
    examples = re.findall(r"```python\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)
    assert len(examples) == count
    for example in examples:
        exec(example, {})
