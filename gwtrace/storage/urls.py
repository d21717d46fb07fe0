"""Telling a place in object storage from a local path."""

import os
import re

from gwtrace.errors import TraceError

# `Path("s3://bucket")` keeps only one slash.
_URL = re.compile(r"(s3a?)://?|([a-z][a-z0-9+.-]+)://", re.IGNORECASE)
_BUCKET = re.compile(r"[A-Za-z0-9][\w.-]*")


def is_url(path: str | os.PathLike[str]) -> bool:
    return bool(_URL.match(os.fspath(path)))


def refuse_url(path: str | os.PathLike[str]) -> None:
    """Call it wherever only a local path will do."""
    if found := _URL.match(os.fspath(path)):
        raise TraceError(
            f"this needs a local path, and was given a URL ({found[1] or found[2]}://)",
            "work on a local copy, and copy the result back",
        )


def s3_path(url: str | os.PathLike[str]) -> str:
    """`bucket/key`. Messages repeat no other URL, since it may hold a secret."""
    found = _URL.match(os.fspath(url))
    assert found
    if found[2]:
        raise TraceError(
            f"gwtrace cannot open {found[2]}:// URLs", "give a local path, or s3://bucket/prefix"
        )
    path = os.fspath(url)[found.end() :].rstrip("/")
    bucket, *segments = path.split("/")
    if not _BUCKET.fullmatch(bucket):
        raise TraceError(
            "an s3:// URL must begin with a bucket's name",
            "write s3://bucket/prefix, with credentials in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY",
        )
    if {"", ".", ".."}.intersection(segments):
        raise TraceError(f"s3://{path} has an empty, `.` or `..` part", "write the key out")
    return path


def s3_endpoint() -> str | None:
    return os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL") or None
