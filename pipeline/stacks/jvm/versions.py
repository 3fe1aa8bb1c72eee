"""Java, Maven and Gradle as toolchains, and where a build says which versions it needs."""

import re
from collections.abc import Iterable
from dataclasses import replace

from pipeline.environment.detection.folder import Folder, table
from pipeline.environment.toolchains.stated import path_of
from pipeline.environment.toolchains.tool import Tool, Toolchain, Wish
from pipeline.environment.toolchains.versions import Range, Version, version_in
from pipeline.proof.inline import blocks
from pipeline.stacks.jvm import pom

_LONG_TERM = (8, 11, 17, 21, 25)
_FIRST_GRADLE_FOR = {
    12: (5, 4),
    14: (6, 3),
    16: (7, 0),
    17: (7, 3),
    20: (8, 3),
    21: (8, 5),
    22: (8, 8),
    25: (9, 1),
}
_GRADLE_TOOLCHAIN = r"(?:JavaLanguageVersion\.of|jvmToolchain)\s*\((.{1,100})"
_FOR_ONE_TASK = re.compile(r"\b(?:launcherFor|compilerFor|javadocToolFor)\s*\{")
_GRADLE_RELEASE = (
    r"""(?:(?:source|target)Compatibility|options\.release)\W+(?:set\(|JavaVersion\.VERSION_)?(\d[\d._]*)"""
)


def _java_in_numbers(text: str) -> str:
    """Any vendor's build stands in for another's: `temurin-21.0.2+13`, `21.0.2-tem`, `1.8`."""
    text = re.sub(r"^(?:[a-z]+\d*-)+|(?<=\d)[+_-][\w.+]*$", "", text)
    return re.sub(r"(?<![\d.])1\.(?=[5-9])", "", text)


def _java_home(java: Toolchain) -> dict[str, str]:
    nested = java.layer and (java.layer.data / "lib/jvm/bin/java").exists()
    return {"JAVA_HOME": f"{java.home}/lib/jvm" if nested else java.home}


JAVA = Tool(
    name="java",
    title="Java",
    package="openjdk",
    programs=("java", "javac"),
    # A runtime with no compiler builds nothing.
    version_command='[[ -x $(dirname "$(realpath "$program")")/javac ]] && "$program" -version',
    version_pattern=r'(?<=version ")[\d.]+',
    other_copies="ls /usr/lib/jvm/*/bin/java",
    supported=">=8",
    usual=(17,),
    variables=_java_home,
    version_files=(".java-version",),
    in_numbers=_java_in_numbers,
)
# Gradle runs on `java`, and may compile and test with a version that it could not run on.
GRADLE_JDK = replace(
    JAVA,
    name="gradle_jdk",
    on_path=False,
    variables=lambda java: {"FIXBOX_JDK": _java_home(java)["JAVA_HOME"]},
    version_files=(),
)
MAVEN = Tool(
    name="maven",
    title="Maven",
    package="maven",
    programs=("mvn",),
    runs_on=("java",),
    line=2,
    usual=(3, 9),
    without=("openjdk",),
)
GRADLE = Tool(
    name="gradle",
    title="Gradle",
    package="gradle",
    programs=("gradle",),
    version_pattern=r"(?<=Gradle )[\d.]+",
    runs_on=("java",),
    supported=">=6",
    usual=(8,),
    without=("openjdk",),
)


def stated_for_maven(folder: Folder) -> list[Wish]:
    file = path_of(folder, "pom.xml")
    return [
        *_sdkman(folder),
        _wrapper(folder, "maven", ".mvn/wrapper/maven-wrapper.properties"),
        Wish("maven", pom.version_range(folder, "build//requireMavenVersion/version"), file, "limit"),
        Wish("maven", pom.version_range(folder, "prerequisites/maven"), file, "limit"),
        Wish("java", pom.version_range(folder, "build//requireJavaVersion/version"), file, "limit"),
        Wish("java", pom.version_range(folder, "build//toolchains/jdk/version", bare=""), file, "limit"),
        *_for_release(pom.java_releases(folder), file),
    ]


