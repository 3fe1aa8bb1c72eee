"""How Node projects are recognised and installed."""

import re
from collections.abc import Iterable, Sequence
from importlib.resources import files
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

from pipeline.config.policy import Commands
from pipeline.environment.activation import TOOLS
from pipeline.environment.detection.folder import Folder, parse_json, parse_toml
from pipeline.environment.git_dependencies import GIT_REF
from pipeline.environment.lock_files import LockFile
from pipeline.environment.manifests import picked
from pipeline.environment.recipe import Linter, Project
from pipeline.environment.stack import Activation, Installing, Stacks, StackSetup
from pipeline.environment.toolchains.tool import Wish
from pipeline.stacks.node import detection, siblings, versions
from pipeline.stacks.node.ci import NodeCi
from pipeline.stacks.node.commands import node_runner
from pipeline.stacks.node.managers import npm_settings, package_managers
from pipeline.stacks.node.relocking import lock_files

if TYPE_CHECKING:
    from pipeline.environment.gateway.ecosystem import Ecosystem

_HOSTED_SHORTHAND = re.compile(rf'"(?:github:)?(?P<name>\w[\w.-]*/[\w.-]+)#{GIT_REF}"')


def _package_json(text: str) -> object:
    return picked(
        parse_json(text),
        "dependencies devDependencies optionalDependencies peerDependencies overrides resolutions pnpm "
        "workspaces packageManager trustedDependencies catalog catalogs "
        "scripts/preinstall scripts/install scripts/postinstall",
    )


class NodeSetup(StackSetup):
    name = "node"
    tools = (versions.NODE, versions.BUN)
    ci = NodeCi()
    manifests = detection.MANIFESTS
    sources = detection.SOURCES
    has_test_steps = True
    dependency_files = {
        r"package\.json": _package_json,
        r"package-lock\.json|npm-shrinkwrap\.json|\.npmrc": str.strip,
        r"pnpm-(lock|workspace)\.yaml|\.pnpmfile\.cjs|yarn\.lock|\.yarnrc(\.yml)?": str.strip,
        r"bun\.lockb?": str.strip,
        r"bunfig\.toml": lambda text: picked(parse_toml(text), "install"),
    }
    variables = {
        "YARN_ENABLE_TELEMETRY": "0",
        "YARN_NODE_LINKER": "node-modules",
        "npm_config_audit": "false",
        "npm_config_fund": "false",
        **npm_settings(update_notifier="false"),
    }
    setup_variables = {
        "YARN_ENABLE_IMMUTABLE_INSTALLS": "false",
        "npm_config_cache": "/tmp/npm-cache",
        "BUN_INSTALL_CACHE_DIR": "/tmp/bun-cache",
        "HUSKY": "0",
    }
    offline_variables = npm_settings(offline="true")
    downloads = (
        ".cache/pnpm",
        ".cache/node-gyp",
        ".cache/yarn",
        ".npm",
        ".local/share/pnpm/store",
        ".yarn/berry/cache",
    )
    caches = ("node_modules", ".eslintcache", ".nyc_output/", ".tap/", "*.tsbuildinfo")

    def detect(self, folder: Folder, given: Commands, stacks: Stacks) -> list[Project]:
        return detection.detect(folder, given, stacks)

    def stated_versions(self, folder: Folder, project: Project) -> list[Wish]:
        return versions.stated_versions(folder)

    def runner_of(self, words: list[str]) -> str | None:
        return node_runner(words)

    def fits_without_manifest(self, folder: Folder) -> bool:
        return bool(re.search("(node|bun):test", folder.sample(folder.matching(rf".*test{self.sources}"))))

    def is_only_tooling(self, folder: Folder) -> bool:
        return detection.is_tooling(folder) and not self.has_tests(folder)

    def has_tests(self, folder: Folder) -> bool:
        return any(project.test for project in self.detect(folder, Commands(), Stacks([self])))

    def local_dependencies(self, folder: Folder, others: Sequence[Folder]) -> Iterable[str]:
        return siblings.local_dependencies(folder, others)

    def against_source(self, project: Project, folder: Folder, needed: Sequence[Folder]) -> Project:
        return siblings.against_source(project, folder, needed)

    def lock_files(self, root: Folder) -> Iterable[LockFile]:
        return lock_files(root)

    def git_pins(self, text: str) -> Iterable[tuple[str, str]]:
        """npm reads `owner/name#ref` as a repository on this one host."""
        return ((f"https://github.com/{pin['name']}", pin["ref"]) for pin in _HOSTED_SHORTHAND.finditer(text))

    def ecosystem(self) -> "Ecosystem":
        from pipeline.stacks.node.ecosystem import NodeEcosystem

        return NodeEcosystem()

    def activate(self, projects: Sequence[Project]) -> Activation:
        folders = [PurePosixPath(project.folder) for project in projects if project.stack == self.name]
        # A workspace's tools are installed at its root, which may be any folder above.
        folders += [parent for folder in folders for parent in folder.parents[:-1]]
        return Activation([f"{folder}/node_modules/.bin" for folder in folders])

    def install_linter(self, installing: Installing, project: Project, linter: Linter) -> None:
        installing.run(project, f"npm install --global --prefix {TOOLS} --fetch-retries 0 {linter.package}")

    def install_tools(self, installing: Installing, project: Project) -> None:
        for package in package_managers(project, installing.root).values():
            installing.require(project, f"npm install --global --prefix {TOOLS} --force {package}")
            if package.startswith("yarn@"):
                launcher = f"{TOOLS}/lib/node_modules/yarn/bin/launcher.js"
                installing.sandbox.write(
                    launcher, (files(__package__) / "guest/yarn_launcher.js").read_bytes()
                )
                installing.require(project, f"chmod +x {launcher} && ln -sf {launcher} {TOOLS}/bin/yarn")
