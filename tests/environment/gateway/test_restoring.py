"""A lock file that its tool rewrote behind the gateway comes out with the addresses that a clone needs."""

import json

import pytest

from pipeline.environment.gateway.session import NoAddress
from pipeline.stacks.python.ecosystem import PythonEcosystem
from pipeline.stacks.python.poetry import lock_without_source


def restored(setup, path, old, *added):
    """The lines that a tool added to `old`, which are paths on the gateway, as they come out."""
    setup.checkout({path: old})
    inside = (setup.project / path).read_text()
    assert f":{setup.port}/" in inside
    lines = "".join(f"\nhttp://127.0.0.1:{setup.port}{target}" for target in added)
    text = setup.session.restore(path, inside + lines, setup.port)
    assert text.startswith(old)
    return text.removeprefix(old).split()


def yarn_lock(url, integrity):
    return f'old@1:\n  version "1.0.0"\n  resolved "{url}#00"\n  integrity {integrity}\n'


def uv_lock(index):
    return f'[[package]]\nname = "old"\nsource = {{ registry = "{index}" }}\n'


def test_a_new_package_gets_the_registry_of_the_old_ones_unless_it_is_private(registries, elsewhere, start):
    old, _, own = registries.add_npm("old"), registries.add_npm("@a/new"), elsewhere.add_npm("@acme/own")
    upstreams = [{"url": f"{elsewhere.url}/npm/", "packages": ["@acme/*"]}, *registries.settings()["npm"]]
    lock = yarn_lock("https://public.example/old/-/old-1.0.0.tgz", old.integrity)
    added = "/npm/default/@a%2fnew/-/new-1.0.0.tgz", "/npm/default/@acme/own/-/own-1.0.0.tgz"
    assert restored(start(npm=upstreams), "yarn.lock", lock, *added) == [
        "https://public.example/@a/new/-/new-1.0.0.tgz",
        own.url,
    ]


def test_a_wheel_gets_its_address_on_the_index_that_the_lock_names(registries, start):
    wheel, index = registries.add_wheel("new"), f"{registries.url}/pypi/simple"
    registries.python_files["new"][0]["url"] = (
        wheel.url.replace("://", "://user:made-up@") + "?signed=made-up"
    )
    added = "/pypi/default/simple/", f"/pypi/default/files/new/{wheel.filename}"
    assert restored(start(), "uv.lock", uv_lock(index), *added) == [index, wheel.url]


def test_behind_a_mirror_a_public_lock_stays_public_or_is_refused(registries, start):
    public, files = PythonEcosystem().default_urls()
    kept, moved = registries.add_wheel("kept"), registries.add_wheel("moved")
    path = f"/ab/cd/{'e' * 60}/{kept.filename}"
    registries.python_files["kept"][0]["url"] = f"/mirror{path}"
    added = restored(start(), "uv.lock", uv_lock(public), f"/pypi/default/files/kept/{kept.filename}")
    assert added == [f"{files}/packages{path}"]
    with pytest.raises(NoAddress, match=f"{moved.filename} came from another registry"):
        restored(start(), "uv.lock", uv_lock(public), f"/pypi/default/files/moved/{moved.filename}")


def test_the_gateways_address_gets_out_in_no_spelling(start):
    setup = start()
    with pytest.raises(NoAddress, match="gateway's address"):
        setup.session.restore(
            "yarn.lock", f"a::__archiveUrl=http%3A%2F%2F127.0.0.1%3A{setup.port}%2F", setup.port
        )


def test_another_hash_for_a_locked_version_is_noticed(start):
    def lock(**hashes):
        packages = {f"node_modules/{name}": {"version": "1", "integrity": it} for name, it in hashes.items()}
        return json.dumps({"packages": packages}).encode()

    setup = start()
    setup.checkout({"package-lock.json": lock(a="sha512-AAAA", b="sha512-AAAA", c="sha1-AAAA")})
    new = lock(a="sha512-AAAA", b="sha512-BBBB", c="sha512-BBBB", d="sha512-BBBB")
    assert setup.session.rehashed("package-lock.json", new) == ["b (1)"]


def test_an_entry_of_poetry_keeps_its_spelling_and_loses_the_gateway():
    entry = '[[package]]\nname = "a"\nversion = "%s"\noptional = false\npython-versions = "%s"\nfiles = []\n'
    source = '\n[package.source]\ntype = "legacy"\nurl = "http://127.0.0.1:1/pypi"\nreference = "fixbox"\n'
    old, new = entry % (1, "<4,>=3"), entry % (2, ">=3, <4")
    written = f"{entry % (1, '>=3, <4')}{source}\n{new}{source}"
    assert lock_without_source(written, "", old) == f"{old}\n{new}"
