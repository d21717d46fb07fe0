"""The files that a report rests on, and the state of their seals."""

import hashlib
from dataclasses import dataclass
from typing import TYPE_CHECKING

from gwtrace.reading.files import PathLike, TraceFile
from gwtrace.storage.target import sealed_root
from gwtrace.storage.urls import is_url

if TYPE_CHECKING:
    from gwtrace.sealing.api import Verification


@dataclass(frozen=True)
class EvidenceFile:
    name: str
    size: int
    sha256: str
    sealed: bool

    @property
    def is_object(self) -> bool:
        return is_url(self.name)


@dataclass(frozen=True)
class Custody:
    files: list[EvidenceFile]
    seals: "list[Verification] | None"
    """None if no key was given to check them with."""

    @property
    def problems(self) -> list[str]:
        if self.seals is None:
            return []
        unsealed = [f"not sealed: {file.name}" for file in self.files if not file.sealed]
        return [f"{each.kind}: {each.file}" for seal in self.seals for each in seal.problems] + unsealed


def custody(files: list[TraceFile], key: PathLike | None) -> Custody:
    """The sums are of the files that were read, even if others have since taken their names."""
    listed, roots = [], set()
    for file in files:
        # A journal beside a sealed file is read as part of it.
        owner = file.path.with_suffix("").with_suffix("") if file.is_journal else file.path
        roots.add(root := sealed_root(owner))
        with file.open() as stream:
            stream.seek(0)
            digest = hashlib.file_digest(stream, "sha256").hexdigest()
            listed.append(EvidenceFile(file.name, stream.tell(), digest, root is not None))
    if key is None:
        return Custody(listed, None)
    from gwtrace.sealing.api import verify

    return Custody(listed, [verify(root, key) for root in sorted(filter(None, roots))])
