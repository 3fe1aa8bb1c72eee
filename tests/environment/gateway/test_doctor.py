"""What `fixbox doctor` says of the gateway's registries."""

from pipeline.config.settings import Settings
from pipeline.environment.gateway.doctor import check_registries
from pipeline.stacks.cargo.ecosystem import CargoEcosystem
from pipeline.stacks.go.ecosystem import GoEcosystem
from pipeline.stacks.node.ecosystem import NodeEcosystem


def test_a_host_with_no_client_is_told_which_registries_to_set_and_shown_no_password(tmp_path, monkeypatch):
    for name in "PATH", "HOME", "CARGO_HOME":
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.delenv("GOPROXY", raising=False)
    gateway = {
        "go": "https://user:made-up@mirror.invalid/go",
        "npm": {"url": "https://mirror.invalid/npm", "packages": ["@acme/*"]},
    }
    clients = GoEcosystem(), NodeEcosystem(), CargoEcosystem()

    go, npm, crates = check_registries(Settings(home=tmp_path, gateway=gateway), clients)

    assert go == ("go", "ok", "https://mirror.invalid/go/", "")
    assert npm[:3] == ("npm", "off", "only https://mirror.invalid/npm/ for @acme/*")
    assert crates[:3] == ("crates", "off", "no registry is known") and "`gateway.crates`" in crates[3]
