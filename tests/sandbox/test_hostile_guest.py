"""The rest of the contract: the host survives a guest program that has been taken over."""

import os
import shutil

import pytest

from pipeline.sandbox.errors import SandboxLost
from pipeline.sandbox.root import guest_program
from pipeline.sandbox.sandboxes import Sandboxes
from pipeline.sandbox.seals import seal
from tests.sandbox.backends import CAPS, cells, descendants, live_processes, settings_for, wait_until

# Added to the state folder's copy of the guest program: it obeys Python in place of each request.
TAKEOVER = """
def _obey(self, code):
    raw = lambda data: os.write(self._stream._writer, data)
    exec(code, {"os": os, "time": time, "send": self._send, "raw": raw})
Supervisor._on_run = lambda self, request: _obey(self, request.data)
Supervisor._on_export = Supervisor._on_read = lambda self, request: _obey(self, open("/tmp/plan").read())
"""


@pytest.fixture(scope="module")
def hostile(backend, tmp_path_factory):
    settings = settings_for(backend, tmp_path_factory.mktemp("hostile"))
    program = guest_program(settings.home / "sandbox") / "guest"
    shutil.rmtree(program / "__pycache__")
    with (program / "supervisor.py").open("a") as file:
        file.write(TAKEOVER)
    seal(program.parent)  # or the edit would be mended as damage
    return Sandboxes(settings)


@pytest.fixture
def guest(hostile):
    before = descendants(os.getpid())
    with hostile.start(checkout=None, layer=None, caps=CAPS) as sandbox:
        processes = descendants(os.getpid()) - before
        yield sandbox
        assert cells(hostile.settings) == [], "the host did not destroy the sandbox by itself"
    wait_until(lambda: not processes & live_processes().keys())


@pytest.mark.parametrize(
    ("deed", "complaint"),
    [
        ("os._exit(1)", "died"),
        (r"raw(b'\0\0\0\3\0\0\0\0{{{'); time.sleep(200)", "not JSON"),
        (r"raw(b'\0\0\0\2\xff\xff\xff\xff{}'); time.sleep(200)", "oversized"),
        ("send('done', status='0', cap='')", "not a whole number"),
    ],
    ids=["dies", "malformed", "huge", "mistyped"],
)
def test_a_broken_guest_is_destroyed(guest, deed, complaint):
    with pytest.raises(SandboxLost, match=complaint):
        guest.run(deed)


@pytest.mark.parametrize(
    "deed", ["time.sleep(200)", "for _ in range(10**7): send('stdout', b'x' * 999)"], ids=["silent", "chatty"]
)
def test_the_host_keeps_the_deadline_itself(guest, deed):
    guest.answer_seconds = 0.5
    with pytest.raises(SandboxLost, match="stopped answering"):
        guest.run(deed, timeout=0.1)


def test_a_layer_cannot_be_written_through_a_link(guest, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    plan = f"send('symlink', path='/env/a', target='{outside}'); send('folder', path='/env/a/b')"
    guest.write("/tmp/plan", plan.encode())
    with pytest.raises(SandboxLost, match="outside the layer"):
        guest.export_layer([], tmp_path / "layer")
    assert list(tmp_path.rglob("*")) == [outside]


def test_a_read_cannot_pass_its_limit(guest):
    guest.write("/tmp/plan", b"send('data', b'x' * 11)")
    with pytest.raises(SandboxLost):
        guest.read("report.xml", limit=10)
