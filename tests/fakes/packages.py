"""Tiny real packages: one of each kind, the same bytes every time."""

import base64
import gzip
import hashlib
import io
import json
import tarfile
import zipfile


def wheel(name, version, files, requires=()):
    info = f"{name.replace('-', '_')}-{version}.dist-info"
    metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
    metadata += "".join(f"Requires-Dist: {requirement}\n" for requirement in requires)
    members = files | {
        f"{info}/METADATA": metadata,
        f"{info}/WHEEL": "Wheel-Version: 1.0\nGenerator: tests\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    record = "".join(
        f"{path},sha256={_urlsafe(hashlib.sha256(text.encode()).digest())},{len(text.encode())}\n"
        for path, text in members.items()
    )
    return _zip(members | {f"{info}/RECORD": record + f"{info}/RECORD,,\n"}), metadata.encode()


def npm_tarball(manifest, files):
    return _tar("package", files | {"package.json": json.dumps(manifest)})


def crate(name, version, files):
    manifest = f'[package]\nname = "{name}"\nversion = "{version}"\nedition = "2021"\n'
    return _tar(f"{name}-{version}", files | {"Cargo.toml": manifest})


def go_module(module, version, files):
    """The zip, its go.mod, and its two lines of go.sum."""
    go_mod = f"module {module}\n\ngo 1.19\n"
    members = {f"{module}@{version}/{path}": text for path, text in (files | {"go.mod": go_mod}).items()}
    go_sum = f"{module} {version} {_h1(members)}\n{module} {version}/go.mod {_h1({'go.mod': go_mod})}\n"
    return _zip(members), go_mod.encode(), go_sum


def conda_package(record, programs):
    placeholder = "/opt/anaconda1anaconda2anaconda3"
    members = {path: text.replace("PREFIX", placeholder) for path, text in programs.items()}
    listed = {"path_type": "hardlink", "file_mode": "text", "prefix_placeholder": placeholder}
    paths = {"paths_version": 1, "paths": [{"_path": path} | listed for path in members]}
    members |= {"info/index.json": json.dumps(record), "info/paths.json": json.dumps(paths)}
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:bz2") as archive:
        for path, text in members.items():
            member = tarfile.TarInfo(path)
            member.size, member.mode = len(text.encode()), 0o700
            archive.addfile(member, io.BytesIO(text.encode()))
    return buffer.getvalue()


def _h1(files):
    lines = [f"{hashlib.sha256(text.encode()).hexdigest()}  {path}\n" for path, text in sorted(files.items())]
    return "h1:" + base64.b64encode(hashlib.sha256("".join(lines).encode()).digest()).decode()


def _urlsafe(digest):
    return base64.urlsafe_b64encode(digest).decode().rstrip("=")


def _zip(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for path, text in members.items():
            archive.writestr(zipfile.ZipInfo(path), text)
    return buffer.getvalue()


def _tar(folder, members):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for path, text in members.items():
            member = tarfile.TarInfo(f"{folder}/{path}")
            member.size, member.mtime = len(text.encode()), 1_000_000_000
            archive.addfile(member, io.BytesIO(text.encode()))
    return gzip.compress(buffer.getvalue(), mtime=0)
