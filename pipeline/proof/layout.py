"""Tells tests and their configuration from source, by path."""

import re

from pipeline.environment.stack import Stacks
from pipeline.proof.stack import with_tests

_TEST_FOLDER = re.compile(
    r"(?:^|/)(?:tests?|(?:unit|integration|e2e)[-_]?tests?|fixtures|goldens?"
    r"|test[-_]?(?:data|fixtures|helpers?|support|utils?)"
    r"|__(?:tests?|\w*snapshots|mocks|fixtures)__)/|^testing/",
    re.IGNORECASE,
)
# Names that many languages share, and those of languages that have no stack.
_TEST_NAME = re.compile(
    r"test_.*\.\w+|.*_test\.\w+|.*Tests?\.(?:java|kt|cs|php|swift)|.*\.(?:bats|t)"
    r"|.*_spec\.(?:rb|cr|lua|exs|sh|coffee)|test[-_]?(?:helpers?|utils?)\.\w+"
    r"|.*\.(?:snap|snapshot|golden|ambr|approved\.\w+)"
)
# `spec` also names source, as in `api/spec/openapi.yaml`. Were that taken for a test, a fix in it
# could never be proven.
INNER_SPEC = r"(?!(?:.*/)?(?:lib|app)/).*/spec/"
_SPEC = re.compile(rf"{INNER_SPEC}(?:.*\.rb|(?:support|helpers)/.*)")
_TEST_CONFIGURATION = r"phpunit\.xml.*"


def is_test_path(path: str, stacks: Stacks) -> bool:
    """A test, its data or helpers, or a file that only configures tests."""
    name, known = path.rpartition("/")[2], with_tests(stacks)
    if _TEST_FOLDER.search(path) or _TEST_NAME.fullmatch(name) or _SPEC.fullmatch(path):
        return True
    if any(re.fullmatch(stack.test_names, name) or re.fullmatch(stack.test_paths, path) for stack in known):
        return True
    in_spec = path.startswith(("spec/", "specs/"))
    if in_spec and all(stack.keeps_tests_in_spec for stack in known if stack.is_source(path)):
        return True
    return is_test_configuration(path, stacks)


def is_test_configuration(path: str, stacks: Stacks) -> bool:
    patterns = [_TEST_CONFIGURATION, *(stack.test_configuration for stack in with_tests(stacks))]
    return any(re.fullmatch(pattern, path.rpartition("/")[2]) for pattern in patterns)


def within(path: str, folder: str) -> bool:
    return folder == "." or f"{path}/".startswith(f"{folder}/")
