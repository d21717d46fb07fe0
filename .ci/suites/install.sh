#!/usr/bin/env bash
# The demo, and the package as users install it.
set -euo pipefail
python -m pytest -q tests/integration/install
