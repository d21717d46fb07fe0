"""The audit as one HTML page, which needs no network and runs no script."""
