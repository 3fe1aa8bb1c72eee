"""Turns the workflows that run on a push or a pull request into jobs, one for each Linux row."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

from pipeline.environment.ci_jobs import Ci, CiJob, CiService, CiStep
from pipeline.environment.detection.folder import Folder, at, string, strings, table
from pipeline.environment.detection.yaml_documents import UnreadableYaml, load_yaml
from pipeline.github.workflows.allowance import Allowance, TooMuchToRead
from pipeline.github.workflows.expressions import Scope
from pipeline.github.workflows.matrix import rows_of
from pipeline.sandbox.errors import printable

_WORKFLOW = re.compile(r"\.github/workflows/[^/\udc80-\udcff]+\.ya?ml")
_NOT_LINUX = re.compile(r"windows|macos|mac-|osx", re.IGNORECASE)
# These move files and reports about, and change nothing that a test sees.
_NO_BEARING = re.compile(
    r"actions/(checkout|upload-artifact)|.*(cache|codecov|coveralls|harden-runner|test-report).*"
)
_SETS_UP = re.compile(r"[^/]+/((actions/)?setup-[\w-]+|action-setup|install-poetry|[\w-]*toolchain)")
_RUNS_HOOKS = re.compile(r"pre-commit/action|[^/]+/(prek-action|action-pre-commit[\w-]*)")
_STARTS_REDIS = re.compile(r"[^/]+/((actions-)?setup-redis|redis(-github)?-action)")
_KEPT_FOR_LATER_STEPS = re.compile(r"""(?m)^echo (["']?)(\w+)=(.*)\1 {0,20}>> *+"?\$\{?GITHUB_ENV\}?"?$""")
_MAX_BYTES = 256 * 2**10
_MAX_FILES = 60
_MAX_JOBS = 400
_MAX_ROWS = 32
_MAX_STEPS = 100
_MAX_VARIABLES = 200
_MAX_NESTING = 3
_MAX_SERVICES = 20
_MAX_NAME = 300


def read_workflows(root: Folder) -> Ci:
    reader = _WorkflowReader(root)
    paths = sorted(filter(_WORKFLOW.fullmatch, root.entries))
    if len(paths) > _MAX_FILES:
        reader.notes.append(f"Only the first {_MAX_FILES} of the {len(paths)} workflows are read.")
    guarding = [path for path in paths[:_MAX_FILES] if _guards_changes(reader.document(path).get("on"))]
    jobs: list[CiJob] = []
    try:
        for job in islice((job for path in guarding for job in reader.jobs(path, {}, 0)), _MAX_JOBS):
            jobs.append(job)
    except TooMuchToRead:
        reader.notes.append(
            f"Only the first {len(jobs)} jobs of the workflows are read: written out, they come to too much."
        )
    if len(jobs) == _MAX_JOBS:
        reader.notes.append(f"Only the first {_MAX_JOBS} jobs of the workflows are read.")
    if called := ", ".join(list(reader.unread)[:_MAX_FILES]):
        reader.notes.append(f"CI calls workflows that cannot be read here: {printable(called)}.")
    return Ci(tuple(jobs), tuple(dict.fromkeys(reader.notes)))


def _guards_changes(events: object) -> bool:
    push = table(events, "push")
    only_tags = "tags" in push and not {"branches", "branches-ignore"} & push.keys()
    names = set(events if isinstance(events, dict) else strings(events))
    return bool(names & {"pull_request", "merge_group"}) or ("push" in names and not only_tags)


class _WorkflowReader:
    def __init__(self, root: Folder) -> None:
        self.notes: list[str] = []
        self.unread: dict[str, None] = {}
        """Workflows that are called and are in another repository, or nested too deep."""
        self._root = root
        self._documents: dict[str, dict[str, Any]] = {}
        self._allowance = Allowance()

    def document(self, path: str) -> dict[str, Any]:
        if path not in self._documents:
            try:
                if self._root.entries[path].size > _MAX_BYTES:
                    raise UnreadableYaml(f"it is over {_MAX_BYTES >> 10} KB")
                self._documents[path] = table(load_yaml(self._root.text(path)))
            except UnreadableYaml as error:
                self._documents[path] = {}
                self.notes.append(f"{printable(path)} is not followed, because {error}.")
        return self._documents[path]

    def jobs(self, path: str, inputs: dict[str, str | None], depth: int) -> Iterator[CiJob]:
        workflow = self.document(path)
        inputs = self._defaults(table(workflow, "on", "workflow_call", "inputs")) | inputs if depth else {}
        for name, job in table(workflow, "jobs").items():
            for scope in self._rows(job, inputs):
                if not (called := re.sub(r"^[.$]/", "", string(job, "uses"))):
                    yield self._job(path, name, workflow, job, scope)
                elif called in self._root.entries and depth < _MAX_NESTING:
                    yield from self.jobs(called, scope.all_known(table(job, "with")), depth + 1)
                else:
                    self.unread[called.partition("@")[0][:100]] = None

    def _rows(self, job: object, inputs: dict[str, str | None]) -> Iterator[Scope]:
        """Those that count."""
        around_its_steps = {
            key: value for key, value in table(job).items() if key not in ("steps", "strategy")
        }
        counted = 0
        for row in rows_of(self._allowance.read(at(job, "strategy", "matrix")), self._allowance):
            self._allowance.read([row, around_its_steps])
            if _counts(job, scope := Scope(row, {}, inputs, self._allowance)):
                if (counted := counted + 1) > _MAX_ROWS:
                    self.notes.append(f"Only the first {_MAX_ROWS} rows of a matrix are read.")
                    return
                yield scope

    def _defaults(self, inputs: dict[str, Any]) -> dict[str, str | None]:
        scope = Scope(allowance=self._allowance)
        return scope.all_known({name: string(declared, "default") for name, declared in inputs.items()})

    def _job(self, path: str, name: str, workflow: object, job: object, scope: Scope) -> CiJob:
        self._allowance.read([name, at(workflow, "defaults")])
        scope = _with_env(_with_env(scope, workflow), job)
        defaults = table(workflow, "defaults", "run") | table(job, "defaults", "run")
        steps = list(islice(self._steps(at(job, "steps"), scope, defaults, 0), _MAX_STEPS + 1))
        if len(steps) > _MAX_STEPS:
            self.notes.append(f"Only the first {_MAX_STEPS} steps of a job in {printable(path)} are read.")
        services = [_service(host, one, scope) for host, one in table(job, "services").items()]
        if len(services) > _MAX_SERVICES:
            self.notes.append(
                f"Only the first {_MAX_SERVICES} services of a job in {printable(path)} are read."
            )
            del services[_MAX_SERVICES:]
        starters = [step for step in steps if _STARTS_REDIS.fullmatch(step.action)]
        services += [CiService("localhost", "redis") for _ in starters[:1]]
        steps = [step for step in steps[:_MAX_STEPS] if step not in starters]
        if image := scope.filled(string(job, "container", "image") or string(job, "container")):
            steps.insert(0, CiStep(f"container: {image}"))
        return CiJob(path, name, tuple(steps), tuple(service for service in services if service.image))

    def _steps(self, steps: object, outer: Scope, defaults: dict[str, Any], depth: int) -> Iterator[CiStep]:
        for written in steps if isinstance(steps, list) else ():
            self._allowance.read([written, defaults])
            scope = _with_env(outer, written)
            self._allowance.read(scope.env)
            runs = scope.holds(string(written, "if"))
            uses = string(written, "uses")[:_MAX_NAME]
            uses = re.sub(r"^\$/", "./", uses)
            ignored = _NO_BEARING.fullmatch(uses.partition("@")[0].lower()) and uses[:2] != "./"
            if runs is False or (ignored and not at(written, "with", "repository")):
                continue
            step = _step(table(written), scope, defaults)
            if runs is None:
                step = replace(step, doubt="it runs on a condition")
            outer = _after(step, outer)
            action = self._local_action(uses) if depth < _MAX_NESTING else {}
            if string(action, "runs", "using") != "composite":
                yield step
                continue
            inputs = self._defaults(table(action, "inputs")) | scope.all_known(table(written, "with"))
            for inner in self._steps(
                at(action, "runs", "steps"), replace(scope, inputs=inputs), {}, depth + 1
            ):
                yield replace(
                    inner, doubt=step.doubt or inner.doubt, may_fail=step.may_fail or inner.may_fail
                )

    def _local_action(self, uses: str) -> dict[str, Any]:
        paths = (posixpath.normpath(f"{uses}/action.{ending}") for ending in ("yml", "yaml"))
        path = self._root.has(*paths) if uses.startswith("./") else None
        return self.document(path) if path else {}


def _counts(job: object, scope: Scope) -> bool:
    """Whether this row runs on Linux and has to pass."""
    machine = at(job, "runs-on")
    labels = scope.filled(" ".join(strings(machine) or strings(machine, "labels")))
    if "${{" in labels:
        labels = " ".join(value for value in (scope.matrix or {}).values() if isinstance(value, str))
    optional = scope.known(at(job, "continue-on-error")) == "true"
    return not (_NOT_LINUX.search(labels) or optional or scope.holds(string(job, "if")) is False)


def _with_env(scope: Scope, owner: object) -> Scope:
    own = scope.all_known(dict(islice(table(owner, "env").items(), _MAX_VARIABLES)))
    return replace(scope, env={**scope.env, **own}) if own else scope


def _after(step: CiStep, scope: Scope) -> Scope:
    """With the variables that a step leaves for later ones. Only a line that stands alone gives a value."""
    sure = not step.doubt and not re.search(r"(?m)^(if|case|for|while) ", step.script)
    lines = _KEPT_FOR_LATER_STEPS.findall(step.script)[:_MAX_VARIABLES]
    kept = {
        name: value if sure and not re.search(r"""[$`\\"']""", value) else None for _, name, value in lines
    }
    return replace(scope, env={**scope.env, **kept}) if kept else scope


def _step(written: dict[str, Any], scope: Scope, defaults: dict[str, Any]) -> CiStep:
    script = scope.filled(string(written, "run")).strip()
    action, _, ref = string(written, "uses")[:_MAX_NAME].lower().partition("@")
    settings = defaults | written if script else {}
    folder = posixpath.normpath(scope.filled(string(settings, "working-directory")) or ".")
    inputs = {
        key: scope.filled(value) for key, value in table(written, "with").items() if isinstance(value, str)
    }
    if _RUNS_HOOKS.fullmatch(action):
        script = f"pre-commit run {inputs.get('extra_args', '')}".strip()
    versions = _versions(action, ref, inputs) if _SETS_UP.fullmatch(action) else {}
    doubt = ""
    if "${{" in folder or folder.startswith(("/", "..")):
        doubt = "its folder is not known"
    elif string(settings, "shell").partition(" ")[0] not in ("", "bash", "sh"):
        doubt = "it is no shell script"
    elif any("${{" in value for value in versions.values()):
        doubt = "its version is an expression"
    if _SETS_UP.fullmatch(action) and not versions and not doubt:
        # Its version is in a file that detection reads too, or it is a package manager.
        versions = {re.sub(r".*/(setup|install)-|/action-setup", "", action): ""}
    return CiStep(
        name=scope.filled(string(written, "name")) or action or script.partition("\n")[0],
        script=script,
        action=action,
        inputs=inputs,
        versions=versions,
        folder=folder,
        variables=scope.env,
        doubt=doubt,
        may_fail=scope.known(written.get("continue-on-error", "false")) not in ("false", ""),
    )


def _versions(action: str, ref: str, inputs: dict[str, str]) -> dict[str, str]:
    """Set-up actions name their input `TOOL-version`, or else are named `TOOL-toolchain` themselves."""
    if named := re.search(r"(\w+)-toolchain$", action):
        return {named[1]: inputs.get("toolchain") or (ref if re.fullmatch(r"\d+\.[\d.]+", ref) else "stable")}
    # Where several are listed, the last is the one on the PATH.
    return {
        key.removesuffix("-version"): value.strip().rpartition("\n")[2]
        for key, value in inputs.items()
        if key.endswith("-version")
    }


def _service(host: str, written: object, scope: Scope) -> CiService:
    image = scope.filled(string(written, "image") or string(written)).partition("@")[0]
    name, _, tag = re.sub(r"^[^/]*:\d+/", "", image).partition(":")
    mappings = (scope.filled(port).split(":") for port in strings(written, "ports"))
    return CiService(
        host=host,
        image=re.sub(r"^(.*/)?library/", "", name),
        tag=tag,
        ports=tuple(parts[-2] for parts in mappings if parts[1:] and parts[-2].isdecimal()),
        variables=scope.all_known(table(written, "env")),
    )
