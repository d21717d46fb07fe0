#!/usr/bin/env bash
# The receiver as a process, it and compaction under kill -9, and the Node.js example.
set -euo pipefail

npm install --prefix examples/node --no-package-lock --no-audit --no-fund --loglevel error
pytest -q tests/integration/otel
