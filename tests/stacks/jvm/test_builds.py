"""Real builds of two modules, with their dependencies from the host's Maven repository."""

import io
import zipfile

import pytest

from pipeline.proof.suite import run_suite
from tests.fakes.registries import Registries
from tests.proof.bench import Bench, outcomes

SUM = "core/src/main/java/acme/Sum.java"
SUM_TEST = "core/src/test/java/acme/SumTest.java"
CART_TEST = "app/src/test/java/acme/CartTest.java"
SOURCES = {
    SUM: """package acme;
        public class Sum {
            public static int ends(java.util.List<Integer> all) { return all.getFirst() + all.get(1); }
        }""",
    SUM_TEST: """package acme;
import org.junit.Test;
public class SumTest {
    @Test public void two() { org.junit.Assert.assertEquals(3, Sum.ends(java.util.List.of(1, 2))); }
    @Test public void known() { org.junit.Assert.fail(); }
}""",
    CART_TEST: """package acme;
import org.junit.jupiter.api.*;
@TestMethodOrder(MethodOrderer.MethodName.class)
class CartTest {
    @Test void uses() { Sum.ends(java.util.List.of(1, 2)); }
    @Test @DisplayName("same") void first() { Assertions.fail(); }
    @Test @DisplayName("same") void second() {}
    @Nested class Inner { @Test @Disabled void later() {} }
}""",
}
SAMPLE = "<testsuite><testcase name='no test of this build'/></testsuite>"
THREE = (
    "@Test public void three() { org.junit.Assert.assertEquals(5, Sum.ends(java.util.List.of(2, 9, 3))); }"
)


def pom(name, inside, *needs):
    parent = "<parent><groupId>acme</groupId><artifactId>shop</artifactId><version>1</version></parent>"
    listed = "".join(
        "<dependency><groupId>{}</groupId><artifactId>{}</artifactId><version>{}</version></dependency>".format(
            *need.split(":")
        )
        for need in needs
    )
    return (
        f"<project><modelVersion>4.0.0</modelVersion>{inside or parent}<artifactId>{name}</artifactId>"
        f"<dependencies>{listed}</dependencies></project>"
    )


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """Shared, so that Java is fetched once."""
    return tmp_path_factory.mktemp("home")


@pytest.mark.full
def test_maven(tmp_path, home):
    root = """<groupId>acme</groupId><version>1</version><packaging>pom</packaging>
        <modules><module>core</module><module>app</module></modules>
        <properties><maven.compiler.release>21</maven.compiler.release></properties>"""
    build = {
        "pom.xml": pom("shop", root),
        "core/src/test/resources/surefire-reports/TEST-a.xml": SAMPLE,
        "core/pom.xml": pom("core", "", "junit:junit:4.13.2"),
        "app/pom.xml": pom("app", "", "acme:core:1", "org.junit.jupiter:junit-jupiter:5.10.2"),
        ".mvn/wrapper/maven-wrapper.properties": "distributionUrl=https://example.test/apache-maven-3.9.9-bin.zip",
    }
    shop = Bench(tmp_path, SOURCES | build, home=home)
    versions = shop.environment.toolchains.versions(shop.environment.recipe.projects)
    assert (versions["maven"], versions["java"][:3]) == ("3.9.9", "21.")
    proof = shop.prove(shop.edit(SUM, "get(1)", "getLast()"), shop.edit(SUM_TEST, "\n}", f"\n{THREE}\n}}"))
    assert (proof.verdict, proof.fixed, proof.notes) == ("proven", ("core: acme.SumTest.three",), ())
    assert set(proof.already_failing) == {"core: acme.SumTest.known", "app: acme.CartTest.first"}
    assert "expected:<5> but was:<11>" in proof.failures["core: acme.SumTest.three"]

    broken = shop.suite(shop.edit(CART_TEST, "Sum.ends", "Sum.absent"))
    assert outcomes(broken) == {
        "core: acme.SumTest.two": "passed",
        "core: acme.SumTest.known": "failed",
        "(building and loading the tests)": "failed",
    }


