"""Hosts that differ from the one on which the backends' own tests run."""

import pytest

from pipeline.sandbox.containers import apparmor_options
from pipeline.sandbox.errors import Unavailable
from pipeline.sandbox.sandboxes import Sandboxes
from tests.sandbox.backends import CAPS, settings_for

# As gVisor's own does, this runsc hands over to the program in the folder beside it.
RUNSC = '#!/bin/sh\n[ "$1" = flags ] || exec "${0%/*}/gvisor-bin/gvisor_sentry"\n'


@pytest.mark.parametrize(("runsc_in", "kernel_in"), [("bin", "bin"), ("opt", "opt"), ("opt", "bin")])
def test_gvisor_finds_the_kernel_that_newer_releases_keep_beside_runsc(
    tmp_path, monkeypatch, runsc_in, kernel_in
):
    programs = {
        f"{runsc_in}/runsc": RUNSC,
        f"{kernel_in}/gvisor-bin/gvisor_sentry": "#!/bin/sh\necho the kernel was reached >&2\n",
    }
    for name, text in programs.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
        (tmp_path / name).chmod(0o755)
    if runsc_in != "bin":
        (tmp_path / "bin").mkdir(exist_ok=True)
        (tmp_path / "bin/runsc").symlink_to(tmp_path / runsc_in / "runsc")
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:/usr/bin:/bin")

    with pytest.raises(Unavailable, match="the kernel was reached"):
        Sandboxes(settings_for("gvisor", tmp_path / "home")).start(checkout=None, layer=None, caps=CAPS)


def test_a_container_is_unconfined_unless_the_operator_names_an_apparmor_profile():
    assert apparmor_options(["--runtime=runc"]) == ["--security-opt=apparmor=unconfined"]
    assert apparmor_options(["--security-opt=apparmor=fixbox"]) == []
    assert apparmor_options(["--security-opt", "apparmor=fixbox"]) == []