def stated_for_gradle(folder: Folder) -> list[Wish]:
    scripts = folder.sample(folder.matching(r".*\.gradle(\.kts)?|(buildSrc|build-logic)/.*\.(kt|groovy)"))
    source = path_of(folder, folder.has("build.gradle.kts") or "build.gradle")
    wrapper = _wrapper(folder, "gradle", "gradle/wrapper/gradle-wrapper.properties")
    daemon = "gradle/gradle-daemon-jvm.properties"
    own = "".join(re.findall(r"(?m)^toolchainVersion\s*=\s*(\d+)", folder.text(daemon))[:1])
    runs_on = _javas_for(version_in(wrapper.versions))
    exact = _gradle_toolchain(folder, scripts)
    fits = Range.parse(own or runs_on or "*")
    apart = bool(exact and fits and version_in(exact) not in fits)
    releases = [text.replace("_", ".") for text in re.findall(_GRADLE_RELEASE, scripts)]
    return [
        *_sdkman(folder),
        wrapper,
        Wish("java", own, path_of(folder, daemon), "limit"),
        Wish("gradle_jdk" if apart else "java", exact, source, "limit"),
        *([] if exact else _for_release(releases, source)),
        Wish("java", runs_on, wrapper.source, "limit" if apart else "preference"),
    ]


def _gradle_toolchain(folder: Folder, scripts: str) -> str:
    """The newest that a project compiles with. One that a single task asks for is not the project's."""
    for block in list(blocks(scripts, _FOR_ONE_TASK, "{", "}")):
        scripts = scripts.replace(block, "")
    catalog = table(folder.toml("gradle/libs.versions.toml"), "versions")
    assigned = re.findall(
        r"""(?<![\w.])([\w.]+)(?:: \w+)?\s*=\s*["']?(\d\d?)\b(?!\.)""",
        f"{scripts}\n{folder.text('gradle.properties')}",
    )
    values = {f"libs.versions.{re.sub('[-_]', '.', name)}": str(value) for name, value in catalog.items()}
    values |= dict(assigned)
    found = []
    for argument in re.findall(_GRADLE_TOOLCHAIN, scripts):
        words = re.findall(r"[\w.]+", re.sub(r"\.(get|to[A-Z]\w+)\(", " ", argument.partition(")")[0]))
        spelled = (values.get(word) or values.get(word.rpartition(".")[2], word) for word in words)
        found += [number for number in spelled if re.fullmatch(r"[0-9]{1,2}", number)][:1]
    return max(found, key=int, default="")


def _for_release(releases: Iterable[str], source: str) -> list[Wish]:
    """A newer compiler takes an older release, but a build's plugins seldom know one much newer."""
    release = max((version_in(_java_in_numbers(text))[:1] for text in releases), default=())
    if not release:
        return []
    newest = {5: 8, 6: 11, 7: 17}.get(release[0]) or max(release[0], 21)
    newest = next((line for line in _LONG_TERM if line >= newest), newest)
    return [Wish("java", f">={release[0]}", source, "limit"), Wish("java", f"<={newest}", source)]


def _javas_for(gradle: Version) -> str:
    if not gradle:
        return ""
    too_new = [java for java, first in _FIRST_GRADLE_FOR.items() if gradle < first]
    return f">={17 if gradle >= (9,) else 8}" + (f" <{min(too_new)}" if too_new else "")


def _wrapper(folder: Folder, tool: str, name: str) -> Wish:
    """The wrapper's download is out of reach, so its version comes as a layer."""
    version = re.search(rf"(?m)^distributionUrl.*[/-]{tool}-(\d+\.\d+(?:\.\d+)?)-", folder.text(name))
    return Wish(tool, version[1] if version else "", path_of(folder, name))


def _sdkman(folder: Folder) -> list[Wish]:
    return [
        Wish(tool, version, path_of(one, ".sdkmanrc"))
        for one in (folder, *folder.parents())
        for tool, version in re.findall(r"(?m)^(java|maven|gradle)\s*=\s*(\S+)", one.text(".sdkmanrc"))
    ]
