"""What a lock file that joins a patch means for the approval, a crash, a rebase and the receipt."""

import json
from base64 import b64decode

import pytest

from tests.fakes.model import bash, say, write
from tests.fakes.registries import Registries
from tests.world import wait_for

pytestmark = pytest.mark.slow

LOCK, MEMBER = "package-lock.json", "web/package.json"
FIX = write("web/answer.js", "module.exports = require('new');\n")
DONE = say("It needed a library.")


def member(**needs):
    return json.dumps({"name": "web", "scripts": {"test": "node --test"}, "dependencies": needs}, indent=2)


def workspace(**locked):
    """Its root has no name, so npm would call it after its folder."""
    packages = {"": {"workspaces": ["web"]}, "node_modules/web": {"resolved": "web", "link": True}}
    for name, published in locked.items():
        entry = {"version": "1.0.0", "resolved": published.url, "integrity": published.integrity}
        packages[f"node_modules/{name}"] = entry
    needs = dict.fromkeys(locked, "^1.0.0")
    packages["web"] = {"dependencies": needs}
    lock = {"name": "shop", "lockfileVersion": 3, "requires": True, "packages": packages}
    return {
        "package.json": '{"workspaces": ["web"]}',
        LOCK: (json.dumps(lock, indent=2) + "\n").replace("\n", "\r\n"),
        MEMBER: member(**needs),
        "web/answer.js": "module.exports = 41;\n",
        "web/a.test.js": "require('node:test')('a', () => "
        "require('node:assert')(require('./answer') === 42));\n",
    }


def versions(pull):
    packages = json.loads(pull.read(LOCK))["packages"]
    return {
        place[13:]: entry["version"]
        for place, entry in packages.items()
        if "resolved" in entry and "version" in entry
    }


@pytest.fixture
def registries():
    with Registries() as running:
        yield running


def test_a_workspaces_lock_joins_once_and_no_install_script_writes_it(own_world, registries, tmp_path):
    old = registries.add_npm("old")
    registries.add_npm("old", "1.1.0")
    script = {"scripts": {"postinstall": f"echo ran > ran; echo from-a-script >> /workspace/{LOCK}"}}
    index = "require('fs').readFileSync(__dirname + '/ran'); module.exports = 42;"
    new = registries.add_npm("new", files={"index.js": index}, **script)
    registries.npm_documents["new"]["versions"]["1.0.0"] |= {"hasInstallScript": True}
    world = own_world(env=registries.env("npm"), config='[repositories."*"]\ngates.publish = "always"\n')
    world.patience = 500
    repository = world.hub.repository("acme/shop", workspace(old=old))
    depend = write(MEMBER, member(new="1.0.0", old="^1.0.0"))
    issue = world.start().labelled_issue(FIX, depend, DONE, repository=repository)
    first = world.run(repository)

    # The worker dies once the lock has joined.
    issue.comment("/fixbox approve")
    wait_for(lambda: world.run(repository).work.locks, "the lock to join", world.patience)
    world.kill()
    joined = world.run(repository).digest
    world.start().settle()
    second = world.run(repository)
    assert (second.digest, second.status.holds, second.proof.verdict) == (joined, ("policy",), "proven")
    assert new.url in issue.status and joined != first.digest

    world.command(issue, "/fixbox approve")
    (pull,) = repository.pulls
    lock = pull.read(LOCK)
    assert versions(pull) == {"new": "1.0.0", "old": "1.0.0"} and json.loads(lock)["name"] == "shop"
    assert "from-a-script" not in lock and lock.count("\r\n") == lock.count("\n")
    receipt, patch = tmp_path / "receipt.json", tmp_path / "fix.patch"
    receipt.write_text(world.cli("receipt", "show", second.id).stdout)
    patch.write_bytes(world.store.runs.attachment(second.id, "patch"))
    checked = world.cli("receipt", "verify", receipt, "--patch", patch, "--repo", repository.bare.path)
    assert checked.returncode == 0, checked.stderr
    said = json.loads(b64decode(json.loads(receipt.read_text())["payload"]))["predicate"]
    assert [approval["digest"] for approval in said["approvals"]] == [first.digest, joined]
    assert [(each["path"], each["approved"]) for each in said["lock_files"]] == [(LOCK, first.digest)]


def test_a_refusal_goes_to_the_fixer_a_surprise_to_a_person_and_a_conflict_to_the_tool(own_world, registries):
    old, next_one = registries.add_npm("old"), registries.add_npm("next")
    registries.add_npm("new")
    world = own_world(env=registries.env("npm"))
    world.patience = 500
    # The lock was out of date already: it lacks `old`.
    repository = world.hub.repository("acme/shop", workspace() | {MEMBER: member(old="^1.0.0")})
    wrong, right = (write(MEMBER, member(new=version, old="^1.0.0")) for version in ("9.0.0", "1.0.0"))
    issue = world.start().labelled_issue(FIX, wrong, DONE, right, DONE, repository=repository)

    world.command(issue, "/fixbox approve")
    run = world.run(repository)
    assert run.work.rejected.reason == f"`npm install` cannot update {LOCK} for the new dependencies."
    assert "new@9.0.0" in run.work.rejected.failures["npm install"]
    assert (run.state, run.work.attempt) == ("awaiting_publish", 2)

    world.command(issue, "/fixbox approve")
    assert "approved ones do not depend on (old 1.0.0 added)" in world.run(repository).reason
    assert old.url in issue.status and not repository.pulls

    world.command(issue, "/fixbox approve")
    (pull,) = repository.pulls
    assert versions(pull) == {"new": "1.0.0", "old": "1.0.0"}

    repository.push(workspace(next=next_one, old=old))
    resolve = write(MEMBER, member(new="1.0.0", next="^1.0.0", old="^1.0.0"))
    world.command(pull, "/fixbox rebase", resolve, say("I kept both."))
    assert set(world.run(repository).brief.conflicts) == {LOCK, MEMBER}
    world.command(pull, "/fixbox approve")
    assert versions(pull) == {"new": "1.0.0", "next": "1.0.0", "old": "1.0.0"}

    world.command(pull, "/fixbox fix Tidy the lock.", bash(f"sed -i s/shop/store/ {LOCK}"), say("Done."))
    assert f"`{LOCK}` is as the fixer wrote it, not its tool" in pull.status
