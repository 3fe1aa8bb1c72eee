from tests.repos import tree_with


def assert_red_then_green(site, environment, fix):
    (project,) = environment.recipe.projects
    command = " && ".join(filter(None, [project.build, project.test]))
    with environment.open() as workspace:
        assert workspace.run(command, timeout=300).status
        assert workspace.patch() == b""
        workspace.show(tree_with(site.mirror, environment.base, fix))
        result = workspace.run(command, timeout=300)
        assert result.status == 0, result.output
