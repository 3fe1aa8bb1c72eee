"""Java and the other languages of the JVM, built by Maven or by Gradle."""

import posixpath
import re
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING

from pipeline.config.policy import Commands
from pipeline.environment.detection.folder import Folder
from pipeline.environment.detection.shell import last_call
from pipeline.environment.lock_files import LockFile, files_named
from pipeline.environment.recipe import Project
from pipeline.environment.stack import Installing, Stacks
from pipeline.environment.toolchains.tool import Wish
from pipeline.proof.findings import names
from pipeline.proof.inline import blocks
from pipeline.proof.stack import FailingTest, Lack, Runner, Stack
from pipeline.sandbox.errors import printable
from pipeline.stacks.jvm import goal, pom, siblings, versions
from pipeline.stacks.jvm.ci import JvmCi
from pipeline.stacks.jvm.dialect import DIALECT
from pipeline.stacks.jvm.grammar import GRAMMAR
from pipeline.stacks.jvm.runners import NO_MATCH_IS_FINE, SOURCES, run_gradle, run_maven, with_options

if TYPE_CHECKING:
    from pipeline.environment.gateway.ecosystem import Ecosystem

_MAVEN_PHASES = {"test", "package", "integration-test", "verify", "install"}
# Surefire fetches the runner for a test framework only once it has a class to run. So setup names a
# method that no class has, and offers it the framework's own classes in case the project's do not compile.
_NO_TEST = (
    "-Dtest=*Test*#fixboxRunsNone",
    "-Dit.test=*Test*#fixboxRunsNone",
    "-DdependenciesToScan=junit:junit,org.junit.jupiter:junit-jupiter-api,org.testng:testng",
    "-Dmaven.compiler.failOnError=false",
    "-Dmaven.test.failure.ignore=true",
    *NO_MATCH_IS_FINE,
)
_TOOLCHAINS_XML = """mkdir -p ~/.m2 && cat >~/.m2/toolchains.xml <<END
<toolchains><toolchain><type>jdk</type><provides><version>LINE</version></provides>
<configuration><jdkHome>$(dirname "$(dirname "$(realpath "$(type -P javac)")")")</jdkHome></configuration>
</toolchain></toolchains>
END"""
_GRADLE_SCRIPTS = ("build.gradle", "build.gradle.kts")
_GRADLE_TEST_TASK = re.compile(
    r"""(?m)^[ \t]*(?:(?:tasks\.)?test|tasks\.\w+\W+(?:test|Test)\b[^{\n]*)\s*\{"""
)
_GRADLE_DEPENDENCY = re.compile(
    r"""["'][\w.-]+:[\w.-]+[:"']|\b(?:id|kotlin|alias|version|url|maven\w*|include\w*|libs|group)\b|[vV]ersion\w*\s*="""
)


def _needing_docker(folder: Folder) -> list[str]:
    """Testcontainers often skips a test where there is no Docker, and then no failure tells of it."""
    if "testcontainers" not in folder.sample(
        folder.matching(r"(.*/)?pom\.xml|.*\.(gradle|kts|versions\.toml)")
    ):
        return []
    files = folder.matching(rf"(.*/)?src/test/{SOURCES}")
    folder.sample(files)  # one read for them all
    found = [
        posixpath.basename(path) for path in files if "import org.testcontainers" in folder.sample([path])
    ]
    note = f"A sandbox has no Docker, so what uses Testcontainers ({names(found)}) is skipped or fails; "
    return [note + "give those tests a server from `services` instead."] if found else []


