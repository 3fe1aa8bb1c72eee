"""The entry point in a microVM, where the stream is vsock and the kernel is the guest's to set up.

The snapshot is taken while this waits for a connection: no sandbox's files or code have been seen yet.
"""

from __future__ import annotations

import contextlib
import fcntl
import os
import socket
import struct
import time

from .frames import Frame
from .linux import MS_NODEV, MS_NOSUID, MS_RDONLY, Libc
from .main import supervise
from .stream import HostGone, Stream

PORT = 1024
_SIOCSIFFLAGS, _IFF_UP_LOOPBACK_RUNNING = 0x8914, 0x49
_RNDADDENTROPY, _RNDRESEEDCRNG = 0x40085203, 0x5207


def _boot() -> None:
    socket.sethostname("fixbox")
    with socket.socket() as control:
        fcntl.ioctl(control, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP_LOOPBACK_RUNNING))
    # Loaded once now, these are in every restored VM's page cache.
    os.system("/bin/bash -c 'git version; python3 -c pass' >/dev/null 2>&1")


def _wake(frame: Frame) -> None:
    """Every clone of a snapshot starts with the same clock and random state, and with blank drives."""
    if frame.op != "wake":
        return
    time.clock_settime_ns(time.CLOCK_REALTIME, frame.number("now"))
    with open("/dev/urandom", "wb") as random:
        fcntl.ioctl(
            random, _RNDADDENTROPY, struct.pack("ii", 8 * len(frame.data), len(frame.data)) + frame.data
        )
        fcntl.ioctl(random, _RNDRESEEDCRNG)
    for device, size, place in frame.fields["drives"]:
        with open(device, "rb", buffering=0) as drive:
            while drive.seek(0, os.SEEK_END) != size:  # the kernel learns the new size by an interrupt
                time.sleep(0.002)
        os.makedirs(place, exist_ok=True)
        Libc().mount(device, place, "erofs", MS_RDONLY | MS_NOSUID | MS_NODEV)


def main() -> None:
    if os.getpid() != 1:
        raise SystemExit("The guest program runs only as PID 1 of a sandbox.")
    _boot()
    listener = socket.socket(socket.AF_VSOCK)
    listener.bind((socket.VMADDR_CID_ANY, PORT))
    listener.listen()
    while True:
        # A restore resets the first connection made after it, and the host then makes another.
        try:
            connection = listener.accept()[0]
        except OSError:
            continue
        with connection, contextlib.suppress(HostGone):
            stream = Stream(connection.fileno(), connection.fileno())
            start = stream.await_start(_wake)
            listener.close()
            supervise(stream, start)
        if listener.fileno() < 0:
            os._exit(0)  # the kernel panics, which ends Firecracker
