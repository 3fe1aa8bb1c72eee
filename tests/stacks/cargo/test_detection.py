"""What `cargo test` would pass over."""


def test_crates_outside_the_workspace_and_targets_that_need_a_feature_are_named(recipe):
    root = """dependencies.derive.path = "./derive"
        workspace = {members = ["crates/*"], exclude = ["crates/old"]}
        features = {default = ["std"], std = ["alloc"]}
        test = [{name = "heap", required-features = ["alloc"]},
                {name = "json", required-features = ["serde"]}]"""
    crates = ("derive", "crates/core", "crates/old", "tests/sample")
    files = {f"{crate}/Cargo.toml": "" for crate in (*crates, "untested")}
    files |= {f"{crate}/src/lib.rs": "#[test]" for crate in crates}
    (project,) = recipe(files | {"Cargo.toml": root}).projects
    assert [note.partition(";")[0] for note in project.notes] == [
        "The crates in crates/old are not tested",
        "The test targets json run only with the features serde",
    ]
