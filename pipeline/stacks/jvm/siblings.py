"""The other builds of a repository that a Maven or Gradle build depends on."""

import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace
from xml.etree.ElementTree import Element

from pipeline.environment.detection.folder import Folder
from pipeline.environment.recipe import Project
from pipeline.stacks.jvm.pom import text_at, with_modules

_GRADLE_PATH = re.compile(r"""(?:includeBuild|projectDir\s*=)[^"'\n]{0,60}["']([\w./-]+)["']""")
_GRADLE_PROJECT = re.compile(r"""\bproject\(\s*(?:path\s*[:=]\s*)?["']:([\w:.-]+)["']|\bprojects\.([\w.]+)""")


def _coordinates(one: Element) -> tuple[str, ...]:
    return tuple(
        text_at(one, key) or text_at(one, f"parent/{key}") for key in ("groupId", "artifactId", "version")
    )


def _same(wanted: Sequence[str], made: Sequence[str]) -> bool:
    """One that asks for another version gets a release, which no patch here changes."""
    pairs = zip(wanted, made, strict=True)
    return wanted[1] == made[1] and all(a == b or not a or re.search(r"[$\[(]", a + b) for a, b in pairs)


def maven_dependencies(folder: Folder, others: Sequence[Folder]) -> Iterator[str]:
    poms = with_modules(folder).values()
    own = {text_at(pom, "artifactId") for pom in poms}
    wanted = [_coordinates(one) for pom in poms for tag in ("parent", "dependency") for one in pom.iter(tag)]
    wanted = [one for one in wanted if one[1] not in own]
    for other in (other for other in others if other.has("pom.xml")):
        if any(_same(one, _coordinates(pom)) for pom in with_modules(other).values() for one in wanted):
            yield folder.way_to(other)


def installed_first(project: Project, folder: Folder, needed: Sequence[Folder]) -> Project:
    """Maven takes another build's jar from the local repository, so each run puts the patched one there."""
    ways = [folder.way_to(one) for one in needed if one.has("pom.xml") and folder.way_to(one).strip("./")]
    if not project.setup or not ways:
        return project
    skip = "-DskipTests" if "test-jar" in folder.text("pom.xml") else "-Dmaven.test.skip=true"
    installs = [f"mvn --quiet --file {shlex.quote(way)}/pom.xml install {skip}" for way in ways]
    return replace(
        project,
        setup=" && ".join([*installs, project.setup]),
        build=" && ".join(filter(None, [*installs, project.build])),
    )


def gradle_dependencies(folder: Folder, others: Sequence[Folder]) -> Iterator[str]:
    """Gradle builds each of these from its source."""
    text = folder.sample(folder.matching(r"(.*/)?(build|settings)\.gradle(\.kts)?"))
    yield from _GRADLE_PATH.findall(text)
    named = {_letters(path or accessor) for path, accessor in _GRADLE_PROJECT.findall(text)}
    settings = (one for one in folder.parents() if one.has("settings.gradle", "settings.gradle.kts"))
    if root := next(settings, None):
        yield from (folder.way_to(other) for other in others if _letters(root.way_to(other)) in named)


def _letters(name: str) -> str:
    """The same for `:libs:shop-core`, its accessor `libs.shopCore` and its folder."""
    return re.sub(r"[\W_]", "", name).lower()
