"""What a guest that has been taken over can send: bytes, answers, tunnels' traffic and a layer's entries."""

import json
import os
import socket
import stat
import struct
import tempfile
import threading
from contextlib import closing, suppress
from pathlib import Path
from types import SimpleNamespace

from pipeline.config.sandbox import Caps
from pipeline.sandbox.errors import GuestError, SandboxLost
from pipeline.sandbox.guest.frames import BadFrame, Decoder, Frame, encode
from pipeline.sandbox.layer import LayerTooLarge, LayerWriter
from pipeline.sandbox.sandbox import Sandbox
from tests.fuzz.parser import Parser, Unfit, json_of, texts_in

WORDS = [
    *'{}[]":,/. \0\n',
    *[
        "done",
        "failed",
        "stdout",
        "stderr",
        "data",
        "tunnel-open",
        "tunnel-data",
        "tunnel-ack",
        "tunnel-close",
    ],
    *["folder", "file", "symlink", "hardlink", "op", "status", "cap", "errno", "reason", "tunnel", "port"],
    *["memory", "time", "scratch", "processes", "/env", "/workspace", "/..", "/.git", "/.GIT", "../outside"],
    *["/a", "a" * 256, "\ud800", "\udc80", "\x1b[2J", "1e999", "9" * 30, "NaN", "\\u0000", "\0\0\0\2"],
]
RUN = [
    {"op": "stdout", "data": "a"},
    {"op": "stderr", "data": "b\0"},
    {"op": "done", "status": 1, "cap": "memory"},
    {"op": "data", "data": "c"},
    {"op": "done", "found": True},
]
TUNNELS = [
    {"op": "tunnel-open", "tunnel": 1},
    {"op": "tunnel-data", "tunnel": 1, "data": "a"},
    {"op": "tunnel-ack", "tunnel": 1},
    {"op": "tunnel-open", "tunnel": 2},
    {"op": "tunnel-data", "tunnel": 2},
    {"op": "tunnel-close", "tunnel": 1},
    {"op": "failed", "reason": "a", "errno": 28},
    {"op": "done"},
]
LAYER = [
    {"op": "folder", "path": "/env/a"},
    {"op": "file", "path": "/env/a/b", "mode": 0o4755, "modified": 1, "data": "c"},
    {"op": "data", "data": "d"},
    {"op": "symlink", "path": "/workspace/e", "target": "../../outside"},
    {"op": "hardlink", "path": "/workspace/f", "target": "/env/a/b"},
]


def _described(data):
    """A JSON list stands for the frames, so that mutation keeps their lengths right."""
    for fields in json_of(data, list):
        if not isinstance(fields, dict):
            raise Unfit
        yield fields, str(fields.pop("data", "")).encode(errors="replace")


def _wire(frames):
    headers = ((json.dumps(fields).encode(), data) for fields, data in frames)
    return b"".join(struct.pack(">II", len(header), len(data)) + header + data for header, data in headers)


def _decoded(data, step=1 << 20):
    decoder, frames = Decoder(), []
    for at in range(0, len(data), step):
        decoder.feed(data[at : at + step])
        frames += iter(decoder.next, None)
    return [(frame.op, frame.data) for frame in frames]


def _any_split_gives_the_same(data, frames):
    assert _decoded(data, 7) == frames


def _header(data):
    return _decoded(struct.pack(">II", len(data), 0) + data)


def _exchange(data):
    """The host runs a command with the gateway forwarded, and reads a file."""
    answers = encode("done") + encode("done", port=1) + _wire(_described(data)) + encode("done")
    host, guest = socket.socketpair()

    def answer():
        with suppress(OSError):
            guest.sendall(answers)
            guest.shutdown(socket.SHUT_WR)

    speaker = threading.Thread(target=answer)
    speaker.start()
    flags = dict.fromkeys(["held_by", "owner", "kernel", "unshare", "limit_memory", "limit_cpus", "watch"])
    cell = SimpleNamespace(close=bool, cap_hit=lambda: None, last_words=str)
    root = SimpleNamespace(path="/bin", variables=())
    request = SimpleNamespace(root=root, caps=Caps(), check=bool, checkout=None, layer=None)
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as gateway, guest:
        gateway.bind(f"{folder}/gateway")
        gateway.listen(4096)
        try:
            sandbox = Sandbox(SimpleNamespace(stream=host, **flags), cell, request, 600)
            with sandbox, sandbox.forward(Path(folder, "gateway")):
                return sandbox.run("true", output_limit=100), sandbox.read("a", limit=10)
        except (SandboxLost, GuestError) as error:
            return str(error), None
        finally:
            host.close()
            speaker.join()


def _within_limits(data, result):
    said, content = result
    assert len(content or b"") <= 10
    assert all(b"\0" not in text.encode() and len(text) < 1000 for text in texts_in(said))
    assert not isinstance(said, str) or said.isprintable()


def _layer(data):
    frames = [Frame(fields, content) for fields, content in _described(data)]
    # Were the writer to follow these, it would leave the temporary folder too.
    links = [str(frame.fields.get("target")) for frame in frames if frame.op == "symlink"]
    if any(link.startswith("/") for link in links) or str([f.fields for f in frames]).count("..") > 6:
        raise Unfit
    with tempfile.TemporaryDirectory() as temporary:
        top = Path(temporary, *"123456")
        for name in "layer", "outside":
            (top / name).mkdir(parents=True)
        with suppress(BadFrame, LayerTooLarge), closing(LayerWriter(top / "layer", 1, None)) as writer:
            for frame in frames:
                writer.add(frame)
        paths = [Path(folder, name) for folder, inner, files in os.walk(temporary) for name in inner + files]
        return {os.path.relpath(path, top): path.lstat().st_mode for path in paths if path not in top.parents}


def _only_inside(data, modes):
    inside = {path for path in modes if path.startswith(("layer/env/", "layer/workspace/"))}
    assert modes.keys() - inside == {".", "outside", "layer", "layer/env", "layer/workspace"}
    assert "layer/workspace/.git" not in map(str.lower, modes)
    assert not any(modes[path] & (stat.S_ISUID | stat.S_ISGID) for path in inside)


PARSERS = {
    "stream": Parser(_decoded, [_wire(_described(json.dumps(RUN)))], _any_split_gives_the_same, (BadFrame,)),
    "header": Parser(_header, RUN, refuses=(BadFrame,)),
    "exchange": Parser(_exchange, [RUN, TUNNELS], _within_limits),
    "layer": Parser(_layer, [LAYER], _only_inside, (BadFrame,)),
}
