"""The files that decide what runs in CI, who reviews, and what an agent is told."""

import os
import posixpath
from collections.abc import Mapping, Sequence

from pathspec import GitIgnoreSpec

from pipeline.git.mirror import LINK, SUBMODULE, Mirror, TreeEntry

_BUILT_IN = {
    "configures CI": "/.github/workflows /.github/actions action.yml action.yaml /.github/dependabot.y*ml "
    ".gitlab-ci.yml /.gitlab/ci .circleci .buildkite .travis.yml jenkinsfile* azure-pipelines*.y*ml "
    "bitbucket-pipelines.yml .drone.yml .woodpecker* appveyor.yml .appveyor.yml cloudbuild.y*ml "
    "buildspec.y*ml .cirrus.yml .teamcity .semaphore /.ci .pre-commit-config.yaml .husky",
    "decides who reviews": "codeowners /.github/settings.yml",
    "configures Fixbox": ".fixbox.toml",
    "instructs coding agents": "agents.md agents.override.md claude.md claude.local.md gemini.md .claude "
    ".codex .gemini .cursor .cursorrules .windsurf .windsurfrules .clinerules .aider.conf.yml .mcp.json "
    "/.github/copilot-instructions.md /.github/instructions /.github/agents /.github/prompts",
    "configures submodules": ".gitmodules",
}
_MOST_HOPS = 40


def protected_changes(
    mirror: Mirror,
    old: Mapping[str, TreeEntry],
    new: Mapping[str, TreeEntry],
    paths: Sequence[str],
    own: Sequence[str],
) -> list[tuple[str, str]]:
    """Each of the changed `paths` that is protected, with a sentence that says why."""
    built_in = {why: GitIgnoreSpec.from_lines(patterns.split()) for why, patterns in _BUILT_IN.items()}
    listed = GitIgnoreSpec.from_lines(own)

    def why_protected(path: str) -> str | None:
        if listed.match_file(path):
            return "is in the repository's `protected_paths`"
        # A link in a folder's place, such as `.github`, stands for everything under it.
        names = [path.lower()] + ([".github/workflows"] if path.lower() == ".github" else [])
        return next((why for why, spec in built_in.items() if any(map(spec.match_file, names))), None)

    old_links, links = _links(mirror, old), _links(mirror, new)
    behind_links = {
        target: link for link in links if why_protected(link) and (target := _resolve(link, links))
    }
    found = []
    for path in paths:
        through = next(
            (link for target, link in behind_links.items() if f"{path}/".startswith(f"{target}/")), None
        )
        if why := why_protected(path):
            found.append((path, f"{path} {why}."))
        elif any(path in side and side[path].mode == SUBMODULE for side in (old, new)):
            found.append((path, f"{path} is a submodule pointer."))
        elif through:
            found.append((path, f"{path} is what the protected link {through} points to."))
    for link in links:
        already = old_links.get(link) == links[link] and _resolve(link, old_links) is None
        if _resolve(link, links) is None and not already:
            found.append((link, f"{link} is a link that leaves the tree."))
    return found


def _links(mirror: Mirror, entries: Mapping[str, TreeEntry]) -> dict[str, str]:
    shas = {path: entry.sha for path, entry in entries.items() if entry.mode == LINK}
    return dict(zip(shas, map(os.fsdecode, mirror.blobs(list(shas.values()))), strict=True))


def _resolve(path: str, links: Mapping[str, str]) -> str | None:
    """Where a path leads, link by link. None if out of the tree, into .git, or in a circle."""
    done: list[str] = []
    todo = path.split("/")
    hops = 0
    while todo:
        part = todo.pop(0)
        if part == "..":
            if not done:
                return None
            done.pop()
        elif part.lower() == ".git":
            return None
        elif (target := links.get(posixpath.join(*done, part))) is not None:
            hops += 1
            if target.startswith("/") or hops > _MOST_HOPS:
                return None
            todo[:0] = target.split("/")
        elif part not in ("", "."):
            done.append(part)
    return "/".join(done)
