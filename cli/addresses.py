"""The issue or pull request at a URL that the operator typed, reached with their own token."""

import re
from urllib.parse import urlsplit

from pipeline.errors import UsageError
from pipeline.github.client.errors import NotFound
from pipeline.github.forge import GitHubForge, open_github
from pipeline.runs.change import Options, PullLink, Repository
from pipeline.runs.request import Comparison
from pipeline.services import Services

ISSUE = ("an issue", "issues", "/?")
PULL = ("a pull request", "pull", "(?:/.*)?")  # each of its tabs has a path of its own


def forge_at(
    services: Services, url: str, options: Options, kind: tuple[str, str, str]
) -> tuple[GitHubForge, int]:
    noun, folder, rest = kind
    parts, home = urlsplit(url.strip()), urlsplit(services.settings.github.git_url)
    path = re.fullmatch(rf".*/([^/]+/[^/]+)/{folder}/(\d{{1,9}}){rest}", parts.path)
    if path is None:
        raise UsageError(f"That is not {noun}'s URL; give one like https://github.com/OWNER/NAME/{folder}/1.")
    if (parts.hostname or "").removeprefix("www.") != home.hostname:
        raise UsageError(
            f"Your token goes only to {home.hostname}; for {parts.hostname}, "
            "set FIXBOX_GITHUB__API_URL and FIXBOX_GITHUB__GIT_URL."
        )
    return open_github(services, Repository(forge="github", name=path[1]), options), int(path[2])


def unreadable(forge: GitHubForge, number: int) -> UsageError:
    return UsageError(f"GitHub has no {forge.repository.name}#{number} that GH_TOKEN can read; check both.")


def pull_at(services: Services, url: str, options: Options) -> tuple[Repository, str, PullLink, Comparison]:
    forge, number = forge_at(services, url, options, PULL)
    try:
        info, pull = forge.info, forge.api.pulls.get(number)
    except NotFound:
        raise unreadable(forge, number) from None
    # Once merged, its target holds it, and would leave nothing to compare.
    asked = Comparison(
        head=pull.head_sha, target=pull.base_branch, tip=None if pull.is_open else pull.base_sha
    )
    link = PullLink(number=pull.number, url=pull.url, ours=False, fork=pull.is_fork)
    return Repository(forge="github", name=info.full_name, id=info.id), pull.title, link, asked
