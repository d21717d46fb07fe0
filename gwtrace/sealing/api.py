"""`gwtrace.seal` and `gwtrace.verify`."""

import fcntl
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

from gwtrace.errors import TraceError
from gwtrace.sealing import keys
from gwtrace.sealing.manifest import covered, read_sums, sums_of, write_sums
from gwtrace.storage.journal import sync_path
from gwtrace.storage.target import JOURNAL_SUFFIX, seal_files, sealed_root
from gwtrace.storage.urls import is_url, refuse_url

PathLike = str | os.PathLike[str]
_LARGEST_MANIFEST = 1 << 30
_STOP_WRITERS = "stop whatever records to it or compacts it, then seal"


@dataclass(frozen=True)
class Seal:
    manifest: Path
    signature: Path
    files: int
    key: str
    """The fingerprint of the public key."""


@dataclass(frozen=True)
class Problem:
    kind: Literal["changed", "missing", "added", "signature", "unreadable"]
    file: str


@dataclass(frozen=True)
class Verification:
    files: int
    """How many the manifest lists."""
    key: str
    problems: list[Problem]

    @property
    def ok(self) -> bool:
        return not self.problems

    def to_dict(self) -> dict[str, Any]:
        return {"ok": self.ok, **asdict(self)}


def seal(path: PathLike, key: PathLike, *, password: str | None = None) -> Seal:
    """Sign the sums of every file in a folder, or of one file, with the private key in the file `key`."""
    path, key = _resolved(path), Path(key).expanduser()
    signer = keys.private_key(key, password)
    manifest, signature = seal_files(path)
    if root := sealed_root(path):
        raise TraceError(f"{root} is already sealed", "seal a copy without its SHA256SUMS files")
    if taken := [file for file in (manifest, signature) if os.path.lexists(file)]:
        raise TraceError(f"{taken[0]} is in the way", "move it, then seal")
    if key.resolve().is_relative_to(path):
        raise TraceError(f"the private key {key} would be handed over with the evidence", "keep it elsewhere")
    with _as_trace_errors():
        if not (files := _at_rest(path)):
            raise TraceError(f"{path} holds no file" if path.is_dir() else f"{path}: no such file or folder")
        listing = write_sums(sums_of(manifest.parent, files))
        made = []
        try:
            for file, content in ((manifest, listing), (signature, signer.sign(listing))):
                with file.open("xb") as stream:
                    made.append(file)
                    stream.write(content)
                sync_path(file)
            sync_path(manifest.parent)
            # From here on writers see the seal. This catches those that came before it.
            if _at_rest(path) != files:
                raise TraceError(f"{path} changed while it was being sealed", _STOP_WRITERS)
        except BaseException:
            for file in made:
                file.unlink()
            raise
    return Seal(manifest, signature, len(files), keys.fingerprint(signer.public_key()))


def verify(path: PathLike, key: PathLike) -> Verification:
    """Check a sealed folder or file against its manifest, and the manifest against the public `key`."""
    if is_url(path):
        from gwtrace.sealing.objects import mirrored

        with mirrored(os.fspath(path)) as copy:
            return verify(copy, key)
    path, verifier = _resolved(path), keys.public_key(Path(key).expanduser())
    manifest, signature = own = seal_files(path)
    absent = [Problem("missing", file.name) for file in own if not file.is_file()]
    if len(absent) == len(own):
        if not path.exists():
            raise TraceError(f"{path}: no such file or folder", "check the path")
        root = sealed_root(path)
        raise TraceError(
            f"{path} has no seal of its own"
            if root
            else f"{path} is not sealed: there is no {manifest.name}",
            f"verify {root}" if root else "ask whoever sent it for the sealed original",
        )
    with _as_trace_errors():
        listing = _head(manifest, _LARGEST_MANIFEST)
        problems = absent
        if not absent and not keys.signed(verifier, _head(signature, 65), listing):
            problems.append(Problem("signature", signature.name))
        if (sums := read_sums(listing)) is None:
            problems += [Problem("unreadable", manifest.name)] if manifest.is_file() else []
            return Verification(0, keys.fingerprint(verifier), problems)
        files = covered(path)
        # Only files that were found are read: a manifest may name anything, and a pipe never ends.
        found = sums_of(manifest.parent, (n for n in files if n in sums and stat.S_ISREG(files[n].st_mode)))
    for name in sorted({*files, *sums}):
        if name not in files:
            problems.append(Problem("missing", name))
        elif name not in sums:
            problems.append(Problem("added", name))
        elif found.get(name) != sums[name]:
            problems.append(Problem("changed", name))
    return Verification(len(sums), keys.fingerprint(verifier), problems)


def _resolved(path: PathLike) -> Path:
    refuse_url(path)
    return Path(os.path.realpath(os.path.expanduser(path)))


def _head(file: Path, size: int) -> bytes:
    if not file.is_file():
        return b""
    with file.open("rb") as stream:
        return stream.read(min(size, file.stat().st_size))


def _at_rest(path: Path) -> dict[str, tuple[int, ...]]:
    """What would show a change to each file. Raises unless each is a plain file that nobody is writing."""
    files = covered(path)
    folder = path if path.is_dir() else path.parent
    for name, status in files.items():
        if not stat.S_ISREG(status.st_mode):
            raise TraceError(f"{folder / name} is a link or a device", "put the file itself there")
        if Path(name).name.startswith(".") or name.endswith(JOURNAL_SUFFIX):
            _refuse_live(folder / name)
    if folder != path and (lock := folder / f".{path.name}.lock").is_file():
        _refuse_live(lock)
    return {name: (status.st_ino, status.st_size, status.st_mtime_ns) for name, status in files.items()}


def _refuse_live(file: Path) -> None:
    """Journals and lock files are locked for as long as their writer lives."""
    with file.open("rb") as stream:
        try:
            fcntl.flock(stream, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            what = "a live journal" if file.suffix == JOURNAL_SUFFIX else "held by a live writer"
            raise TraceError(f"{file} is {what}", _STOP_WRITERS) from None


@contextmanager
def _as_trace_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise TraceError(f"{error.filename or 'the evidence'}: {error.strerror}") from None
