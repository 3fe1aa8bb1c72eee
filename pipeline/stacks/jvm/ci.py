"""Maven's and Gradle's commands in CI."""

import re

from pipeline.environment.ci_habits import NOTHING, CiHabits, sifted
from pipeline.environment.detection.folder import Folder
from pipeline.environment.detection.shell import words_of
from pipeline.environment.recipe import Project

# Options that change only what is printed, or how fast it goes.
_QUIET = (
    r"-[BVXeqUiT]|-ntp|-fae|--(batch-mode|(show-)?version|no-transfer-progress|errors|quiet|update-snapshots)"
    r"|--(fail-at-end|continue|console|warning-mode|stacktrace|info|scan|no-daemon|parallel|build-cache)"
)


class JvmCi(CiHabits):
    # With no goal, Maven runs the POM's default one.
    tests = r"mvnw?( (?!-v |-v$|--version)-\S+)*"
    installs = (
        r"chmod \+x (\./)?(mvnw|gradlew)"
        rf"|(mvnw?|gradlew?)( ({_QUIET}|clean))* (compile|assemble)( -B| --file pom\.xml)*"
    )
    reserved = r"(MAVEN|MVNW|M2|GRADLE|ORG_GRADLE|_?JAVA|JDK)_\w*"

    def unfolded(self, command: str, folder: Folder) -> list[str]:
        """With no goal, Maven runs the pom's default ones."""
        program, *arguments = words_of(command) or [""]
        if program not in ("mvn", "mvnw") or not all(word.startswith("-") for word in arguments):
            return []
        goals = re.search(r"<defaultGoal>([\w\s:.-]+)</defaultGoal>", folder.text("pom.xml"))
        return [" ".join([command, *goals[1].split()])] if goals else []

    def plain_test(self, command: str, project: Project, folder: Folder) -> str | None:
        """Setup fetches only what the detected command needs, so no other is taken."""
        program, *arguments = words_of(re.sub(r" (-f|--file) pom\.xml", "", command)) or [""]
        goals = sifted(arguments, kept=NOTHING, dropped=_QUIET, valued=r"-T|--(console|warning-mode)")
        same = {"clean", "test"}
        if program in ("mvn", "mvnw"):
            same.add("package")
            poms = folder.sample(folder.matching(r"(.*/)?pom\.xml"))
            if "verify" in (project.test or "") or "failsafe" not in poms:
                same |= {"verify", "install"}
        return project.test if goals and same.issuperset(goals) else None
