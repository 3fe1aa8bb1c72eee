"""What is read from Maven's and Gradle's files."""

import pytest

from pipeline.environment.leftovers import output_patterns
from pipeline.environment.manifests import dependency_changes
from pipeline.proof.diagnosis import diagnose
from pipeline.proof.planted import plant_in
from pipeline.proof.split import split_patch
from pipeline.runs.evidence import CaseResult, SuiteResult
from pipeline.wiring import stacks
from tests.repos import tree_with

POM = """<project><version>1</version><name>Shop</name>
<properties><junit>4.13</junit></properties>
<dependencies><dependency><artifactId>junit</artifactId><version>${junit}</version></dependency></dependencies>
<build><plugins><plugin><artifactId>maven-surefire-plugin</artifactId></plugin></plugins></build></project>"""
GRADLE = "description = 'Shop'\ndependencies {\n  implementation 'a:b:1'\n}\n"
GRADLE += "tasks.named('test') {\n  maxHeapSize = '1g'\n}\n"


def test_a_wrapper_is_replaced_by_its_tool_and_setup_follows_the_test_command(recipe):
    (project,) = recipe(
        {"pom.xml": POM}, test="chmod +x ./mvnw && ./mvnw -o -Pci verify", lint="sh ./gradlew lint"
    ).projects
    assert (project.runner, project.test) == ("maven", "chmod +x ./mvnw && mvn -o -Pci verify")
    assert project.setup.endswith("=false -Pci verify") and project.lint == ("gradle lint",)


def test_builds_are_found_below_the_root_and_android_is_named(recipe):
    files = {
        "api/pom.xml": POM,
        "api/core/pom.xml": POM,
        "app/build.gradle": "plugins { id 'com.android.application' }",
    }
    api, app, jobs = recipe(files | {"jobs/settings.gradle.kts": ""}).projects
    assert (api.test, app.test, jobs.test) == ("mvn test", None, "gradle test")
    assert "Android" in app.notes[0]


def test_each_module_s_output_stays_out_of_a_patch(recipe):
    files = {"pom.xml": POM, "core/pom.xml": POM, "kept/pom.xml": POM, "kept/target/a": ""}
    patterns = output_patterns(recipe(files), files, stacks())
    assert "/core/target" in patterns and "/kept/target" not in patterns


@pytest.mark.parametrize(
    ("name", "old", "new", "dependencies", "tests"),
    [
        ("pom.xml", "Shop", "Store", False, False),
        ("pom.xml", "4.13", "4.14", True, False),
        ("pom.xml", "<artifactId>junit", "<artifactId>other", True, False),
        (
            "pom.xml",
            "</plugin>",
            "<configuration><excludes>*</excludes></configuration></plugin>",
            False,
            True,
        ),
        ("pom.xml", "</properties>", "<skipTests>true</skipTests></properties>", False, True),
        ("build.gradle", "Shop", "Store", False, False),
        ("build.gradle", "a:b:1", "a:b:2", True, False),
        ("build.gradle", "maxHeapSize = '1g'", "exclude '**'", False, True),
    ],
)
def test_what_an_edit_of_the_build_changes(empty, name, old, new, dependencies, tests):
    text = POM if name == "pom.xml" else GRADLE
    before, after = (tree_with(*empty, {name: one}) for one in (text, text.replace(old, new)))
    assert bool(dependency_changes(empty[0], before, after, stacks())) == dependencies
    assert bool(split_patch(empty[0], before, after, [], stacks()).configuration) == tests


@pytest.mark.parametrize(
    ("path", "text", "planted"),
    [
        (
            "ATest.java",
            "class Helper {}\n// é\nclass ATest {\n  @Disabled @Test void a() {}\n}\n",
            "class ATest { @Test public void",
        ),
        ("ATest.java", "public class ATest extends TestCase\n{\n}\n", "{ public void test"),
        ("ATest.kt", "class ATest {\n  @Test fun a() {}\n}\n", "class ATest { @Test fun test"),
    ],
)
def test_the_planted_test_goes_inside_the_class_and_moves_no_line(path, text, planted):
    plant = plant_in(path, text.encode(), stacks().named("maven"), runner="maven", taken=SuiteResult())
    assert planted in plant.content.decode() and plant.content.count(b"\n") == text.count("\n")


