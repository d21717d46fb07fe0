"""A signed list of the evidence's SHA-256 sums, in the formats of `sha256sum` and `openssl`."""
