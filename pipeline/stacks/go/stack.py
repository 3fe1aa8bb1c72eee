"""Go modules."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from pipeline.config.policy import Commands
from pipeline.environment.detection.folder import Folder
from pipeline.environment.lock_files import LockFile
from pipeline.environment.recipe import Project
from pipeline.environment.stack import Stacks
from pipeline.environment.toolchains.tool import Wish
from pipeline.proof.findings import names
from pipeline.proof.stack import FailingTest, Lack, Runner, Stack
from pipeline.stacks.go import versions
from pipeline.stacks.go.ci import GoCi
from pipeline.stacks.go.dialect import DIALECT
from pipeline.stacks.go.grammar import GRAMMAR
from pipeline.stacks.go.modules import inner_modules, tags_needed
from pipeline.stacks.go.relocking import lock_files
from pipeline.stacks.go.runner import run_go

if TYPE_CHECKING:
    from pipeline.environment.gateway.ecosystem import Ecosystem

_ASIDE = re.compile(r"(^|/)(docs?|examples?|samples?|bench\w*|scripts|tools|hack|e2e|integration\w*)(/|$)")
_MAX_INNER = 8


class Go(Stack):
    name = "go"
    tools = (versions.GO,)
    ci = GoCi()
    manifests = ("go.mod",)
    sources = r".*\.go"
    dependency_files = {r"go\.(mod|sum|work|work\.sum)": str.strip}
    variables = {"GOFLAGS": "-modcacherw", "GOTOOLCHAIN": "local"}
    offline_variables = {"GOPROXY": "off", "GOSUMDB": "off"}
    # Go's build cache goes by content, so it can never be stale.
    precompile = "go test -exec true ./..."
    dialect = DIALECT
    runners = {"go": Runner(run_go, chooses_tests=True)}
    grammar = GRAMMAR
    symptoms = {
        Lack.MODULE: r"module lookup disabled|no required module provides|missing go\.sum entry",
        Lack.PROGRAM: r"executable file not found in",
        Lack.NETWORK: r"dial (?:tcp|udp): lookup ",
    }

    def error_in(self, failure: str) -> str | None:
        found = re.search(r"(?m)^[^\S\n]*+\S+\.go:\d+(?::\d+)?: (\S.*)|^(panic: .*)", failure)
        return found and (found[1] or found[2])

    def assertion_in(self, failure: str) -> str | None:
        found = re.search(r"(?m)^[ \t]*(\S+\.go:\d+(?::\d+)?:.*(?:\n {8}.*)*|panic: .*)", failure)
        return found and found[1]

    def detect(self, folder: Folder, given: Commands, stacks: Stacks) -> list[Project]:
        own = self._module(folder)
        if given.test is not None:
            return [own]
        inner = inner_modules(folder)
        # A root's own `setup` was written without these modules in mind.
        added = [path for path in inner if given.setup is None and not _ASIDE.search(path)][:_MAX_INNER]
        notes = []
        if rest := [path for path in inner if path not in added]:
            notes.append(
                f"The Go modules in {names(rest)} are not tested; list them and `.` under `projects`."
            )
        for tag, files in list(tags_needed(folder).items())[:_MAX_INNER]:
            remedy = f"see {own.setting('test')}"
            notes.append(f"The tests in {names(files)} run only with `go test -tags={tag}`; {remedy}.")
        others = (replace(self._module(folder / path), uses=(folder.path,)) for path in added)
        return [replace(own, notes=tuple(notes)), *others]

    def _module(self, folder: Folder) -> Project:
        module = folder.text("go.mod")
        version = re.search(r"(?m)^go (\d[\d.]*)", module)
        downloads = re.search(r"(?m)^require\b", module) and not folder.has("vendor/modules.txt")
        return Project(
            path=folder.path,
            stack=self.name,
            setup="go mod download" if downloads else None,
            test="go test ./...",
            requires=version[1] if version else None,
            detected_from=tuple(folder.used),
        )

    def stated_versions(self, folder: Folder, project: Project) -> list[Wish]:
        return versions.stated_versions(folder)

    def local_dependencies(self, folder: Folder, others: Sequence[Folder]) -> Iterable[str]:
        module = re.sub(r"//.*", "", folder.text("go.mod"))
        yield from re.findall(r'=>\s*"?(\.\.?(?:/[^\s"]*)?)', module)
        if work := next((one for one in (folder, *folder.parents()) if one.has("go.work")), None):
            # In a workspace, a module can import another without requiring it.
            named = set(re.findall(r"[\w./~-]+", module + folder.sample(folder.matching(self.sources))))
            for way in re.findall(r'(?<![\w./])\.\.?(?:/[^\s")]*)?', work.text("go.work")):
                name = re.search(r'(?m)^module\s+"?([^\s"]+)', (work / way).text("go.mod"))
                if name and any(f"{one}/".startswith(f"{name[1]}/") for one in named):
                    yield folder.way_to(work / way)

    def runner_of(self, words: list[str]) -> str | None:
        return "go" if words[:2] == ["go", "test"] else None

    def lock_files(self, root: Folder) -> Iterable[LockFile]:
        return lock_files(root)

    def ecosystem(self) -> "Ecosystem":
        from pipeline.stacks.go.ecosystem import GoEcosystem

        return GoEcosystem()

    def test_name(self, words: Sequence[str]) -> str:
        return "".join(word.title() for word in words)

    def write_test(self, test: FailingTest, path: str, text: str, runner: str) -> str | None:
        if not path.endswith("_test.go") or "*testing.T)" not in text:
            return None
        failure = f't.Errorf("got %d, want %d", {test.left}, {test.right})'
        return f"func Test{test.name}(t *testing.T) {{\n\t{failure}\n}}"
