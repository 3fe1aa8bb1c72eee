"""A receipt: an in-toto statement about one published or verified patch, in a signed DSSE envelope."""

import base64
import hashlib
import json
import logging
import os
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from pydantic_core import to_jsonable_python

from pipeline.config.policy import Policy
from pipeline.errors import UsageError
from pipeline.gates.public import as_json
from pipeline.runs.change import Change
from pipeline.runs.identifiers import text_digest
from pipeline.runs.run import Run

log = logging.getLogger(__name__)

KEYS_TOPIC = "receipt_key"
PAYLOAD_TYPE = "application/vnd.in-toto+json"
KEY_FILE = "receipt-key.pem"
PREDICATE_TYPE = "urn:fixbox:receipt:v1"
_FROM_THE_RUN = ("verdict", "strength", "doubts", "hunks", "flags", "flag_details", "tests", "usage")


class BadReceipt(Exception):
    pass


def statement(run: Run, change: Change, policy: Policy, tree: str, diff: bytes) -> dict[str, Any]:
    public = as_json(run, change)
    return {
        "_type": "https://in-toto.io/Statement/v1",
        "subject": [
            {"name": change.repository.name, "digest": {"gitTree": tree, "gitCommit": run.tested_commit}}
        ],
        "predicateType": PREDICATE_TYPE,
        "predicate": {
            "run": run.id,
            "change": change.id,
            "kind": run.request.kind,
            "requester": run.request.by,
            "input_sha256": text_digest(run.brief.text, *(each.text for each in run.request.additions)),
            "policy": policy.model_dump(mode="json"),
            "fixer": run.work.fixer,
            "model": run.work.model,
            "image": run.sandbox and run.sandbox.image,
            "backend": public["sandbox"],
            "base": public["base"],
            "patch_sha256": hashlib.sha256(diff).hexdigest(),
            "lock_files": public["lock_files"],
            "approvals": to_jsonable_python(run.approvals),
            **{key: public[key] for key in _FROM_THE_RUN},
        },
    }


class SigningKey:
    """Each machine makes its own, and the private half never leaves it."""

    def __init__(self, home: Path) -> None:
        file = home / KEY_FILE
        if file.exists() and _read_key(file) is None:
            # The public halves of all keys are in the database, so earlier receipts still verify.
            log.warning("%s is damaged; a new key takes its place, so export the keys again.", file)
            with suppress(FileNotFoundError):
                file.replace(file.with_suffix(".damaged"))
        if not file.exists():
            _create_key(file)
        private = _read_key(file)
        assert private
        self._private = private
        public = {"public": private.public_key().public_bytes_raw().hex()}
        self.public: dict[str, Any] = {"keytype": "ed25519", "scheme": "ed25519", "keyval": public}
        canonical = json.dumps(self.public, sort_keys=True, separators=(",", ":"))
        self.id = hashlib.sha256(canonical.encode()).hexdigest()

    def sign(self, statement: dict[str, Any]) -> bytes:
        """Not by the library that verifies it, which on import loads every cloud's SDK that is installed."""
        payload, kind = json.dumps(statement, sort_keys=True).encode(), PAYLOAD_TYPE.encode()
        signature = self._private.sign(b"DSSEv1 %d %b %d %b" % (len(kind), kind, len(payload), payload))
        return _as_file(
            {
                "payload": base64.b64encode(payload).decode(),
                "payloadType": PAYLOAD_TYPE,
                "signatures": [{"keyid": self.id, "sig": base64.b64encode(signature).decode()}],
            }
        )


def replace_key(home: Path) -> SigningKey:
    """In one step, so that a worker which signs meanwhile has one key or the other."""
    with tempfile.TemporaryDirectory(dir=home) as folder:
        key = SigningKey(Path(folder))
        # Under sudo, a key of root's would stop the service from signing.
        if os.geteuid() == 0:
            os.chown(Path(folder, KEY_FILE), home.stat().st_uid, home.stat().st_gid)
        os.replace(Path(folder, KEY_FILE), home / KEY_FILE)
    return key


def _as_file(envelope: dict[str, Any]) -> bytes:
    return json.dumps(envelope, indent=2).encode() + b"\n"


def _read_key(file: Path) -> Ed25519PrivateKey | None:
    with suppress(ValueError, UnsupportedAlgorithm):
        key = serialization.load_pem_private_key(file.read_bytes(), password=None)
        return key if isinstance(key, Ed25519PrivateKey) else None
    return None


def _create_key(file: Path) -> None:
    pem = Ed25519PrivateKey.generate().private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    with tempfile.NamedTemporaryFile(dir=file.parent) as draft:
        draft.write(pem)
        draft.flush()
        os.fsync(draft.fileno())
        with suppress(FileExistsError):  # another worker was first
            os.link(draft.name, file)


def verified(receipt: bytes, keys: Mapping[str, dict[str, Any]]) -> dict[str, Any]:
    """The statement, if one of these public keys signed it."""
    from securesystemslib.dsse import Envelope
    from securesystemslib.exceptions import VerificationError
    from securesystemslib.signer import SSlibKey

    try:
        trusted = [SSlibKey.from_dict(id, dict(key)) for id, key in keys.items()]
    except (KeyError, TypeError, ValueError):
        raise UsageError("Those are not receipt keys; export them with `fixbox receipt keys`.") from None
    try:
        envelope = Envelope.from_dict(json.loads(receipt))
        # JSON forgives changed white space and Base64 a changed last character; a receipt forgives nothing.
        exact = _as_file(envelope.to_dict()) == receipt
    except (AttributeError, KeyError, TypeError, ValueError, RecursionError):
        exact = False
    if not exact or envelope.payload_type != PAYLOAD_TYPE:
        raise BadReceipt("The file is not a receipt, or has been altered.")
    if not any(key.keyid in envelope.signatures for key in trusted):
        raise BadReceipt("No trusted key signed this receipt; pass the issuer's with --keys.")
    try:
        envelope.verify(list(trusted), threshold=1)
    except VerificationError:
        raise BadReceipt("The signature does not match: the receipt has been altered.") from None
    return dict(json.loads(envelope.payload))