@pytest.mark.parametrize(
    ("cause", "status"),
    [("java.net.ConnectException: Connection refused", "degraded"), ("java.lang.AssertionError", "ready")],
)
def test_a_failure_is_judged_by_its_innermost_cause(recipe, cause, status):
    trace = (
        f"no context\njava.lang.IllegalStateException: no context\n\tat a.B.c(B.java:1)\nCaused by: {cause}\n"
    )
    suite = SuiteResult(cases={"a.B.c": CaseResult(outcome="failed", failure=trace)})
    found = diagnose(suite, recipe({"pom.xml": POM}), stacks())
    assert (found.status, found.failures[0].error) == (status, cause)


def plugin(name, inside=""):
    return f"<build><plugins><plugin><artifactId>{name}</artifactId>{inside}</plugin></plugins></build>"


def needs(name, inside=""):
    return f"<dependencies><dependency><artifactId>{name}</artifactId>{inside}</dependency></dependencies>"


FAILSAFE = plugin("maven-failsafe-plugin")
SHOP_IT = {"app/src/test/java/ShopIT.java": ""}
MODULAR = {"app/src/main/java/module-info.java": ""}


@pytest.mark.parametrize(
    ("core", "app", "files", "goal", "named"),
    [
        ("", needs("core"), {}, "test", ""),
        ("", needs("core", "<type>test-jar</type>"), {}, "test", ""),
        (plugin("maven-shade-plugin"), "", {}, "test", ""),
        (plugin("maven-shade-plugin"), needs("core"), {}, "package", ""),
        ("", needs("core", "<classifier>assets</classifier>"), {}, "package", ""),
        ("", needs("core") + plugin("maven-dependency-plugin", "<goal>unpack</goal>"), {}, "package", ""),
        ("", needs("core"), MODULAR, "package", ""),
        ("", needs("core"), MODULAR | {"core/src/main/java/module-info.java": ""}, "test", ""),
        ("", FAILSAFE, {}, "test", ""),
        ("", FAILSAFE, SHOP_IT, "verify", ""),
        ("", FAILSAFE + needs("testcontainers"), SHOP_IT, "test", "(ShopIT), because they may need Docker"),
        (
            "",
            f"<profiles><profile>{FAILSAFE}</profile></profiles>",
            SHOP_IT,
            "test",
            "(ShopIT), because no POM",
        ),
        (
            "",
            needs("testcontainers"),
            {"app/src/test/java/DbTest.java": "import org.testcontainers.A;", "app/src/test/java/B.java": ""},
            "test",
            "Testcontainers (DbTest.java)",
        ),
    ],
)
def test_maven_goes_as_far_as_the_tests_need_and_names_the_rest(recipe, core, app, files, goal, named):
    modules = "<modules><module>core</module><module>./app/pom.xml</module><module>.</module></modules>"
    poms = {
        f"{name}/pom.xml".lstrip("/"): f"<project><artifactId>{name}</artifactId>{inside}</project>"
        for name, inside in {"": modules, "core": core, "app": app}.items()
    }
    (project,) = recipe(poms | files).projects
    assert project.test.split()[1] == goal and goal in project.setup.split()
    assert [named in note for note in project.notes] == [True] * bool(named)


def test_gradle_s_other_suites_are_named(recipe):
    files = {"build.gradle": "", "src/test/java/A.java": "", "api/src/integrationTest/java/B.java": ""}
    (note,) = recipe(files).projects[0].notes
    assert "the tests in api/src/integrationTest;" in note and "`gradle check`" in note
