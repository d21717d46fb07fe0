"""Running the receiver: where it listens, and how it stops."""

import asyncio
import gc
import ipaddress
import logging
import os
import signal
import ssl
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from typing import TYPE_CHECKING

from gwtrace.errors import TraceError
from gwtrace.otel.decoding import decoders
from gwtrace.otel.intake import Intake
from gwtrace.storage.target import Target

if TYPE_CHECKING:
    from gwtrace.otel.receiver import Receiver

PORT = 4318
MAX_BYTES = 64 << 20

_TEND_SECONDS = 10
_DRAIN_SECONDS = 10


def collect(
    output: str | os.PathLike[str],
    *,
    host: str = "127.0.0.1",
    port: int = PORT,
    token: str | None = None,
    tls_cert: str | None = None,
    tls_key: str | None = None,
    max_bytes: int = MAX_BYTES,
    listening: Callable[[str], None] = lambda _url: None,
) -> None:
    """Receive OTLP/HTTP spans into the folder `output` until SIGINT or SIGTERM. Call it on the main thread.

    Any `host` but loopback needs a bearer `token`. `listening` is given the URL once it is open.
    """
    try:
        from gwtrace.otel.receiver import Receiver, log
    except ModuleNotFoundError as error:
        raise TraceError(f"the receiver needs {error.name}", "install gwtrace's `collect` extra") from None
    target = Target.for_writing(output)
    if target.is_file:
        raise TraceError(
            "the receiver writes a folder of parts, not one file", "give a folder, such as traces/"
        )
    if token is not None and not token.strip():
        raise TraceError("the token is empty", "make one with `openssl rand -hex 32`")
    if token is None and not _is_loopback(host):
        raise TraceError(
            f"listening on {host or 'every address'} needs a bearer token",
            "set GWTRACE_TOKEN or give --token-file; senders add `Authorization: Bearer TOKEN`",
        )
    tls = _tls(tls_cert, tls_key)
    if tls is None and not _is_loopback(host):
        log.warning("without --tls-cert, the token and the spans cross the network in the clear")
    # A batch is thousands of short-lived objects, which the garbage collector need not look at.
    gc.set_threshold(50_000)
    with (
        decoders() as pool,
        closing(
            Intake(target, lambda e: log.error("cannot write Parquet; the journal stays (%s)", e))
        ) as intake,
        ThreadPoolExecutor(1, "gwtrace-collect") as writer,
    ):
        receiver = Receiver(intake, pool, writer, token and token.strip(), max_bytes)
        asyncio.run(_serve(receiver, host, port, tls, listening))


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _tls(cert: str | None, key: str | None) -> ssl.SSLContext | None:
    if cert is None:
        if key is not None:
            raise TraceError("a TLS key needs its certificate", "add --tls-cert")
        return None
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(cert, key)
    except OSError as error:
        raise TraceError(f"cannot load the TLS certificate and key: {error}", "give both as PEM") from None
    return context


async def _serve(
    receiver: "Receiver", host: str, port: int, tls: ssl.SSLContext | None, listening: Callable[[str], None]
) -> None:
    from aiohttp import web

    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    # aiohttp logs a malformed request with its bytes, which may be a prompt or a token.
    silent = logging.Logger("gwtrace.collect.http", logging.CRITICAL)
    runner = web.AppRunner(
        receiver.application,
        access_log=None,
        logger=silent,
        auto_decompress=False,
        shutdown_timeout=_DRAIN_SECONDS,
    )
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host, port, ssl_context=tls).start()
        except OSError as error:
            raise TraceError(
                f"cannot listen on {host}:{port}: {error.strerror}", "try another --port"
            ) from None
        shown = f"[{host}]" if ":" in host else host
        listening(f"{'https' if tls else 'http'}://{shown}:{runner.addresses[0][1]}/v1/traces")
        while not stop.is_set():
            with suppress(TimeoutError):
                await asyncio.wait_for(stop.wait(), _TEND_SECONDS)
            await receiver.tend()
    finally:
        await runner.cleanup()
