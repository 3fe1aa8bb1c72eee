"""What every backend promises. The same tests run on each, unchanged."""

import hashlib
import json
import os
import random
import socket
import socketserver
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from pipeline.errors import Interrupted, UsageError
from pipeline.sandbox.backend import MOST_TOOLCHAINS
from pipeline.sandbox.errors import GuestError, SandboxLost
from pipeline.sandbox.folders import open_to_all
from pipeline.sandbox.layer import LayerTooLarge
from pipeline.sandbox.root import TOOLCHAINS
from pipeline.sandbox.selftest import check_promises
from tests.sandbox.backends import CAPS, cells, descendants, live_processes, wait_until

SLEEPERS = "cat /proc/[0-9]*/cmdline 2>/dev/null | tr '\\0' ' ' | grep -o 'sleep 7[0-9][0-9]' | sort -u"


@pytest.fixture(scope="module")
def shared(sandboxes, checkout):
    with sandboxes.start(checkout=checkout, layer=None, caps=CAPS) as sandbox:
        yield sandbox


@pytest.fixture
def sandbox(shared):
    shared.reset()
    return shared


def test_a_command_gives_its_status_and_its_output_in_order(sandbox):
    result = sandbox.run("echo one; echo two >&2; echo three >/dev/stdout; cat README; exit 3")
    assert (result.status, result.output, result.cap) == (3, "one\ntwo\nthree\nhello\n", None)
    assert sandbox.run("kill -TERM $$").status == 143
    assert sandbox.run("echo $PWD $WORD", cwd="src", env={"WORD": "é"}).output == "/workspace/src é\n"
    assert sandbox.run("true", cwd="absent").status == 126


def test_toolchains_are_mounted_read_only_and_outlast_a_reset(sandboxes, checkout, tmp_path):
    folders = {f"tool-{number}.0": tmp_path / str(number) for number in range(MOST_TOOLCHAINS)}
    for name, folder in folders.items():
        folder.mkdir()
        (folder / "run").write_text(f"#!/bin/sh\necho {name}\n")
        (folder / "run").chmod(0o700)
        open_to_all(folder)
    with sandboxes.start(checkout=checkout, layer=None, caps=CAPS, toolchains=folders) as sandbox:
        sandbox.reset()
        result = sandbox.run(
            f"cd {TOOLCHAINS} && for tool in *; do $tool/run; done; "
            "for file in new tool-0.0/new tool-0.0/run; do (: >$file) 2>/dev/null && echo wrote $file; done"
        )
    assert result.output.split() == list(folders)
    with pytest.raises(UsageError, match="takes 8 toolchain layers"):
        sandboxes.start(checkout=None, layer=None, caps=CAPS, toolchains=folders | {"more": tmp_path})


def test_streams_arrive_apart_when_asked(sandbox):
    seen = {"stdout": b"", "stderr": b""}
    sandbox.run("echo out; echo err >&2", on_output=lambda name, data: seen.update({name: seen[name] + data}))
    assert seen == {"stdout": b"out\n", "stderr": b"err\n"}


def test_a_command_may_be_longer_than_an_argument(sandbox):
    assert sandbox.run(f"wc -c <<'END'\n{'x' * 200_000}\nEND").output.strip() == "200001"
    assert sandbox.run("#" * 2_000_000).status == sandbox.run("echo \0").status == 126


def test_nothing_waits_on_stdin_a_pager_or_an_editor(sandbox):
    result = sandbox.run("cat; read line; git --paginate log --format=%s >/dev/null && ! cat /dev/tty")
    assert result.status == 0


def test_git_works_in_the_workspace(sandbox, checkout):
    result = sandbox.run(
        "echo more >>README && rm -r src && git status --short"
        " && git -c user.name=a -c user.email=a@example.com commit -qam edit"
    )
    assert (result.status, result.output) == (0, " M README\n D src/app.py\n")
    assert (checkout / "README").read_text() == "hello\n"


