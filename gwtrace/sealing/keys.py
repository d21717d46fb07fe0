"""Ed25519 keys, from PEM files."""

import hashlib
from pathlib import Path

from gwtrace.errors import TraceError

try:
    from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
    from cryptography.hazmat.primitives import serialization
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
except ModuleNotFoundError:
    raise TraceError("seals need the package cryptography", "install gwtrace's `seal` extra") from None

_MAKE_PRIVATE = "make one with: openssl genpkey -algorithm ed25519 -out key.pem"
_MAKE_PUBLIC = "the signer makes it with: openssl pkey -in key.pem -pubout -out key.pub"
_LARGEST = 1 << 16


def _read(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(_LARGEST)
    except OSError as error:
        raise TraceError(f"cannot read the key {path}: {error.strerror}", "check the path") from None


def private_key(path: Path, password: str | None) -> Ed25519PrivateKey:
    pem = _read(path)
    if (encrypted := b"ENCRYPTED" in pem) and not password:
        raise TraceError(f"{path} is encrypted", "put its password in GWTRACE_SEAL_PASSWORD")
    try:
        key = serialization.load_pem_private_key(pem, password.encode() if encrypted and password else None)
    except (ValueError, UnsupportedAlgorithm):
        if encrypted:
            raise TraceError(f"the password does not open {path}") from None
        raise TraceError(f"{path} is not a private key in PEM", _MAKE_PRIVATE) from None
    if not isinstance(key, Ed25519PrivateKey):
        raise TraceError(f"{path} is not an Ed25519 key", _MAKE_PRIVATE)
    return key


def public_key(path: Path) -> Ed25519PublicKey:
    try:
        key = serialization.load_pem_public_key(_read(path))
    except (ValueError, UnsupportedAlgorithm):
        raise TraceError(f"{path} is not a public key in PEM", _MAKE_PUBLIC) from None
    if not isinstance(key, Ed25519PublicKey):
        raise TraceError(f"{path} is not an Ed25519 key", _MAKE_PUBLIC)
    return key


def fingerprint(key: Ed25519PublicKey) -> str:
    """What `openssl pkey -pubin -in key.pub -outform DER | sha256sum` prints."""
    der = key.public_bytes(serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo)
    return hashlib.sha256(der).hexdigest()


def signed(key: Ed25519PublicKey, signature: bytes, message: bytes) -> bool:
    try:
        key.verify(signature, message)
    except InvalidSignature:
        return False
    return True
