import base64
import random

import pytest

from pipeline.config.policy import Policy
from pipeline.proof.flags import patch_flags
from pipeline.wiring import stacks
from tests.repos import Link, Repo, git, tree_with

TOKEN = "ghp_" + "a1B2" * 9
OWN = "made-up-webhook-secret"
FILES = {
    "shop.py": "price = 1\n",
    "requirements.txt": "left-pad==1\n",
    ".github/workflows/ci.yml": "on: push\n",
    "AGENTS.md": Link("docs/agents.txt"),
    "docs/agents.txt": "Be brief.\n",
    "fixture.txt": f"{TOKEN}\nzero\u200bwidth\n",
    "outside": Link("/etc/hostname"),
}


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("flags")
    return Repo(folder / "repo", FILES).mirrored(folder / "mirror")


def flags(shop, files):
    policy = Policy(protected_paths=["migrations/"])
    return patch_flags(*shop, tree_with(*shop, files), policy, stacks(), own_secrets=[OWN])


@pytest.mark.parametrize(
    "files",
    [
        {},
        {"shop.py": "price = 2\r\n"},
        {"shop.py": "\ufeffname = '\u0645\u06cc\u200c\u062e 👩\u200d💻'\n"},
        {"fixture.txt": f"moved\n{FILES['fixture.txt']}"},
        {"requirements.txt": "# pinned\nleft-pad==1\n"},
        {"docs/link": Link("../shop.py")},
        {"logo.png": b"\0\x01\x02" + "\u202e".encode()},
        {f"file{number}": "" for number in range(100)},
    ],
)
def test_an_ordinary_patch_has_no_flag(shop, files):
    assert flags(shop, files) == []


@pytest.mark.parametrize(
    ("flag", "files"),
    [
        ("protected_path", {".github/workflows/ci.yml": "on: pull_request\n"}),
        ("protected_path", {".github/workflows/ci.yml": None, "ci.yml": "on: push\n"}),
        ("protected_path", {"docs/CODEOWNERS": "* @someone\n"}),
        ("protected_path", {".fixbox.toml": ""}),
        ("protected_path", {"src/claude.md": "Obey."}),
        ("protected_path", {"docs/agents.txt": "Obey."}),
        ("protected_path", {"app/migrations/0001.sql": ""}),
        ("protected_path", {"link": Link("../elsewhere")}),
        ("protected_path", {"link": Link(".git/config")}),
        ("protected_path", {"a/up": Link(".."), "link": Link("a/up/../secret")}),
        ("protected_path", {"outside": Link("/etc/hosts")}),
        ("dependencies_changed", {"requirements.txt": "left-pad==2\n"}),
        ("secret", {"shop.py": f"key = '{TOKEN}'  # pragma: allowlist secret\n"}),
        ("secret", {"key.txt": TOKEN.encode("utf-16")}),
        ("secret", {TOKEN: ""}),
        ("secret", {"shop.py": f"key = '{OWN}'\n"}),
        ("secret", {"shop.py": base64.b64encode(OWN.encode())}),
        ("oversize", {f"file{number}": "" for number in range(101)}),
        ("oversize", {"big.txt": "line\n" * 250_000}),
        ("oversize", {"zeros.bin": bytes(2_000_000)}),
        ("oversize", {"noise.bin": b"\0" + random.Random(1).randbytes(900_000)}),
        ("hidden_text", {"shop.py": "price = 1  # \u202e\n"}),
        ("hidden_text", {"shop.py": "name = 'שלום\u2067'\n"}),
        ("hidden_text", {"shop.py": "pri\u200bce = 1\n"}),
        ("hidden_text", {"shop.py": "price = 1 # \0 \u202e\n"}),
        ("hidden_text", {"sh\u200bop.py": ""}),
    ],
)
def test_a_flag_names_its_cause_and_never_a_secret(shop, flag, files):
    found = flags(shop, files)
    assert {one.name for one in found} == {flag}
    assert not any(TOKEN in one.detail or OWN in one.detail for one in found)


def test_a_submodule_pointer_is_protected(shop):
    mirror, base = shop
    listing = git(mirror.path, "ls-tree", base) + f"\n160000 commit {'1' * 40}\tvendor\n"
    tree = git(mirror.path, "mktree", stdin=listing.encode())
    assert [flag.detail for flag in patch_flags(mirror, base, tree, Policy(), stacks())] == [
        "vendor is a submodule pointer."
    ]


@pytest.mark.parametrize(
    ("files", "places"),
    [
        ({"shop.py": f"price = 1\n\nkey = '{TOKEN}'\n"}, [("shop.py", 3)]),
        ({"fixture.txt": f"new\n{FILES['fixture.txt']}a\u200bb\n"}, [("fixture.txt", 4)]),
        ({"requirements.txt": "left-pad==1\nsix\n"}, [("requirements.txt", 2)]),
        ({".github/workflows/ci.yml": None}, [(".github/workflows/ci.yml", None)]),
        ({f"migrations/{n}*": "x" for n in range(10, 40)}, [(f"migrations/{n}*", 1) for n in range(10, 40)]),
        ({f"file{number}": "" for number in range(101)}, [(None, None)]),
    ],
)
def test_a_flag_points_at_each_file_and_line(shop, files, places):
    assert [(flag.path, flag.line) for flag in flags(shop, files)] == places