def test_a_timeout_ends_a_double_forked_child_and_spares_the_rest(sandbox):
    sandbox.start_service("(setsid sleep 701 &)")
    sandbox.run("sleep 702 &")
    sandbox.write("/tmp/stray", b"trap '' TERM; (env -i setsid sleep 703 &); touch /tmp/forked; sleep 704")
    for seconds in 0.5, 5, 50:
        result = sandbox.run("echo so far; . /tmp/stray", timeout=seconds)
        if sandbox.read("/tmp/forked", limit=1) is not None:
            break
    assert (result.status, result.output) == (124, "so far\n")
    assert "time cap" in result.cap
    assert sandbox.run(SLEEPERS).output == "sleep 701\nsleep 702\n"


def test_a_chatty_background_process_holds_nothing_up(sandbox):
    assert sandbox.run("while echo noise; do sleep 0.01; done & exit 5").status == 5
    assert sandbox.run("echo quiet").output == "quiet\n"


def test_long_output_keeps_its_head_and_tail(sandbox):
    output = sandbox.run("seq 100000", output_limit=100).output
    assert output.startswith("1\n2\n") and output.endswith("99999\n100000\n")
    assert "588,795 bytes left out" in output


def test_endless_output_ends_at_the_timeout(sandbox):
    result = sandbox.run("yes", timeout=1, output_limit=1000)
    assert result.status == 124 and len(result.output) < 1100


def test_binary_output_becomes_text(sandbox):
    assert sandbox.run(r"printf 'a\xff\0b'").output == "a\ufffd\ufffdb"


def test_a_destructive_command_is_refused_and_a_harmless_twin_runs(sandbox):
    refused = sandbox.run("touch ran; rm -rf /")
    assert refused.status == 126 and "Refused" in refused.output
    assert sandbox.run("mkdir /tmp/build && rm -rf /tmp/build && [ ! -e ran ]").status == 0


@pytest.mark.parametrize(
    ("setting", "command"),
    [
        ("processes", "import os, time\n[os.posix_spawnp('sleep', ['sleep', '99'], {}) for _ in range(80)]"),
        ("open_files", "import os\n[os.dup(0) for _ in range(300)]"),
        ("memory_mb", "held = b'x' * (320 << 20)"),
        ("scratch_mb", "open('/workspace/fill', 'wb').write(bytes(48 << 20))"),
    ],
    ids=["processes", "open_files", "memory", "scratch"],
)
def test_a_cap_stops_a_command_and_is_named(sandbox, setting, command):
    sandbox.write("/tmp/greedy.py", f"{command}\nimport time; time.sleep(20)".encode())
    result = sandbox.run("python3 -S /tmp/greedy.py")
    assert result.status != 0 and f"caps.{setting}" in (result.cap or ""), result
    sandbox.reset()
    after = sandbox.run("echo well")
    assert (after.output, after.cap) == ("well\n", None)


def test_reset_drops_every_write_and_process(sandbox):
    sandbox.start_service("sleep 705")
    made = (
        "rm -r src; echo x | tee README new /env/home/new /tmp/new /var/tmp/new2 /dev/shm/new; ipcmk -M 4096"
    )
    assert sandbox.run(f"{made} && chmod 0 /tmp /env").status == 0
    sandbox.reset()
    look = "git status --short; find /env /tmp /dev/shm -mindepth 1; ipcs -m | grep ^0x"
    assert sandbox.run(f"{look}; {SLEEPERS}").output == "/env/home\n"


def test_files_go_in_and_out(sandbox):
    data = random.Random(1).randbytes(1_500_000)
    sandbox.write("deep/er/blob", data)
    assert sandbox.read("/workspace/deep/er/blob", limit=2_000_000) == data
    assert sandbox.read("deep/er/blob", limit=10) == data[:10]
    sandbox.run("ln -s README link; mkfifo pipe")
    assert [sandbox.read(path, limit=9) for path in ("link", "pipe", "src", "absent", "/dev/zero")] == [
        None
    ] * 5
    sandbox.write("link", b"#!/bin/sh\ncat README", executable=True)
    assert sandbox.run("./link").output == "hello\n"
    with pytest.raises(GuestError, match="/usr/new"):
        sandbox.write("/usr/new", b"")


