#!/usr/bin/env bash
# The core with each of its dependencies at the lowest version that pyproject.toml allows.
set -euo pipefail

venv=.venv-lowest
uv venv --quiet --clear --python "$(command -v python)" $venv
uv pip install --quiet --python $venv --resolution lowest-direct -e .
uv pip install --quiet --python $venv pytest pytest-xdist hypothesis
uv pip list --python $venv 2>/dev/null | grep -E '^(click|duckdb|jsonschema|opentelemetry-(sdk|proto)|orjson|pyarrow) '
PYTHONPATH=tests $venv/bin/pytest -q -n 2 -p no:cacheprovider -p old_click \
    tests/recording/test_events.py tests/rules/test_command.py tests/rules/test_schema.py tests/reading/test_files.py \
    tests/otel/test_processor.py tests/otel/test_import.py
