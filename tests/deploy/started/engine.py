"""A Podman of the tests' own: its storage, settings, API socket and networks are all in one folder."""

import ctypes
import os
import shutil
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from tests.world import wait_for

_NEW_NETWORK = 0x40000000
HOST = "10.213.0.1"
"""Inside `own_network`, the address at which containers reach the servers on its loopback."""


def run(*command, status=0, **more):
    more = {"stdin": subprocess.DEVNULL} | more if "input" not in more else more
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **more)
    assert done.returncode == status, (
        f"{command}: {done.returncode}\n{done.stdout[-4000:]}\n{done.stderr[-4000:]}"
    )
    return done.stdout


class Engine:
    def __init__(self, folder):
        self.folder = folder = Path(folder)
        (folder / "storage.conf").write_text(
            f'[storage]\ndriver = "overlay"\ngraphroot = "{folder}/root"\nrunroot = "{folder}/run"\n'
        )
        # crun refuses a host that mounts both kinds of cgroup, and Podman's ulimits may exceed the host's.
        (folder / "containers.conf").write_text(f"""
            [containers]
            default_ulimits = ["nofile=4096:4096", "nproc=4096:4096"]
            log_driver = "k8s-file"
            [engine]
            runtime = "runc"
            cgroup_manager = "cgroupfs"
            events_logger = "file"
            lock_type = "file"
            tmp_dir = "{folder}/tmp"
            [network]
            network_backend = "netavark"
            network_config_dir = "{folder}/networks"
        """)
        self.env = {
            "PATH": os.environ["PATH"],
            "HOME": str(folder),
            "CONTAINERS_CONF": f"{folder}/containers.conf",
            "CONTAINERS_STORAGE_CONF": f"{folder}/storage.conf",
        }

    def podman(self, *arguments, **more):
        return run("podman", *arguments, env=self.env, **more)

    def build(self, tag, *arguments):
        options = "--layers", "--pull=never", "--network=host"
        self.podman("build", *options, f"--tag={tag}", *arguments)
        return tag

    def has(self, image):
        return bool(self.podman("images", "--quiet", image).strip())

    @contextmanager
    def api(self):
        """The address of its Docker-compatible socket."""
        socket = self.folder / "api.sock"
        socket.unlink(missing_ok=True)
        with (self.folder / "api.log").open("w") as log:
            command = ["podman", "system", "service", "--time=0", f"unix://{socket}"]
            service = subprocess.Popen(command, env=self.env, stdout=log, stderr=log)
        try:
            wait_for(socket.exists, "Podman's socket")
            yield f"unix://{socket}"
        finally:
            service.terminate()
            service.wait()

    @contextmanager
    def health_checks(self):
        """Podman leaves these to systemd's timers, and this machine may have no systemd."""
        over = threading.Event()

        def check():
            while not over.wait(5):
                for name in self.podman("ps", "--filter=health=starting", "--format={{.Names}}").split():
                    if "serve" not in name:  # nothing waits for it
                        subprocess.run(
                            ["podman", "healthcheck", "run", name], env=self.env, capture_output=True
                        )

        with ThreadPoolExecutor(1) as pool:
            checking = pool.submit(check)
            try:
                yield
            finally:
                over.set()
            checking.result()

    def clear(self):
        """Everything but the images."""
        self.podman("rm", "--all", "--force", "--time=0", "--volumes")
        self.podman("volume", "prune", "--force")
        self.podman("network", "prune", "--force")

    def remove(self):
        self.clear()
        # Podman may leave its storage mounted on itself.
        subprocess.run(["umount", "--quiet", self.folder / "root/overlay"])
        shutil.rmtree(self.folder)


@contextmanager
def own_network():
    """Moves this thread, and so all that it starts, to a network with no way out.

    The engine's bridges, firewall rules and published ports then touch nothing of the machine's.
    """
    libc = ctypes.CDLL(None, use_errno=True)
    with open("/proc/thread-self/ns/net") as before:
        assert libc.unshare(_NEW_NETWORK) == 0, os.strerror(ctypes.get_errno())
        try:
            run("ip", "link", "set", "lo", "up")
            Path("/proc/sys/net/ipv4/conf/all/route_localnet").write_text("1")
            run("iptables", "-t", "nat", "-A", "PREROUTING", "-d", HOST, "-j", "DNAT", "--to", "127.0.0.1")
            yield
        finally:
            assert libc.setns(before.fileno(), _NEW_NETWORK) == 0
