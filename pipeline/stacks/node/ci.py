"""Node's commands in CI."""

import re
from dataclasses import replace

from pipeline.environment.ci_habits import CiHabits
from pipeline.environment.detection.folder import Folder
from pipeline.environment.detection.shell import split_commands, words_of
from pipeline.environment.recipe import Linter, Project
from pipeline.stacks.node.calls import call_in
from pipeline.stacks.node.commands import node_runner
from pipeline.stacks.node.detection import imports_unbuilt_packages
from pipeline.stacks.node.scripts import scripts_of, steps_of

# `yarn` and `pnpm` are launchers too, so a pattern sees only what follows them.
_RUN = r"((npm|bun) )?((run|-r|--recursive|--workspaces|turbo|(--workspace|--filter|--prefix)[= ]\S+) )*"
_LAUNCHER = r"(?:(?:npx(?: --yes| -y| --no-install)?|bunx|(?:yarn|pnpm)(?: exec)?) )?"
_LINTER = re.compile(rf"{_LAUNCHER}(eslint|prettier|biome|oxlint|oxfmt|xo|standard)(@[\d.]+)?( .*)?")
_CHECKING = r" (--check|-c|--list-different|-l)(?= |$)"
_FIXING = r" --fix(?= |$)"
_ONLY_CHANGED = r" (--(changed\w*|onlyChanged|findRelatedTests|lastCommit|browser\S*|u|updateSnapshot)|-u)\b"
_ONLY_REPORTS = (
    r" (--(watch\w*|(no-|check-)?coverage[\w.]*|collectCoverage|ci|verbose|silent|colors?|bail|tap"
    r"|json)(=\S+)?|(-R|--(reporters?|test-reporter\S*?|shard|outputFile\S*?))[= ]\S+|--)(?!\S)"
)


class NodeCi(CiHabits):
    tests = (
        rf"npm t|(?!test (?!--)|coverage |\S*\.sh\b){_RUN}(test|cover|unit|ci:test)\S*( .*)?"
        r"|(nyc|c8) (-\S+ )*(npm|pnpm|yarn) (run )?test"
    )
    idles = r"(npm|pnpm|yarn) (config|env|ls)( .*)?"
    installs = (
        r"((npm(@\S+)?|bun) )?(ci|install|i)( --(?!legacy-peer-deps|force)[\w=-]+)*|yarn"
        r"|--(frozen-lockfile|immutable)( .*)?|corepack (enable|prepare|install)( .*)?"
        r"|npm (install|i) (-f?g|--global) (npm|pnpm|yarn|corepack)\S*"
    )
    prepares = (
        rf"{_RUN}((db|prisma|graphql):)?(generate|codegen|migrate)(:(test|deploy|types))?"
        r"|prisma (generate|migrate deploy|db push)( .*)?|knex migrate:latest( .*)?"
        r"|sequelize(-cli)? db:migrate( .*)?|svelte-kit sync|graphql-codegen( .*)?"
    )
    reserved = r"(NPM|YARN|PNPM|COREPACK|BUN)_\w*|NODE_(?!ENV$)\w*"

    def unfolded(self, command: str, folder: Folder) -> list[str]:
        if not re.match(r"(npm|pnpm|yarn|bun|node --run) ", command):
            return []
        steps = steps_of(scripts_of(folder) | {"(ci)": command}, "(ci)") or []
        return [step.written() for step in steps] if any(step.scripts[1:] for step in steps) else []

    def command_of_hook(self, hook: str, version: str, arguments: str) -> str:
        return f"npx prettier{version} --check ." if hook == "prettier" and not arguments else ""

    def linters_in(self, command: str, folder: Folder, job_text: str) -> list[Linter | None]:
        match = _LINTER.fullmatch(command)
        return [_linter(match[1], match[2] or "", match[3] or "")] if match else []

    def plain_test(self, command: str, project: Project, folder: Folder) -> str | None:
        call, words = call_in(command), words_of("".join(split_commands(command, ("|", "||"))[:1]))
        if call and call.scripts == ["test"] and not call.arguments:
            return project.test
        if not words or not node_runner(words) or re.search(_ONLY_CHANGED, command):
            return None
        line = re.sub(
            _ONLY_REPORTS,
            "",
            re.sub(r"^.*?(?<![\w-])(?=" + re.escape(words[0]) + r"(\s|$))", "", command, count=1),
        )
        line = "".join(split_commands(line, ("|", "||"))[:1])
        return re.sub(r"^vitest( watch| dev| run| --run)?(?!\S)", "vitest run", line)

    def doing_too(self, command: str, project: Project, folder: Folder) -> Project | None:
        if option := re.fullmatch(
            r"npm (?:ci|install|i)(?: --[\w-]+)* (--legacy-peer-deps|--force)( --[\w-]+)*", command
        ):
            setup = project.setup or ""
            if "setup" in project.given or option[1] in setup:
                return project
            return replace(project, setup=setup.replace("npm install", f"npm install {option[1]}") or None)
        if not re.fullmatch(r"(npm run|(pnpm|yarn|bun)( run)?) build( --if-present)?", command):
            return None
        if "build" not in scripts_of(folder) or re.search(
            r"\b(npm|pnpm|yarn|bun) (run )?build\b", project.build or ""
        ):
            return project
        # It would be repeated before every test run, so it is taken only where the tests cannot do without.
        if "build" in project.given or not imports_unbuilt_packages(folder):
            return None
        return replace(project, build=" && ".join(filter(None, [command, project.build])))


def _linter(program: str, version: str, arguments: str) -> Linter | None:
    """Only Prettier is ever installed: without the project's plugins and rules, the others are of no use."""
    if program == "biome":
        verb = re.match(r" (ci|check|lint|format)\b(?!.* --(write|fix|apply))(.*)", arguments)
        fix = verb and f"biome {verb[1].replace('ci', 'check')} --write{verb[3]}"
        return Linter(program + arguments, fix, program) if fix else None
    if program not in ("prettier", "oxfmt"):
        check = program + re.sub(_FIXING, "", arguments)
        return Linter(check, f"{check} --fix", program)
    if not re.search(_CHECKING, arguments) or re.search(r" (--write|-w)\b", arguments):
        return None
    fix = program + re.sub(_CHECKING, " --write", arguments)
    return Linter(program + arguments, fix, program, program + version if program == "prettier" else "")