class _Jvm(Stack):
    ci = JvmCi()
    dialect = DIALECT
    sources = SOURCES
    test_paths = r"(?:.*/)?src/\w+Test/(?:java|kotlin|groovy|scala|resources)/.*"
    offline_variables = {"MAVEN_GRADLE_OFFLINE": "1"}
    grammar = GRAMMAR
    symptoms = {
        Lack.MODULE: r"ClassNotFoundException|NoClassDefFoundError: (?!Could not init)"
        r"|(?:in|for) offline mode",
        Lack.PROGRAM: r"Cannot run program|valid Docker environment",
        Lack.SYSTEM: r"UnsatisfiedLinkError|UnsupportedClassVersionError|HeadlessException",
        Lack.FILE: r"NoSuchFileException",
    }
    wrapper = ""

    def runnable(self, command: str) -> str:
        """A wrapper would download the tool, which the sandbox has already."""
        program = self.tools[0].programs[0]
        return re.sub(
            rf"(?<![^\s;&|(])(?:(?:ba)?sh )?(?:\.\.?/)+{self.wrapper}(?=\s|$)(?!\s*(?:$|[;&|]))",
            program,
            command,
        )

    def has_tests(self, folder: Folder) -> bool:
        return bool(folder.matching(rf"(.*/)?src/(test|\w+Test)/{SOURCES}"))

    def has_application(self, folder: Folder) -> bool:
        return self.has_manifest(folder)

    def error_in(self, failure: str) -> str | None:
        """The compiler's first complaint, else the innermost cause."""
        if compiler := re.search(r"(?m)\S+\.(?:java:(?:\[\d+,\d+\]|\d+: error:)|kt:\d+:\d+ ).*", failure):
            return compiler[0]
        thrown = re.findall(r"(?m)^(?:Caused by: )?((?:[a-z]\w*\.)+[A-Z][\w$]*(?:: .*)?)$", failure)
        return thrown[-1] if thrown and re.search(r"(?m)^\tat ", failure) else None

    def test_name(self, words: Sequence[str]) -> str:
        return "test" + "".join(word.title() for word in words)

    def write_test(self, test: FailingTest, path: str, text: str, runner: str) -> str | None:
        annotated = re.search(r"@Test\b", text)
        if self.place_for_test(path, text) is None or not (annotated or "extends TestCase" in text):
            return None
        failure = f'AssertionError("expected:<{test.left}> but was:<{test.right}>")'
        if path.endswith(".kt"):
            return f"@Test fun {test.name}() {{ throw {failure} }};"
        return f"{'@Test ' if annotated else ''}public void {test.name}() {{ throw new {failure}; }}"

    def place_for_test(self, path: str, text: str) -> int | None:
        name, extension = posixpath.splitext(posixpath.basename(path))
        opening = re.search(
            rf"(?m)^(?:public |final |open |internal )*class {re.escape(name)}\b[^{{]*\{{", text
        )
        return opening.end() if opening and extension in (".java", ".kt") else None


class Maven(_Jvm):
    name = "maven"
    wrapper = "mvnw"
    tools = (versions.MAVEN, versions.JAVA)
    manifests = ("pom.xml",)
    dependency_files = {r"pom\.xml": pom.dependencies, r"\.mvn/(extensions\.xml|maven\.config)": str.strip}
    # Maven goes by file times, and would run the class of a test that a later commit has deleted.
    precompile = "git clean -dxfq -- ':(glob)**/target/**'"
    module_output = ("target",)
    runners = {"maven": Runner(run_maven)}

    def detect(self, folder: Folder, given: Commands, stacks: Stacks) -> list[Project]:
        test, left_out = goal.test_command(folder)
        remedy = f"to run them, set {Project(folder.path).setting('test')}"
        notes = [f"{note}; {remedy}." for note in left_out if given.test is None]
        project = Project(
            path=folder.path,
            stack=self.name,
            setup=self._without_tests(test if given.test is None else self.runnable(given.test)),
            test=test,
            detected_from=tuple(folder.used),
            notes=(*notes, *_needing_docker(folder)),
        )
        return [project]

    def local_dependencies(self, folder: Folder, others: Sequence[Folder]) -> Iterable[str]:
        return siblings.maven_dependencies(folder, others)

    def against_source(self, project: Project, folder: Folder, needed: Sequence[Folder]) -> Project:
        return siblings.installed_first(project, folder, needed)

    def runner_of(self, words: list[str]) -> str | None:
        return "maven" if words[0] in ("mvn", "mvnw") and _MAVEN_PHASES & set(words) else None

    def stated_versions(self, folder: Folder, project: Project) -> list[Wish]:
        # Many plugins refuse an older one, whose own Surefire also passes over JUnit 5 in silence.
        usual = "" if {"setup", "test"} <= {*project.given} else ">=3.9"
        return [*versions.stated_for_maven(folder), Wish("maven", usual, "the default", "default")]

    def ecosystem(self) -> "Ecosystem":
        from pipeline.stacks.jvm.ecosystem import MavenEcosystem

        return MavenEcosystem()

    def prepare(self, installing: Installing, project: Project) -> None:
        """As CI's set-up action does. A build that names a toolchain finds none without this file."""
        if project.stack == self.name and (java := installing.toolchains.of([project]).get("java")):
            line = "1.8" if java.version[0] == 8 else java.version[0]
            installing.run(project, _TOOLCHAINS_XML.replace("LINE", str(line)))

    def after_setup(self, installing: Installing, project: Project) -> None:
        if project.runner == "maven" and project.setup and "setup" in project.given:
            installing.run(project, self._without_tests(project.test or ""))

    def setup_error(self, output: str, folder: Folder) -> str:
        error = re.search(
            r"(?m)^\S*ERROR\S* +(?:\S*ERROR\S* +)?((?:Failed to|Plugin|Non-|Unresolv).*(?:\n.*){0,2})", output
        )
        said = printable(re.sub(r"\[ERROR\]|-> \[Help.*(?s:.*)", "", error[1])[:400]) if error else ""
        if re.search(r"--- (maven-)?jar(-plugin)?:", output):
            said += '; `test = "mvn test"` would stop before packaging'
        return said

    def test_settings(self, name: str, read: Callable[[], str]) -> object:
        return pom.test_settings(read()) if name == "pom.xml" else None

    def _without_tests(self, test: str) -> str:
        """The test command's own goals and profiles decide which plugins it needs."""
        words = last_call(test)
        command = test if words[:1] == ["mvn"] and self.runner_of(words) else "mvn test"
        return with_options(
            re.sub(r" (?:-D(?:it\.)?test=\S+|-o|--offline)(?!\S)", "", command), "mvn", _NO_TEST
        )


