"""How far Maven's life cycle must go for every test to run."""

import posixpath
from xml.etree.ElementTree import Element

from pipeline.environment.detection.folder import Folder
from pipeline.proof.findings import names
from pipeline.stacks.jvm.pom import text_at, with_modules

# What these put into a module's jar is not in its folder of classes, which is all that `mvn test` shares.
_REPACK = {"maven-shade-plugin", "moditect-maven-plugin", "maven-assembly-plugin"}
_COPY_JARS = {"copy", "copy-dependencies", "unpack", "unpack-dependencies"}
_CONTAINERS = ("testcontainers", "docker-maven-plugin", "docker-compose")
_FAILSAFE_CLASS = r"(.*/)?src/test/[^/]+/(.*/)?(IT[A-Z_]\w*|\w*IT|\w*ITCase)\.(java|kt|groovy|scala)"
# Neither bears on a test. One is slow and may need a network, and the other needs a key.
_ONLY_FOR_RELEASES = "-Dmaven.javadoc.skip -Dgpg.skip"


def test_command(folder: Folder) -> tuple[str, list[str]]:
    """The command, and a note on any integration tests that it leaves out."""
    poms = with_modules(folder)
    classes = [posixpath.basename(path).partition(".")[0] for path in folder.matching(_FAILSAFE_CLASS)]
    failsafe = [one for pom in poms.values() for one in _plugins(pom, {"maven-failsafe-plugin"})]
    has_more = bool(classes) or any(one.find(".//includes") is not None for one in failsafe)
    words = " ".join(word for pom in poms.values() for word in pom.itertext())
    containers = any(sign in words for sign in _CONTAINERS)
    if has_more and failsafe and not containers:
        skipped = " -Ddependency-check.skip" if "dependency-check-maven" in words else ""
        return f"mvn verify {_ONLY_FOR_RELEASES}{skipped}", []
    command = f"mvn package {_ONLY_FOR_RELEASES}" if _needs_a_sibling_s_jar(folder, poms) else "mvn test"
    if not has_more:
        return command, []
    why = "they may need Docker" if containers else "no POM here always runs Failsafe"
    which = f" ({names(classes)})" if classes else ""
    return command, [f"`{command}` leaves out the integration tests{which}, because {why}"]


def _needs_a_sibling_s_jar(folder: Folder, poms: dict[str, Element]) -> bool:
    paths = {text_at(pom, "artifactId"): path for path, pom in poms.items()}
    modular = {path.partition("src/")[0] for path in folder.matching(r"(.*/)?src/.*/module-info\.java")}
    root = poms[""]
    for path, pom in poms.items():
        goals = {
            text_at(goal, ".")
            for one in (pom, root)
            for plugin in _plugins(one, {"maven-dependency-plugin"})
            for goal in plugin.iter("goal")
        }
        for needed in (*pom.iterfind("dependencies/dependency"), *pom.iterfind("build//artifactItem")):
            if (sibling := paths.get(text_at(needed, "artifactId"))) is None:
                continue
            if (
                text_at(needed, "type") not in ("", "jar", "pom", "test-jar")
                or text_at(needed, "classifier") not in ("", "tests")
                or _plugins(poms[sibling], _REPACK)
                or _plugins(root, _REPACK)
                or goals & _COPY_JARS
                # The sibling's name as a Java module is then only in its jar's manifest.
                or (path in modular and f"{sibling}src/main/java/module-info.java" not in folder.entries)
            ):
                return True
    return False


def _plugins(pom: Element, wanted: set[str]) -> list[Element]:
    """Those that run in every build, so neither a profile's nor one that is merely managed."""
    return [one for one in pom.iterfind("build/plugins/plugin") if text_at(one, "artifactId") in wanted]
