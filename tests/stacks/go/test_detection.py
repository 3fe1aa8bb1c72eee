"""What `go test ./...` would pass over."""

import pytest


def test_a_module_inside_another_is_a_project_or_is_named(recipe):
    folders = ("", "otel/", "examples/web/", "_old/", "parser/testdata/one/")
    files = {f"{folder}{name}": "" for folder in folders for name in ("go.mod", "a_test.go")}
    root, otel = recipe(files | {"untested/go.mod": ""}).projects
    assert (otel.path, otel.test, otel.uses) == ("otel", "go test ./...", (".",))
    assert root.notes == (
        "The Go modules in examples/web are not tested; list them and `.` under `projects`.",
    )
    assert len(recipe(files, test="go test .").projects) == 1


@pytest.mark.parametrize(
    ("constraint", "tag"),
    [
        ("integration", "integration"),
        ("linux && go1.21 && slow_db", "slow_db"),
        ("tcell || windows", "tcell"),
        ("tcell || !windows", None),
        ("!windows && !tinygo", None),
        ("!(tinygo || appengine)", None),
        ("ignore", None),
    ],
)
def test_tests_behind_a_tag_are_named(recipe, constraint, tag):
    (project,) = recipe({"go.mod": "", "a_test.go": f"//go:build {constraint}\r\n\r\npackage a\r\n"}).projects
    said = [note.partition(";")[0] for note in project.notes]
    assert said == ([f"The tests in a_test.go run only with `go test -tags={tag}`"] if tag else [])
