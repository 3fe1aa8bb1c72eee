import pytest
from cryptography.hazmat.primitives.serialization import load_pem_private_key
from securesystemslib.signer import CryptoSigner

from pipeline.errors import UsageError
from pipeline.gates.receipts import BadReceipt, SigningKey, verified

STATEMENT = {"subject": [{"name": "acme/shop"}]}


def test_every_changed_added_or_removed_byte_fails(tmp_path):
    key = SigningKey(tmp_path)
    receipt, keys = key.sign(STATEMENT), {key.id: key.public}
    assert verified(receipt, keys) == STATEMENT
    for at, byte in enumerate(receipt):
        for other in {bytes([byte ^ 1]), bytes([byte ^ 32]), b"\t", b"", bytes([32, byte])}:
            with pytest.raises(BadReceipt):
                verified(receipt[:at] + other + receipt[at + 1 :], keys)


def test_only_a_trusted_key_counts(tmp_path):
    (tmp_path / "other").mkdir()
    ours, theirs = SigningKey(tmp_path), SigningKey(tmp_path / "other")
    with pytest.raises(BadReceipt, match="No trusted key"):
        verified(theirs.sign(STATEMENT), {ours.id: ours.public})
    with pytest.raises(BadReceipt, match="does not match"):
        verified(theirs.sign(STATEMENT).replace(theirs.id.encode(), ours.id.encode()), {ours.id: ours.public})
    with pytest.raises(UsageError, match="not receipt keys"):
        verified(ours.sign(STATEMENT), {ours.id: "text"})


def test_the_key_is_made_once_and_kept_private(tmp_path):
    assert SigningKey(tmp_path).id == SigningKey(tmp_path).id
    assert (tmp_path / "receipt-key.pem").stat().st_mode & 0o077 == 0


def test_a_key_has_the_id_and_form_that_the_library_gives_it(tmp_path):
    key = SigningKey(tmp_path)
    theirs = CryptoSigner(load_pem_private_key((tmp_path / "receipt-key.pem").read_bytes(), None)).public_key
    assert (key.id, key.public) == (theirs.keyid, theirs.to_dict())
