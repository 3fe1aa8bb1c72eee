from dashboard import access
from pipeline.gates.receipts import KEYS_TOPIC, SigningKey, verified


def test_what_the_old_keys_signed_stays_good(fixbox):
    store, old = fixbox.store, SigningKey(fixbox.home)
    store.facts.put(KEYS_TOPIC, old.id, old.public)
    token, pages_key = access.sign(store, "link", 0), store.facts.get("pages", "key")

    assert fixbox.cli("rotate", "pages").returncode == 0
    said = fixbox.cli("rotate", "receipts").stdout

    assert store.facts.get("pages", "key") != pages_key and access.unsign(store, "link", token, 3600) == 0
    new = SigningKey(fixbox.home)
    assert new.id != old.id and new.id in said
    assert (fixbox.home / "receipt-key.pem").stat().st_mode & 0o077 == 0
    for key in (old, new):
        assert verified(key.sign({"a": 1}), store.facts.all(KEYS_TOPIC)) == {"a": 1}
    trail = fixbox.cli("audit", "--json").stdout
    assert trail.count('"rotate_key"') == 2 and pages_key not in trail


def test_a_home_with_no_receipt_key_is_not_given_one(fixbox):
    done = fixbox.cli("rotate", "receipts")
    assert done.returncode == 2 and "no receipt key" in done.stderr
    assert not (fixbox.home / "receipt-key.pem").exists()
