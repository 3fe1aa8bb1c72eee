"""`fixbox receipt`: export receipts and their public keys, and verify one offline."""

import hashlib
import json
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from cli import options as shared
from cli.terminal import err, out, print_json, text
from pipeline.errors import UsageError
from pipeline.gates.receipts import KEYS_TOPIC, BadReceipt, verified
from pipeline.gates.wording import WEAKLY
from pipeline.git.local import LocalRepository
from pipeline.store.location import NoInstallation, existing_settings
from pipeline.store.store import Store

app = typer.Typer(no_args_is_help=True)
FILE_LIMIT = 50 * 2**20


@app.command()
def show(run_id: shared.RunId) -> None:
    """Print a published or verified run's receipt."""
    store = Store(existing_settings())
    run = store.runs.find(run_id)[0]
    if (receipt := store.runs.attachment(run.id, "receipt")) is None:
        raise UsageError(f"Run {run.id} published and verified nothing, so it has no receipt.")
    sys.stdout.buffer.write(receipt)


@app.command()
def keys() -> None:
    """Print the public keys of every worker that has signed a receipt, for `verify --keys` elsewhere."""
    print_json(_trusted(None))


@app.command()
def verify(
    file: Annotated[Path, typer.Argument(help="The receipt.")],
    repo: Annotated[str | None, typer.Option(help="Check it against this local repository's tree.")] = None,
    ref: Annotated[
        str | None, typer.Option(help="The commit to compare. Default: the one in the receipt.")
    ] = None,
    patch: Annotated[Path | None, typer.Option(help="Check that this is the patch it covers.")] = None,
    keys: Annotated[
        Path | None, typer.Option(help="From `receipt keys`. Default: this installation's.")
    ] = None,
    json_output: shared.Json = False,
) -> None:
    """Check a receipt's signature and tree, with no network. Exits with 1 if it is not valid."""
    try:
        statement = verified(_read(file), _trusted(keys))
        facts, subject = statement["predicate"], statement["subject"][0]
        checked = ["the signature"]
        if patch:
            if hashlib.sha256(_read(patch)).hexdigest() != facts["patch_sha256"]:
                raise BadReceipt(f"{patch} is not the patch that this receipt covers.")
            checked.append("the patch")
        if repo or ref:
            _compare_tree(LocalRepository.find(repo or "."), ref or subject["digest"]["gitCommit"], subject)
            checked.append("the tree")
    except BadReceipt as failure:
        if json_output:
            print_json({"valid": False, "reason": str(failure)})
        err().print(text(f"Not valid. {failure}", "red"))
        raise typer.Exit(1) from None
    if json_output:
        print_json({"valid": True, "checked": checked, "statement": statement})
        return
    out().print(text("Valid:", "bold green"), f"checked {' and '.join(checked)}.")
    verdict = facts["verdict"] + (WEAKLY if facts.get("strength") == "weak" else "")
    out().print(text(f"Tree {subject['digest']['gitTree']} of {subject['name']} is {verdict}."))
    for doubt in facts.get("doubts", ()):
        out().print(text(f"Doubt: {doubt}", "yellow"))
    out().print(text(f"Run {facts['run']}, asked for by {facts['requester']}, in {facts['backend']}."))
    if "the tree" not in checked:
        out().print("Add --repo to compare it with a repository.", style="dim")


def _read(file: Path) -> bytes:
    try:
        with file.open("rb") as stream:
            data = stream.read(FILE_LIMIT + 1)
    except OSError as error:
        raise UsageError(f"Cannot read {file} ({error.strerror}); check the path.") from None
    if len(data) > FILE_LIMIT:
        raise UsageError(f"{file} is over 50 MB, larger than any receipt or patch; check the path.")
    return data


def _trusted(file: Path | None) -> dict[str, Any]:
    if file is None:
        try:
            return Store(existing_settings()).facts.all(KEYS_TOPIC)
        except NoInstallation as missing:  # as on the day it is installed, when it has no key
            err().print(text(missing, "dim"))
            return {}
    try:
        return dict(json.loads(_read(file)))
    except (TypeError, ValueError):
        raise UsageError(f"{file} holds no receipt keys; export them with `fixbox receipt keys`.") from None


def _compare_tree(repository: LocalRepository, revision: str, subject: dict[str, Any]) -> None:
    tree = repository.tree(revision)
    if tree is None:
        raise BadReceipt(f"{repository.path} has no commit {revision}; fetch it, or name another with --ref.")
    if tree != subject["digest"]["gitTree"]:
        raise BadReceipt(f"The tree of {revision} is not the one that was tested.")
