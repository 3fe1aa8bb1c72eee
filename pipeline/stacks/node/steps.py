"""Sorts a test script's steps: tests, what they need first, and what has no bearing on them."""

import re
from dataclasses import dataclass, field, replace

from pipeline.environment.detection.folder import Folder
from pipeline.environment.detection.shell import split_commands, words_of
from pipeline.environment.stack import Stacks
from pipeline.stacks.node.commands import wraps_jest
from pipeline.stacks.node.scripts import BUILD_SCRIPT, Step
from pipeline.stacks.node.workspaces import dependencies_of

TESTS = r"(.*/)?((tests?|__tests__|spec)/.*|test[^/]*|[^/]*[._-](test|spec))\.[cm]?[jt]sx?"

_CHECKS = re.compile(
    r"([\w-]*lint[\w-]*|xo|(semi|ts-)?standard|prettier|biome|dprint|jshint|jscs|tsd|tstyche|attw|aud|flow"
    r"|evalmd|size-limit|bundlesize|coveralls|codecov|nyc|c8|knip|depcheck|dependency-check|cspell|remark"
    r"|installed-check|editorconfig-checker|licensee|type-coverage|vue-tsc|svelte-check|audit|true|exit"
    r"|(npm|next|ng|gts) (audit|lint|check)|npm@\S+ audit)( .*)?|echo[^>]*|.*\|\s*(coveralls|codecov)"
)
_CHECK_SCRIPT = re.compile(
    r"(.*[:_-]|pre|post)?(\w*lint\w*|format|fmt|prettier|style|types?|typings|type-?check|audit|size|spell\w*)"
    r"([:_-].*)?"
)
_NEEDS_MORE = re.compile(
    r"(karma|playwright|cypress|wdio|testcafe|nightwatch|zuul|airtap|wtr|web-test-runner|docker(-compose)?"
    r"|curl|wget|install|(npm|bower) (i|install|ci))( .*)?|.*&"
)
_TIDIES = re.compile(r"(rm|rimraf|del(-cli)?|shx rm|kill|pkill)( .*)?")
_TEST_PROGRAM = re.compile(
    r"(qunit|lab|borp|bats|\w+ test\S*)( .*)?"
    r"|(node|tsx|ts-node|sh|bash) (.*[\W_])?(tests?|spec|check)(\W.*)?|(test|run-tests?)\.\w+( .*)?"
)
_PREPARES = re.compile(r"set-?up|prepare|fixtures?|generate|seed|migrate|clean|build|compile|copy")


@dataclass
class Plan:
    before: list[Step] = field(default_factory=list)
    tests: list[tuple[list[Step], str]] = field(default_factory=list)
    """Each test step, after whatever the script does between it and the one before."""
    elsewhere: list[Step] = field(default_factory=list)
    left_out: list[Step] = field(default_factory=list)
    installs: list[str] = field(default_factory=list)
    """These need the registry, so they belong to setup."""


def plan_of(folder: Folder, steps: list[Step], stacks: Stacks) -> Plan:
    plan, pending = Plan(), list[Step]()
    for step in steps:
        line = " ".join(words_of(step.command))
        call = step.elsewhere
        if found := _runner_step(folder, step, stacks):
            plan.tests.append(([*pending, found[0]], found[1]))
        elif call and any(re.search(r"test|spec|unit|cover", name) for name in call.scripts):
            plan.elsewhere.append(step)
        elif _only_checks(folder, step, line):
            continue
        elif re.fullmatch(r"lerna bootstrap( --[\w-]+)*", line):
            plan.installs.append(f"{line} --npm-client=npm")  # the one client that is sure to be there
            continue
        elif _NEEDS_MORE.fullmatch(line):
            plan.left_out.append(step)
            continue
        elif _is_a_test(step, line):
            plan.tests.append(([*pending, step], "other"))
        else:
            (pending if plan.tests or plan.elsewhere else plan.before).append(step)
            continue
        pending = []
    plan.left_out += [step for step in pending if not _TIDIES.fullmatch(" ".join(words_of(step.command)))]
    if not plan.tests and not plan.elsewhere:
        # With nothing that is known to test, the script's own last command is taken at its word.
        own = [step for step in plan.before if _in_the_script_itself(step)]
        if own:
            plan.before = plan.before[: plan.before.index(own[-1])]
            plan.tests = [(own[-1:], "other")]
    return plan


def _runner_step(folder: Folder, step: Step, stacks: Stacks) -> tuple[Step, str] | None:
    # What follows a pipe only formats the output.
    command = "".join(split_commands(step.command, ("|", "||"))[:1])
    command = re.sub(r"\s--(watch\w*|coverage|check-coverage)(=true|=false)?(?!\S)", "", command)
    words = words_of(command)
    program, runner = "".join(words[:1]), stacks.runner_of(command)
    if program == "ava" and "--tap" not in words:
        command += " --tap"
    elif program == "vitest" and not re.search(r"\s(--)?run\b", command):
        command = re.sub(r"vitest( watch| dev)?(?!\S)", "vitest run", command, count=1)
    elif wraps_jest(words):
        command += " --watchAll=false"
    elif program == "node" and runner == "other" and "test" in command and not _prepares(step):
        if dependencies_of(folder.json("package.json")) & {"tape", "tap"}:
            runner = "tap"
        elif re.fullmatch(r"node \S*test\S*", command) and "node:test" in test_sources(folder):
            command, runner = command.replace("node", "node --test", 1), "node-test"
    return None if runner == "other" else (replace(step, command=command), runner)


def test_sources(folder: Folder) -> str:
    return folder.sample(folder.matching(TESTS))


def _only_checks(folder: Folder, step: Step, line: str) -> bool:
    names = [*step.scripts[1:], *(step.elsewhere.scripts if step.elsewhere else ())]
    if any(_CHECK_SCRIPT.fullmatch(name) and not _PREPARES.search(name) for name in names):
        return True
    if line.partition(" ")[0] != "tsc":
        return bool(_CHECKS.fullmatch(line))
    if "--noEmit" in line or re.search(r"\s(-p|--project|-b|--build|--outDir)\b", line):
        return "--noEmit" in line
    config = folder.text("tsconfig.json")
    written_in_javascript = not folder.matching(r"(?!.*[.-]d\.[cm]?ts$).*\.[cm]?tsx?")
    emits_nothing = re.search(r'(?m)^[^/\n]*"(noEmit|emitDeclarationOnly)":\s*true', config)
    return bool(emits_nothing) or (written_in_javascript and "outDir" not in config)


def _prepares(step: Step) -> bool:
    named = " ".join([step.command, *step.scripts[1:]])
    return bool(_PREPARES.search(named)) or any(name.startswith("pre") for name in step.scripts)


def _is_a_test(step: Step, line: str) -> bool:
    in_a_test_script = any(re.match(r"tests?[:_-]", name) for name in step.scripts[1:])
    if _prepares(step) or _TIDIES.fullmatch(line) or line.startswith(("mkdir ", "cp ", "tsc")):
        return False
    return in_a_test_script or bool(_TEST_PROGRAM.fullmatch(line))


def _in_the_script_itself(step: Step) -> bool:
    hook = any(name.startswith(("pre", "post")) or BUILD_SCRIPT.fullmatch(name) for name in step.scripts)
    return not hook and not _TIDIES.fullmatch(" ".join(words_of(step.command)))
