"""Maven's and Gradle's commands in CI."""

from pipeline.environment.ci_habits import CiHabits


class JvmCi(CiHabits):
    # With no goal, Maven runs the POM's default one.
    tests = r"mvnw?( (?!-v |-v$|--version)-\S+)*"
    installs = r"chmod \+x (\./)?(mvnw|gradlew)"
    reserved = r"(MAVEN|MVNW|M2|GRADLE|ORG_GRADLE|_?JAVA|JDK)_\w*"
