"""`mvn test` and `gradle test`. Both write a JUnit file for each class."""

import posixpath
import re
import shlex
from collections import defaultdict
from collections.abc import Iterable

from pipeline.proof.job import REPORT_BYTES, RunnerJob
from pipeline.proof.reports.junit import read_junit
from pipeline.proof.reports.report import Report, ReportTooLarge
from pipeline.runs.evidence import CaseKind, Outcome

SOURCES = r".*\.(?:java|kt|groovy|scala)"
NO_MATCH_IS_FINE = (
    "-DfailIfNoTests=false",
    "-Dsurefire.failIfNoSpecifiedTests=false",
    "-Dfailsafe.failIfNoSpecifiedTests=false",
)
# A project that reads such reports keeps samples of them among its resources.
_MAVEN_REPORTS = (
    r"find . -regextype egrep -regex '.*/(src/(main|test|it)|target/(test-)?classes)' -prune -o "
    r"-regex '.*/(surefire|failsafe)-reports/TEST-[^/]*\.xml'"
)
_NOT_BUILT = re.compile(r"Failed to execute goal (?!.*There (?:are|were) test failures)|\.\. SKIPPED")
_DIED = re.compile(r"The forked VM terminated|Process 'Gradle Test Executor \d+' finished with non-zero")


def with_options(command: str, program: str, options: Iterable[str]) -> str:
    """Adds them to the last call of `program`."""
    *_, call = re.finditer(rf"(?<![\w.-]){program}w?(?=\s)", f"{command} ")
    return f"{command[: call.end()]} {shlex.join(options)}{command[call.end() :]}"


def run_maven(job: RunnerJob) -> Report | None:
    options = ["--fail-at-end", "-Dmaven.test.failure.ignore=true", "-Dsurefire.skipAfterFailureCount=0"]
    # `-Dtest` overrides the plugin's own choice, so it could hand Surefire what is Failsafe's to run.
    if (classes := _classes(job)) and not re.search(
        r"-D(it\.)?test=|\b(verify|install|integration-test)\b", job.command
    ):
        options += [f"-Dtest={','.join(f'{name},{name}$*' for name in classes)}", *NO_MATCH_IS_FINE]
    command = re.sub(r" (?:-ff|--fail-fast|-fn|--fail-never)(?!\S)", "", job.command)
    # A report that is there beforehand is stale, or came with the patch.
    output = job.capture(f"{_MAVEN_REPORTS} -exec rm {{}} +\n{with_options(command, 'mvn', options)}").decode(
        errors="replace"
    )
    reports = {
        f"{job.project.folder}/{path}": posixpath.dirname(path).rsplit("/", 2)[0]
        for path in job.ask(f"{_MAVEN_REPORTS} -print")
    }
    return _merged(job, reports, output, all_built=not _NOT_BUILT.search(output))


def run_gradle(job: RunnerJob) -> Report | None:
    folder = f"{job.folder}/reports"
    variables = f"export FIXBOX_REPORTS={folder} FIXBOX_CLASSES={shlex.quote(','.join(_classes(job)))}"
    command = with_options(job.command.replace(" --fail-fast", ""), "gradle", ["--continue"])
    output = job.capture(f"{variables}\n{command}").decode(errors="replace")
    paths = job.ask(f"cd {folder} && find . -name 'TEST-*.xml'")
    return _merged(
        job, {f"{folder}/{path}": path.partition("/.results/")[0] for path in paths}, output, all_built=False
    )


def _classes(job: RunnerJob) -> list[str]:
    """None of them means the whole suite."""
    names = [re.fullmatch(r"(\w+)\.\w+", posixpath.basename(file)) for file in job.files or ()]
    chosen = all(re.fullmatch(SOURCES, file) for file in job.files or ()) and all(names)
    return sorted({name[1] for name in names if name}) if chosen else []


def _merged(job: RunnerJob, modules: dict[str, str], output: str, *, all_built: bool) -> Report | None:
    """`modules` gives each report's module, from the project's folder."""
    assert job.result
    if not modules and job.result.status:
        return None
    sources = _Sources(job.ask("git ls-files --cached --others --exclude-standard -z | tr '\\0' '\\n'"))
    merged, size = Report(), 0
    for path, module in sorted(modules.items()):
        data = job.read(path) or b""
        if (size := size + len(data)) > REPORT_BYTES:
            raise ReportTooLarge
        # Two parameterised tests may share a name, and a pass of one must not hide a failure of the other.
        report, module = (
            read_junit(data, repeats_are_retries=".retrying/" in path),
            posixpath.normpath(module),
        )
        merged.problem = merged.problem or report.problem
        owner = posixpath.basename(path).removeprefix("TEST-").removesuffix(".xml")
        prefix = "" if module == "." else f"{module}: "
        for test, case in report.cases.items():
            # Two classes may share a display name, and never a name.
            name = test if sources.of(test, module) or test.startswith(owner) else f"{owner}.{test}"
            file = sources.of(name, module)
            added = merged.add(prefix + name, case.outcome, file=file and job.from_root(file))
            own = {key: getattr(merged.cases[added], key) for key in ("file", "function")}
            merged.cases[added] = case.model_copy(update=own)
    if _DIED.search(output):
        merged.problem = (
            "The tests' JVM ended before they did; look for System.exit, or raise caps.memory_mb."
        )
    elif job.result.status and not all_built:
        name = "(building and loading the tests)"
        merged.add(name, Outcome.FAILED, failure=job.result.output, file=job.project.path, kind=CaseKind.LOAD)
    return merged


class _Sources:
    """Reports name classes, never files."""

    def __init__(self, paths: Iterable[str]) -> None:
        self._by_name = defaultdict(list)
        for path in paths:
            if re.fullmatch(SOURCES, path):
                self._by_name[posixpath.splitext(posixpath.basename(path))[0]].append(path)

    def of(self, test: str, module: str) -> str | None:
        """The file of the class with which a test's id starts."""
        parts = re.split(r"[.$]", re.split(r"[^\w.$]", test)[0])
        for end, name in enumerate(parts, 1):
            inside = [
                path for path in self._by_name.get(name, ()) if module == "." or path.startswith(f"{module}/")
            ]
            ending = "/" + "/".join(parts[:end])
            found = [path for path in inside if posixpath.splitext(f"/{path}")[0].endswith(ending)]
            # Kotlin's folders need not follow its packages.
            found = found or [path for path in inside if path.endswith(".kt")]
            found = [path for path in found if path.startswith(posixpath.normpath(f"{module}/src"))] or found
            if len(found) == 1:
                return found[0]
        return None