def test_commands_cannot_harm_the_supervisor(sandbox):
    sandbox.run("for name in KILL STOP INT TERM SEGV; do kill -$name 1; done; prlimit --pid 1 --nofile=0:0")
    attempts = ["cat /proc/1/fd/0", "umount /workspace", "mount -t tmpfs x /tmp", "unshare --user true"]
    assert [attempt for attempt in attempts if sandbox.run(attempt).status == 0] == []
    sandbox.reset()


def test_no_process_of_a_sandbox_is_the_hosts_root(sandbox):
    sandbox.run("sleep 706 &")
    table = live_processes()
    ours = descendants(os.getpid()) | {pid for pid in table if table[pid][1] == "sleep\x00706\x00"}
    runs_code = ("sleep\x00706", "runsc-sandbox", "/firecracker\0")
    uids = []
    for pid in ours:
        if table.get(pid, (0, ""))[1].startswith(runs_code):
            uids += map(int, Path(f"/proc/{pid}/status").read_text().split("Uid:")[1].split()[:4])
    assert uids and 0 not in uids


def test_every_promise_holds(sandboxes):
    findings = check_promises(sandboxes, CAPS)
    assert [finding for finding in findings if not finding.ok] == []
    assert {"no network", "no host file", "memory cap", "clean reset"} <= {item.name for item in findings}


class Digester(socketserver.StreamRequestHandler):
    def handle(self):
        self.wfile.write(hashlib.sha256(self.rfile.read()).hexdigest().encode() * 20_000)


CLIENT = b"""
import hashlib, socket, sys
clients = [socket.create_connection(("127.0.0.1", int(sys.argv[1]))) for _ in range(3)]
for number, client in enumerate(clients):
    client.sendall(bytes([number]) * 700_000)
    client.shutdown(socket.SHUT_WR)
for number, client in enumerate(clients):
    digest = hashlib.sha256(bytes([number]) * 700_000).hexdigest().encode()
    assert client.makefile("rb").read() == digest * 20_000
"""


def test_a_forward_reaches_one_host_socket_until_its_block_ends(sandbox, tmp_path):
    sandbox.write("/tmp/client.py", CLIENT)
    with socketserver.ThreadingUnixStreamServer(str(tmp_path / "s"), Digester) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        with sandbox.forward(tmp_path / "s") as port:
            result = sandbox.run(f"python3 -S /tmp/client.py {port}")
        after = sandbox.run(f"echo >/dev/tcp/127.0.0.1/{port}")
        server.shutdown()
    assert (result.status, result.output) == (0, "")
    assert "refused" in after.output


def test_the_hosts_loopback_is_out_of_reach(sandbox):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        assert "refused" in sandbox.run(f"echo >/dev/tcp/127.0.0.1/{listener.getsockname()[1]}").output


def test_a_layer_carries_setup_to_a_fresh_sandbox(sandbox, sandboxes, checkout, tmp_path):
    (secret := tmp_path / "secret").write_text("made up")
    made = sandbox.run(
        "mkdir -p /env/bin build/out && echo 'echo tool' >/env/bin/tool && chmod 4755 /env/bin/tool"
        f" && touch -d @1000000000 /env/bin/tool && ln /env/bin/tool /env/twin && ln -s {secret} /env/link"
        " && mkfifo /env/pipe && echo built >build/out/a && echo unlisted >build/b && echo stale >README"
    )
    assert made.status == 0, made.output
    sandbox.export_layer(["build/out/", "README", "absent", ".git", "../etc"], layer := tmp_path / "layer")
    assert (layer / "env/link").readlink() == secret
    assert (layer / "env/bin/tool").stat().st_mode & 0o4100 == 0o100
    assert sorted(path.name for path in (layer / "workspace").rglob("*")) == ["README", "a", "build", "out"]
    with sandboxes.start(checkout=checkout, layer=layer, caps=CAPS) as fresh:
        result = fresh.run(
            "/env/twin; stat -c %Y /env/twin; echo 2 >>build/out/a; cat build/out/a README /env/link"
        )
        assert result.output.startswith("tool\n1000000000\nbuilt\n2\nhello\ncat: /env/link: No such file")
    assert (layer / "workspace/build/out/a").read_text() == "built\n"


