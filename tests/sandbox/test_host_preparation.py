"""deploy/firecracker, against a release of the test's own making."""

import hashlib
import os
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest

DEPLOY = Path(__file__).parents[2] / "deploy"
RELEASE = f"v1.17.0-{os.uname().machine}"
pytestmark = pytest.mark.full


@pytest.mark.parametrize("wrong", [None, "archive", "program", "release"])
def test_the_release_is_installed_only_if_every_checksum_matches(tmp_path, wrong):
    (folder := tmp_path / "v1.17.0").mkdir()
    archive = folder / f"firecracker-{RELEASE}.tgz"
    with tarfile.open(archive, "w:gz") as tar:
        for name in "firecracker", "jailer":
            (tmp_path / name).write_text(name)
            tar.add(tmp_path / name, f"release-{RELEASE}/{name}-{RELEASE}")
    published = hashlib.sha256(b"" if wrong == "archive" else archive.read_bytes()).hexdigest()
    Path(f"{archive}.sha256.txt").write_text(f"{published}  {archive.name}\n")
    pinned = hashlib.sha256(b"" if wrong == "program" else b"firecracker").hexdigest()
    env = {
        "PATH": os.environ["PATH"],
        "FIRECRACKER_RELEASES": tmp_path.as_uri(),
        # With none, the script's own pin applies, which no release but the official one matches.
        "FIRECRACKER_SHA256": "" if wrong == "release" else pinned,
    }
    script = DEPLOY / "firecracker/install-firecracker"
    result = subprocess.run([script, tmp_path / "bin"], env=env, capture_output=True, text=True)
    installed = sorted(path.read_text() for path in tmp_path.glob("bin/*"))
    assert installed == ([] if wrong else ["firecracker", "jailer"])
    assert ("does not match its checksum" in result.stderr) == bool(wrong) == bool(result.returncode)


def test_the_host_script_parses_and_systemd_accepts_the_drop_in(tmp_path):
    subprocess.run(["sh", "-n", DEPLOY / "firecracker/prepare-host"], check=True)
    unit = tmp_path / "fixbox-worker.service"
    unit.write_text(
        (DEPLOY / "systemd" / unit.name).read_text().replace("/opt/fixbox/bin/fixbox", "/bin/true")
    )
    (tmp_path / f"{unit.name}.d").mkdir()
    shutil.copy(DEPLOY / "firecracker/firecracker.conf", tmp_path / f"{unit.name}.d")
    result = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert result.returncode == 0 and "firecracker.conf" not in result.stderr, result.stderr
