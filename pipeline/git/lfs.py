"""Downloads Git LFS objects over the batch API, without git-lfs and ignoring any .lfsconfig."""

import hashlib
import os
import re
import ssl
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from pipeline.errors import FixboxError, TryLater
from pipeline.git.remote import Remote

if TYPE_CHECKING:
    import httpx

MAX_POINTER_BYTES = 1024
_POINTER = re.compile(rb"version https://git-lfs\S+/spec/v1\noid sha256:([0-9a-f]{64})\nsize (\d{1,15})\n")
_MEDIA_TYPE = "application/vnd.git-lfs+json"
_BATCH = 100


class Pointer(NamedTuple):
    oid: str
    size: int


def parse_pointer(data: bytes) -> Pointer | None:
    match = _POINTER.fullmatch(data)
    return Pointer(match[1].decode(), int(match[2])) if match else None


def download(
    remote: Remote, files: Mapping[Path, Pointer], ca_bundle: Path | None, check: Callable[[], None]
) -> None:
    """Writes each object over its pointer file, checked against its hash and size."""
    if remote.is_local:
        root = Path(remote.address.removeprefix("file://"))
        store = (root / ".git" if (root / ".git").is_dir() else root) / "lfs/objects"
        for file, pointer in files.items():
            source = store / pointer.oid[:2] / pointer.oid[2:4] / pointer.oid
            if not source.is_file():
                raise FixboxError(f"{root} lacks the LFS object of {file.name}; run `git lfs fetch` there.")
            with source.open("rb") as stream:
                _save(iter(lambda: stream.read(2**20), b""), pointer, file, check)
        return

    import httpx

    bundle = ca_bundle or os.environ.get("SSL_CERT_FILE")
    try:
        with httpx.Client(verify=ssl.create_default_context(cafile=bundle), timeout=60) as client:
            for file, pointer, action in _locate(client, remote, files):
                request = client.build_request("GET", action["href"], headers=action.get("header"))
                with closing(client.send(request, stream=True, follow_redirects=True)) as response:
                    _save(_accepted(response, remote).iter_bytes(), pointer, file, check)
    except httpx.TransportError as error:
        raise TryLater(f"The LFS server of {remote.address} is not answering ({error}).") from None
    except (ValueError, KeyError, TypeError, AttributeError, httpx.InvalidURL, httpx.HTTPError):
        raise FixboxError(f"The LFS server of {remote.address} gave an answer that is not LFS.") from None


def _locate(
    client: "httpx.Client", remote: Remote, files: Mapping[Path, Pointer]
) -> Iterator[tuple[Path, Pointer, dict[str, Any]]]:
    url = remote.address.rstrip("/").removesuffix(".git") + ".git/info/lfs/objects/batch"
    headers = {"Accept": _MEDIA_TYPE, "Content-Type": _MEDIA_TYPE}
    if remote.authorization:
        headers["Authorization"] = remote.authorization
    pending = list(files.items())
    for start in range(0, len(pending), _BATCH):
        batch = pending[start : start + _BATCH]
        objects = [pointer._asdict() for pointer in {pointer for _, pointer in batch}]
        body = {"operation": "download", "transfers": ["basic"], "objects": objects}
        answer = _accepted(client.post(url, json=body, headers=headers), remote).json()
        actions = {item["oid"]: item.get("actions", {}).get("download") for item in answer["objects"]}
        for file, pointer in batch:
            if not actions.get(pointer.oid):
                raise FixboxError(f"{remote.address} lacks the LFS object of {file.name}; push it again.")
            yield file, pointer, actions[pointer.oid]


def _accepted(response: "httpx.Response", remote: Remote) -> "httpx.Response":
    if response.is_success:
        return response
    kind = TryLater if response.status_code == 429 or response.is_server_error else FixboxError
    raise kind(f"The LFS server of {remote.address} answered {response.status_code}.")


def _save(chunks: Iterable[bytes], pointer: Pointer, file: Path, check: Callable[[], None]) -> None:
    digest = hashlib.sha256()
    with file.open("wb") as stream:
        for chunk in chunks:
            check()
            digest.update(chunk)
            stream.write(chunk)
            if stream.tell() > pointer.size:
                break
    if digest.hexdigest() != pointer.oid or file.stat().st_size != pointer.size:
        raise FixboxError(f"The LFS object of {file.name} does not match its hash; push it again.")
