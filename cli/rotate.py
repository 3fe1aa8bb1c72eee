"""`fixbox rotate`: replace a key that Fixbox made for itself. What the old one signed stays good."""

import typer

from pipeline.errors import UsageError
from pipeline.store.acting import operators_act
from pipeline.store.audit import Action
from pipeline.store.location import existing_settings
from pipeline.store.store import Store

app = typer.Typer(no_args_is_help=True)


@app.command()
def pages() -> None:
    """Sign links and sessions with a new key. Earlier ones work until they expire."""
    from dashboard.access import rotate_key

    store = Store(existing_settings())
    rotate_key(store)
    store.audit.add(operators_act(Action.ROTATE_KEY, "Replaced the key of links and sessions."))
    print(
        "Rotated. Earlier links and sessions work until they expire; `fixbox link --revoke` voids them now."
    )


@app.command()
def receipts() -> None:
    """Sign this machine's receipts with a new key. Earlier receipts still verify."""
    from pipeline.gates.receipts import KEY_FILE, KEYS_TOPIC, replace_key

    settings = existing_settings()
    if not (settings.home / KEY_FILE).exists():
        raise UsageError(f"{settings.home} has no receipt key; run this where a worker has signed a receipt.")
    store, key = Store(settings), replace_key(settings.home)
    store.facts.put(KEYS_TOPIC, key.id, key.public, replace=False)
    store.audit.add(operators_act(Action.ROTATE_KEY, f"Replaced a receipt key; the new one is {key.id}."))
    print(f"Receipts are now signed with {key.id}. Give verifiers the new output of `fixbox receipt keys`.")
