"""Which of a repository's projects depend on which, as their manifests and commands say."""

import re
from dataclasses import replace

from pipeline.environment.detection.folder import Folder
from pipeline.environment.recipe import Project, Recipe
from pipeline.environment.stack import Stacks

_MOST_FOLDERS = 500
_OUTWARD = re.compile(r"(?<![\w./-])\.\./[\w./@-]+")


def with_dependencies(recipe: Recipe, root: Folder, stacks: Stacks) -> Recipe:
    if len(recipe.projects) < 2:
        return recipe
    graph = _FolderGraph(recipe, root, stacks)
    return replace(recipe, projects=tuple(map(graph.linked, recipe.projects)))


class _FolderGraph:
    """Folders, and not projects, since a chain may pass through a package that has no tests."""

    def __init__(self, recipe: Recipe, root: Folder, stacks: Stacks) -> None:
        self.recipe, self.root, self.stacks = recipe, root, stacks
        self.folders = {project.path: root / project.path for project in recipe.projects}
        self.projects = list(self.folders.values())
        self.needs: dict[str, list[str]] = {}

    def linked(self, project: Project) -> Project:
        seen, needed = {project.path}, []

        def visit(path: str) -> None:
            for other in self._needs(path):
                if other not in seen and len(seen) < _MOST_FOLDERS:
                    seen.add(other)
                    visit(other)
                    needed.append(self.folders[other])

        visit(project.path)
        owners = (self.recipe.project_of(folder.path) for folder in needed)
        paths = dict.fromkeys(owner.path for owner in owners if owner and owner.path != project.path)
        if needed and project.test:
            project = self.stacks.named(project.stack).against_source(
                project, self.folders[project.path], needed
            )
        return replace(project, depends_on=tuple(paths))

    def _needs(self, path: str) -> list[str]:
        if path not in self.needs:
            folder = self.folders[path]
            others = [other for other in self.projects if other is not folder]
            ways = [
                way
                for stack in self.stacks
                if stack.has_manifest(folder)
                for way in stack.local_dependencies(folder, others)
            ]
            for project in (project for project in self.recipe.projects if project.path == path):
                # Such as `pip install ../core`, or a search path that CI sets.
                said = [project.setup, project.build, project.test, *dict(project.variables).values()]
                ways += _OUTWARD.findall(" ".join(filter(None, said)))
            found = (folder / way for way in dict.fromkeys(ways))
            inside = [one for one in found if one.entries]
            self.needs[path] = [self.folders.setdefault(one.path, one).path for one in inside]
        return self.needs[path]
