"""A repository's files, held in memory, since a commit for each input would take a hundred times as long."""

from types import SimpleNamespace

from pipeline.environment.detection.folder import Folder
from pipeline.git.mirror import TreeEntry


def folder_with(files):
    files = {path: data.encode() if isinstance(data, str) else data for path, data in files.items()}
    mirror = SimpleNamespace(blobs=lambda names: [files[name] for name in names])
    return Folder(mirror, {path: TreeEntry("100644", path, len(data)) for path, data in files.items()})
