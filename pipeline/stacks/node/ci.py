"""Node's commands in CI."""

import re

from pipeline.environment.ci_habits import CiHabits
from pipeline.environment.detection.folder import Folder
from pipeline.environment.detection.shell import split_commands
from pipeline.environment.recipe import Linter
from pipeline.stacks.node.scripts import scripts_of, steps_of

# `yarn` and `pnpm` are launchers too, so a pattern sees only what follows them.
_RUN = r"((npm|bun) )?((-r|--recursive|--workspaces|turbo|(--workspace|--filter|--prefix)[= ]\S+) )*(run )?"
_LAUNCHER = r"(?:(?:npx(?: --yes| -y| --no-install)?|bunx|(?:yarn|pnpm)(?: exec)?) )?"
_LINTER = re.compile(rf"{_LAUNCHER}(eslint|prettier)(@[\d.]+)?( .*)?")
_CHECKING = r" (--check|-c|--list-different|-l)(?= |$)"
_FIXING = r" --fix(?= |$)"


class NodeCi(CiHabits):
    tests = rf"npm t|(?!test (?!--)|coverage |\S*\.sh\b){_RUN}(test|cover|unit|ci:test)\S*( .*)?"
    installs = (
        r"((npm|bun) )?(ci|install|i)( --[\w-]+)*|yarn|--(frozen-lockfile|immutable)( .*)?"
        r"|corepack enable( \w+)?|npm (install|i) (-g|--global) (npm|pnpm|yarn)\S*"
    )
    prepares = (
        rf"{_RUN}((db|prisma|graphql):)?(generate|codegen|migrate)(:(test|deploy|types))?"
        r"|prisma (generate|migrate deploy|db push)( .*)?|knex migrate:latest( .*)?"
        r"|sequelize(-cli)? db:migrate( .*)?|svelte-kit sync|graphql-codegen( .*)?"
    )
    reserved = r"(NPM|YARN|PNPM|COREPACK|BUN)_\w*|NODE_(?!ENV$)\w*"

    def linters_in(self, command: str, folder: Folder, job_text: str) -> list[Linter | None]:
        if not re.match(r"(npm|npx|pnpm|yarn|bunx?|eslint|prettier) ", command):
            return []
        steps = steps_of(scripts_of(folder) | {"(ci)": command}, "(ci)") or []
        found = [None if step.state or step.variables else _linter(step.command) for step in steps]
        return found if any(found) else []


def _linter(command: str) -> Linter | None:
    match = _LINTER.fullmatch(command)
    if not match or len(split_commands(command, ("|", "||", "&"))) > 1:
        return None
    program, arguments = match[1], match[3] or ""
    if program == "eslint":
        # Its plugins and rules are the project's own dependencies, so a copy from elsewhere is of no use.
        check = program + re.sub(_FIXING, "", arguments)
        return Linter(check, f"{check} --fix", program)
    if not re.search(_CHECKING, arguments) or re.search(r" (--write|-w)\b", arguments):
        return None
    fix = program + re.sub(_CHECKING, " --write", arguments)
    return Linter(program + arguments, fix, program, program + (match[2] or ""))