@pytest.mark.slow
def test_gradle(tmp_path, home):
    jar = io.BytesIO()
    marker = pom("acme.nothing.gradle.plugin", "<groupId>acme.nothing</groupId><version>1</version>")
    shared = "repositories { mavenCentral() }\n"
    shared += "java { toolchain { languageVersion = JavaLanguageVersion.of(21) } }\n"
    build = {
        "settings.gradle": "include 'core', 'app'",
        "core/build.gradle": f"""plugins {{ id 'java' }}
            {shared}dependencies {{ testImplementation 'junit:junit:4.13.2' }}""",
        "app/build.gradle": f"""plugins {{ id 'java'; id 'acme.nothing' version '1' }}
            {shared}test {{ useJUnitPlatform() }}
            dependencies {{
                implementation project(':core')
                testImplementation 'org.junit.jupiter:junit-jupiter:5.10.2'
            }}""",
    }
    with zipfile.ZipFile(jar, "w") as plugin:
        plugin.writestr(
            "META-INF/gradle-plugins/acme.nothing.properties",
            "implementation-class=org.gradle.api.plugins.BasePlugin",
        )
    with Registries() as portal:
        path = "plugins/acme/nothing/acme.nothing.gradle.plugin/1/acme.nothing.gradle.plugin-1"
        portal.add_maven(f"{path}.pom", marker.encode())
        portal.add_maven(f"{path}.jar", jar.getvalue())
        shop = Bench(
            tmp_path, SOURCES | build, home=home, settings={"gateway": portal.settings("gradle_plugins")}
        )
    assert outcomes(shop.suite()) == {
        "core: acme.SumTest.two": "passed",
        "core: acme.SumTest.known": "failed",
        "app: acme.CartTest.uses()": "passed",
        "app: acme.CartTest.same": "failed",
        "app: acme.CartTest.same #2": "passed",
        "app: acme.CartTest$Inner.later()": "skipped",
    }
    with shop.environment.open() as workspace:
        selected = run_suite(workspace, files=[CART_TEST])
        assert {case.file for case in selected.cases.values()} == {CART_TEST}
        assert len(selected.cases) == 4 and "known FAILED" not in selected.output
        assert workspace.patch() == b""


@pytest.mark.slow
def test_maven_with_a_sibling_s_jar_an_integration_test_and_a_toolchain(tmp_path, home):
    def plugin(name, version, goals, settings=""):
        runs = "".join(f"<goal>{goal}</goal>" for goal in goals.split())
        return f"""<build><plugins><plugin><artifactId>maven-{name}-plugin</artifactId>
            <version>{version}</version><executions><execution><goals>{runs}</goals></execution></executions>
            <configuration>{settings}</configuration></plugin></plugins></build>"""

    root = """<groupId>acme</groupId><version>1</version><packaging>pom</packaging>
        <modules><module>core</module><module>app</module></modules>
        <properties><maven.compiler.release>21</maven.compiler.release></properties>"""
    root += plugin(
        "toolchains", "3.1.0", "toolchain", "<toolchains><jdk><version>21</version></jdk></toolchains>"
    )
    test = """package acme;
        public class %s { @org.junit.Test public void jar() {
            String place = Sum.class.getResource("Sum.class").toString();
            org.junit.Assert.assertTrue(place, place.startsWith("jar:"));
        } }"""
    failsafe = plugin("failsafe", "3.2.5", "integration-test verify")
    files = {
        SUM: SOURCES[SUM],
        "pom.xml": pom("shop", root),
        "core/pom.xml": pom("core", ""),
        "app/pom.xml": pom("app", "", "acme:core:1", "junit:junit:4.13.2").replace(
            "</proj", f"{failsafe}</proj"
        ),
        **{f"app/src/test/java/acme/{name}.java": test % name for name in ("JarTest", "JarIT")},
    }
    found = outcomes(Bench(tmp_path, files, home=home).suite())
    assert found == {"app: acme.JarTest.jar": "passed", "app: acme.JarIT.jar": "passed"}


@pytest.mark.slow
def test_gradle_tests_on_a_java_that_it_cannot_run_on(tmp_path, home):
    files = {
        "gradle/wrapper/gradle-wrapper.properties": "distributionUrl=https://example.test/gradle-9.3.1-bin.zip",
        "build.gradle": """plugins { id 'java' }
            repositories { mavenCentral() }
            java { toolchain { languageVersion = JavaLanguageVersion.of(11) } }
            dependencies { testImplementation 'junit:junit:4.13.2' }""",
        "src/test/java/OldTest.java": """public class OldTest { @org.junit.Test public void eleven() {
            org.junit.Assert.assertEquals(11, Runtime.version().feature()); } }""",
    }
    assert outcomes(Bench(tmp_path, files, home=home).suite()) == {"OldTest.eleven": "passed"}


@pytest.mark.slow
def test_a_separate_maven_build_is_tested_against_its_patched_sibling(tmp_path, home):
    own = "<groupId>acme</groupId><version>1</version>"
    own += "<properties><maven.compiler.release>21</maven.compiler.release></properties>"
    files = {
        SUM: SOURCES[SUM],
        SUM_TEST: SOURCES[SUM_TEST].replace("assertEquals(3, ", "assertNotNull("),
        "app/src/test/java/acme/SumTest.java": SOURCES[SUM_TEST],
        "core/pom.xml": pom("core", own, "junit:junit:4.13.2"),
        "app/pom.xml": pom("app", own, "acme:core:1", "junit:junit:4.13.2"),
    }
    shop = Bench(tmp_path, files, home=home)
    proof = shop.prove(shop.edit(SUM, " + ", " - "))
    assert (proof.verdict, proof.broken) == ("failing", ("app: acme.SumTest.two",))
