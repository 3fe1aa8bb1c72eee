"""Which versions of pnpm and Yarn a project needs."""

import re

from pipeline.environment.detection.folder import Folder, string
from pipeline.environment.recipe import Project
from pipeline.environment.toolchains.versions import version_in
from pipeline.stacks.node.workspaces import LOCKS, workspace_root


def npm_settings(**settings: str) -> dict[str, str]:
    """As variables. pnpm reads npm's until version 10, and only its own from 11."""
    return {f"{tool}_config_{name}": value for tool in ("npm", "pnpm") for name, value in settings.items()}


def package_managers(project: Project, root: Folder) -> dict[str, str]:
    """The managers that a project's commands run, each with the package that provides it."""
    words = project.words
    packages: dict[str, str] = {}
    if not words & {"pnpm", "yarn"}:
        return packages
    folder = root / project.path
    folder = workspace_root(folder) or next(
        (one for one in (folder, *folder.parents()) if one.has(*LOCKS) or _pinned_manager(one)), folder
    )
    pinned = _pinned_manager(folder)
    versions = {pinned[1]: pinned[2]} if pinned else {}
    if "pnpm" in words:
        lock = re.match(r"lockfileVersion: '?(\d)", folder.text("pnpm-lock.yaml"))
        packages["pnpm"] = "pnpm@" + versions.get(
            "pnpm", {"5": "7", "6": "8"}.get(lock[1] if lock else "", "9")
        )
    if "yarn" in words:
        version = versions.get("yarn", "4" if "\n__metadata:" in folder.text("yarn.lock") else "1")
        packages["yarn"] = (
            f"yarn@{version}" if version_in(version)[0] == 1 else f"@yarnpkg/cli-dist@{version}"
        )
    return packages


def _pinned_manager(folder: Folder) -> re.Match[str] | None:
    return re.match(r"(pnpm|yarn)@(\d[\w.-]*)", string(folder.json("package.json"), "packageManager"))
