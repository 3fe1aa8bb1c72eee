"""Stand-ins for the three public images that deploy/ names, made of Debian's packages with no registry."""

import re
from pathlib import Path

from tests.deploy.started.engine import run

ROOT = Path(__file__).parents[3]
SUITE = re.search(r"ARG BASE=debian:(\w+)", (ROOT / "deploy/Containerfile").read_text())[1]
BASE = f"localhost/debian:{SUITE}"


def base(engine):
    """Like a company's own base image, it trusts the certificates that this machine has added."""
    if engine.has(BASE):
        return BASE
    targets = run("apt-get", "indextargets", "--format", "$(LABEL) $(REPO_URI)").splitlines()
    mirror = next(line.split()[1] for line in targets if line.startswith("Debian "))
    added, archive = "/usr/local/share/ca-certificates", engine.folder / "base.tar"
    run(
        *("mmdebstrap", "--variant=apt", "--dpkgopt=force-unsafe-io", "--aptopt=Acquire::Retries 3"),
        *(f"--dpkgopt=path-exclude=/usr/share/{name}/*" for name in ("doc", "locale", "man")),
        f'--customize-hook=mkdir -p "$1{added}"',
        f"--customize-hook=sync-in {added} {added}",
        *(SUITE, archive, mirror),
        env={"PATH": engine.env["PATH"], "TMPDIR": "/var/tmp"},
    )
    path = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
    variables = path, "PIP_CERT=/etc/ssl/certs/ca-certificates.crt"
    engine.podman("import", *(f"--change=ENV {variable}" for variable in variables), archive, BASE)
    archive.unlink()
    return BASE


def server(engine, name):
    folder, tag = Path(__file__).with_name("servers"), f"localhost/{name}"
    if engine.has(tag):
        return tag
    return engine.build(tag, f"--build-arg=BASE={base(engine)}", f"--target={name}", folder)


def fixbox(engine, source):
    deploy = source / "deploy"
    return engine.build(
        "localhost/fixbox:built",
        *(f"--build-arg=BASE={base(engine)}", f"--file={deploy}/Containerfile"),
        *(f"--ignorefile={deploy}/Containerfile.dockerignore", source),
    )
