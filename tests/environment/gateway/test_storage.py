import os
import socket
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import pytest

from pipeline.config.settings import Settings
from pipeline.environment.gateway.server import Gateway
from pipeline.wiring import stacks


def wheel_of(registries, name, kilobytes):
    wheel = registries.add_wheel(name, files={"data.py": "#" * (kilobytes << 10)})
    return wheel, f"/pypi/default/files/{name}/{wheel.filename}"


def test_the_cache_drops_what_was_used_longest_ago(registries, start, tmp_path):
    (used, used_path), (idle, idle_path), (new, new_path) = (wheel_of(registries, n, 400) for n in "abc")
    setup, cache = start(cache_mb=1), tmp_path / "state/gateway/cache"
    setup.get(used_path), setup.get(idle_path)
    os.utime(cache / f"sha256-{used.sha256}", (1, 1))
    os.utime(cache / f"sha256-{idle.sha256}", (2, 2))
    setup.get(used_path), setup.get(new_path)
    assert set(os.listdir(cache)) == {f"sha256-{used.sha256}", f"sha256-{new.sha256}"}


def test_a_damaged_entry_is_downloaded_again(registries, start, tmp_path):
    wheel, path = wheel_of(registries, "thing", 1)
    start().get(path)
    (tmp_path / f"state/gateway/cache/sha256-{wheel.sha256}").write_bytes(b"damaged")
    assert start().get(path).content == wheel.data


def test_a_file_known_only_by_sha1_is_checked_but_not_cached(registries, start):
    tarball = registries.add_npm("old")
    del registries.npm_documents["old"]["versions"]["1.0.0"]["dist"]["integrity"]
    setup = start()
    assert setup.get("/npm/default/old/-/old-1.0.0.tgz").content == tarball.data
    registries.files[tarball.path] += b"\0"
    assert "sha1 hash" in setup.get("/npm/default/old/-/old-1.0.0.tgz").text


def test_a_file_over_the_limit_is_refused(registries, start):
    setup = start(max_file_mb=1)
    assert setup.get(wheel_of(registries, "huge", 1100)[1]).status_code == 403
    assert "huge" in setup.problem and "gateway.max_file_mb" in setup.problem


def test_a_large_file_is_never_held_in_memory(registries, start):
    wheel, path = wheel_of(registries, "large", 32 << 10)
    setup = start(cache_mb=1)
    setup.get("/pypi/default/simple/large/")
    tracemalloc.start()
    try:
        with socket.socket(socket.AF_UNIX) as connection:
            connection.connect(str(setup.session.socket))
            connection.sendall(f"GET {path} HTTP/1.0\r\nHost: gateway\r\n\r\n".encode())
            received = sum(map(len, iter(lambda: connection.recv(1 << 16), b"")))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert received > len(wheel.data) > peak * 8


def test_setups_that_race_for_a_file_all_get_it_whole(registries, start):
    wheel, path = wheel_of(registries, "popular", 500)
    with ThreadPoolExecutor(12) as pool:
        assert set(pool.map(lambda setup: setup.get(path).content, [start(), start()] * 12)) == {wheel.data}


def test_closing_cuts_open_connections_and_leaves_nothing(tmp_path):
    home = tmp_path / ("too-long-for-a-socket-path-" * 5)
    with socket.socket(socket.AF_UNIX) as connection:
        with Gateway(Settings(home=home), stacks().ecosystems()).open() as session:
            connection.connect(str(session.socket))
            connection.sendall(b"HEAD / HTTP/1.1\r\nHost: gateway\r\n\r\n")
            assert b"404" in connection.recv(4096)
        assert connection.recv(1) == b""
    with socket.socket(socket.AF_UNIX) as late, pytest.raises(OSError):
        late.connect(str(session.socket))
    assert not list(home.glob("gateway/open/*"))


def test_a_dead_workers_folder_is_removed_and_a_living_ones_is_kept(tmp_path):
    dies = (
        "import os, sys; from pipeline.config.settings import Settings\n"
        "from pipeline.environment.gateway.server import Gateway\n"
        "from pipeline.wiring import stacks\n"
        "with Gateway(Settings(home=sys.argv[1]), stacks().ecosystems()).open(): os._exit(0)"
    )
    with Gateway(Settings(home=tmp_path), stacks().ecosystems()).open():
        living = list(tmp_path.glob("gateway/open/*"))
        subprocess.run([sys.executable, "-c", dies, tmp_path], check=True)
        assert len(list(tmp_path.glob("gateway/open/*"))) == 2
        Gateway(Settings(home=tmp_path), stacks().ecosystems()).clean_up()
        assert list(tmp_path.glob("gateway/open/*")) == living