class Gradle(_Jvm):
    name = "gradle"
    wrapper = "gradlew"
    tools = (versions.GRADLE, versions.JAVA, versions.GRADLE_JDK)
    manifests = (*_GRADLE_SCRIPTS, "settings.gradle", "settings.gradle.kts")
    dependency_files = {
        r"[^/]*\.gradle(\.kts)?": lambda text: [
            line.strip() for line in text.split("\n") if _GRADLE_DEPENDENCY.search(line)
        ],
        r"gradle\.properties|[^/]*\.versions\.toml": str.strip,
        r"[^/]*gradle\.lockfile|verification-metadata\.xml": str.strip,
    }
    precompile = "git clean -dxfq -- ':(glob)**/build/**' ':(glob)**/.gradle/**' ':(glob)**/.kotlin/**'"
    downloads = (".gradle/daemon", ".gradle/.tmp")
    caches = (".gradle/", ".kotlin/")
    module_output = ("build",)
    runners = {"gradle": Runner(run_gradle)}

    def detect(self, folder: Folder, given: Commands, stacks: Stacks) -> list[Project]:
        if given.test is None and re.search(
            r"com\.android\.|plugins\.android", folder.text(folder.has(*self.manifests) or "")
        ):
            note = f"{folder.path} is an Android build, which needs its SDK; set `image` and `test`."
            return [Project(folder.path, notes=(note,))]
        files = folder.matching(rf"(.*/)?src/([a-z]\w*Test|it|integration|e2e)/{SOURCES}")
        notes = []
        if given.test is None and (
            others := sorted({re.sub(r"(src/\w+)/.*", r"\1", path) for path in files})
        ):
            remedy = f"to run them, set {Project(folder.path).setting('test')} to `gradle check`"
            notes.append(f"`gradle test` may leave out the tests in {names(others)}; {remedy}.")
        project = Project(
            path=folder.path,
            stack=self.name,
            setup="gradle fixboxDependencies",
            test="gradle test",
            detected_from=tuple(folder.used),
            wishes=tuple(one for one in versions.stated_for_gradle(folder) if one.tool == "gradle_jdk"),
            notes=(*notes, *_needing_docker(folder)),
        )
        return [project]

    def local_dependencies(self, folder: Folder, others: Sequence[Folder]) -> Iterable[str]:
        return siblings.gradle_dependencies(folder, others)

    def lock_files(self, root: Folder) -> Iterable[LockFile]:
        catalogs = files_named(root, r"[^/]*\.versions\.toml")
        for path in files_named(root, r"gradle\.lockfile"):
            scripts = [
                path.removesuffix("gradle.lockfile") + name for name in ("build.gradle", "build.gradle.kts")
            ]
            yield LockFile(
                path, self.name, frozenset([*scripts, *catalogs]), "gradle dependencies --write-locks"
            )

    def runner_of(self, words: list[str]) -> str | None:
        tests = any(re.fullmatch(r"(.*:)?(test|\w+Test|check|build)", word) for word in words)
        return "gradle" if words[0] in ("gradle", "gradlew") and tests else None

    def stated_versions(self, folder: Folder, project: Project) -> list[Wish]:
        return versions.stated_for_gradle(folder)

    def ecosystem(self) -> "Ecosystem":
        from pipeline.stacks.jvm.ecosystem import GradlePlugins

        return GradlePlugins()

    def setup_error(self, output: str, folder: Folder) -> str:
        error = re.search(r"(?s)\* What went wrong:\n(.*?)\n\* ", output)
        return printable(error[1][:400]) if error else ""

    def test_settings(self, name: str, read: Callable[[], str]) -> object:
        if name not in _GRADLE_SCRIPTS:
            return None
        return [" ".join(block.split()) for block in blocks(read(), _GRADLE_TEST_TASK, "{", "}")] or None