def test_an_oversized_layer_is_refused_and_leaves_nothing(sandboxes, tmp_path):
    with sandboxes.start(checkout=None, layer=None, caps=CAPS) as sandbox:
        sandbox.write("/env/sparse", b"")
        sandbox.run("truncate -s 25M /env/sparse")
        with pytest.raises(LayerTooLarge, match=r"caps\.scratch_mb"):
            sandbox.export_layer([], tmp_path / "layer")
    assert not (tmp_path / "layer").exists()


def test_two_sandboxes_share_nothing_and_outlive_the_threads_that_started_them(sandboxes, checkout):
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(lambda _: sandboxes.start(checkout=checkout, layer=None, caps=CAPS), "ab")
    with first, second:
        sandboxes.clean_up()
        first.run("echo mine >README; sleep 707 &")
        assert second.run(f"cat README; {SLEEPERS}").output == "hello\n"
        assert first.read("/dev/urandom", limit=1) is None
        random_word = "od -An -N16 -tx8 /dev/urandom"
        assert first.run(random_word).output != second.run(random_word).output
        before = time.time()
        assert before - 5 < int(second.run("date +%s").output) < time.time() + 5


def test_check_aborts_a_command_and_nothing_is_left(sandboxes):
    running = threading.Event()

    def check():
        if running.is_set():
            raise Interrupted

    before = cells(sandboxes.settings), descendants(os.getpid())
    sandbox = sandboxes.start(checkout=None, layer=None, caps=CAPS, check=check)
    processes = descendants(os.getpid()) - before[1]
    with pytest.raises(Interrupted):
        sandbox.run("echo started; sleep 200", on_output=lambda *_: running.set())
    assert cells(sandboxes.settings) == before[0]
    wait_until(lambda: not processes & live_processes().keys())
    with pytest.raises(SandboxLost, match="closed"):
        sandbox.run("true")
    sandbox.close()


WORKER = """
import sys
from pipeline.config.sandbox import Caps
from pipeline.config.settings import Settings
from pipeline.sandbox.sandboxes import Sandboxes
settings, caps = Settings.model_validate_json(sys.argv[1]), Caps.model_validate_json(sys.argv[2])
sandbox = Sandboxes(settings).start(checkout=None, layer=None, caps=caps)
sandbox.run("(setsid sleep 208 &); echo up; sleep 209", on_output=lambda *_: print("up", flush=True))
"""


def test_a_killed_worker_leaves_nothing(sandboxes):
    before = cells(sandboxes.settings)
    command = [sys.executable, "-c", WORKER, sandboxes.settings.model_dump_json(), CAPS.model_dump_json()]
    with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=Path(__file__).parents[2]) as worker:
        assert worker.stdout.readline() == b"up\n"
        [cell] = set(cells(sandboxes.settings)) - set(before)
        cgroups = (
            json.loads((cell / "leftovers.json").read_text())["cgroups"] if any(cell.glob("left*")) else []
        )
        monitors = [pid for pid, (_, line) in live_processes().items() if cell.name in line]
        processes = descendants(worker.pid, *monitors)
        worker.kill()
    assert processes
    wait_until(lambda: not processes & live_processes().keys())
    sandboxes.clean_up()
    assert cells(sandboxes.settings) == before
    assert not any(map(os.path.exists, cgroups))
    assert cell.name not in Path("/proc/self/mountinfo").read_text()
