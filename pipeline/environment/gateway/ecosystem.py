"""What a stack tells the gateway about its kind of registry and the clients that use it."""

from abc import abstractmethod
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass

from pipeline.environment.gateway.downloads import Downloads
from pipeline.environment.gateway.host_clients import HostClient
from pipeline.environment.gateway.locks import LockedFile, LockReader, NamedRegistry
from pipeline.environment.gateway.registry import Registry

DEFAULT = "default"
"""In `/ECOSYSTEM/SOURCE/...`, the source that stands for the operator's upstreams."""
PATIENCE_SECONDS = 900
"""A file is checked whole before its first byte is sent, so clients need long timeouts."""


@dataclass(frozen=True)
class Manifests:
    paths: Collection[str]
    read: Callable[[str], str]
    """A file's text, with its addresses pointed at the gateway."""


class Ecosystem(HostClient):
    """`base` is always the gateway's address for this ecosystem, to which a source is added."""

    lock_readers: Mapping[str, LockReader] = {}
    """By a glob of the file's name."""
    index_path = ""
    """What follows the source in a registry's address."""
    merges_with_default = True
    """Whether a repository that names the usual registry is sent to the default source."""

    @abstractmethod
    def registry(self, downloads: Downloads) -> Registry: ...

    def client_env(self, base: str) -> dict[str, str]:
        return {}

    def client_files(self, base: str, named: Mapping[str, NamedRegistry]) -> dict[str, bytes]:
        """By path under the home folder. `named` holds the repository's own registries, by source."""
        return {}

    def adjust(self, path: str, text: str, base: str, manifests: Manifests) -> str:
        """Any edit, besides its addresses, that a manifest needs for setup."""
        return text

    def file_path(self, file: LockedFile) -> str:
        """Where the registry serves a file whose address is in a lock file."""
        return f"{file.package}/{file.key}"

    def file_name(self, file: LockedFile) -> str:
        """What the client expects a file from outside any registry to be called."""
        return self.file_path(file).rpartition("/")[2]
