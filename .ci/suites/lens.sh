#!/usr/bin/env bash
# The lens on tiny models with random weights, in a venv of its own.
set -euo pipefail

python -m venv .venv-lens
# Pinned and installed by pip, which honours a local or CPU-only index of torch where one is configured.
.venv-lens/bin/python -m pip install --quiet --no-compile torch==2.13.0
uv pip install --quiet --python .venv-lens/bin/python -e ".[lens,langgraph,report]" pytest
OMP_NUM_THREADS=1 .venv-lens/bin/python -m pytest -q tests/integration/lens
