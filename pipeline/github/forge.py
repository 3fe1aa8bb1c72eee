"""A repository on GitHub, reached as the App or with a person's own token."""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import TYPE_CHECKING

from pipeline.config.settings import Settings
from pipeline.errors import UsageError
from pipeline.gates.merging import MergeGate
from pipeline.git.mirror import Identity, Mirror, Remote
from pipeline.github import description, merge, review_check
from pipeline.github.client.errors import Forbidden, NotFound
from pipeline.github.client.records import PullRequest, RepositoryInfo
from pipeline.ports import Behind, Forge, Merged, NotMerged, Proposal, PullState
from pipeline.runs.change import Change, Options, PullLink, Repository
from pipeline.runs.reviews import OPERATOR, MergeRules, Reviews
from pipeline.services import Services

if TYPE_CHECKING:  # slow to import
    from pipeline.github.client.connection import GitHub
    from pipeline.github.client.repository import RepositoryClient


class GitHubForge(Forge):
    def __init__(
        self,
        settings: Settings,
        repository: Repository,
        options: Options,
        connect: Callable[[], "GitHub | None"],
    ) -> None:
        super().__init__(settings, repository, options)
        self._connect = connect

    @property
    def github(self) -> "GitHub":
        """Asked for only when needed, so that what takes no request also takes no token."""
        if (github := self._connect()) is None:
            name = self.repository.name
            raise UsageError(f"{name} is on GitHub, and no App is set up; run `fixbox github setup`.")
        return github

    @cached_property
    def api(self) -> "RepositoryClient":
        return self.github.repository(self.repository.name, self.repository.installation, self.repository.id)

    @cached_property
    def info(self) -> RepositoryInfo:
        return self.api.info()

    def remote(self, *, write: bool = False) -> Remote:
        return self.api.remote(write=write)

    def branch_remote(self, *, write: bool) -> Remote:
        if self.options.open_pull:
            return self.remote(write=write)
        return Remote(str(Mirror(self.settings.home / "branches" / self._folder_name).path))

    def token_for(self, url: str) -> str | None:
        # A fixer can copy whatever it reads into a pull request, so a public one is shown nothing private.
        if not (self.github.is_app and self.info.private):
            return None
        name = url.removeprefix(f"{self.settings.github.git_url}/").removesuffix(".git")
        try:
            return self.github.repository(name).remote().token
        except (UsageError, NotFound, Forbidden):
            return None  # the App is not installed there; it may be public

    def default_branch(self) -> str:
        return self.info.default_branch

    def author(self) -> Identity:
        account = self.github.identity()
        return Identity(account.login, account.email)

    def can_write(self, person: str) -> bool:
        return self.api.can_write(person)

    def is_public(self) -> bool:
        return not self.api.info().private  # asked afresh: it may have been made public meanwhile

    def why_cannot_push(self, paths: Iterable[str]) -> str | None:
        by_app = self.github.is_app and self.options.open_pull
        if by_app and any(path.startswith(".github/workflows/") for path in paths):
            return "The App may not change workflows"
        return None

    def open_pull(self, proposal: Proposal) -> tuple[PullLink, PullState] | None:
        if not self.options.open_pull:
            return None
        change, body = proposal.change, description.describe(proposal, self.mirror)
        assert change.target
        pull = self.api.pulls.ensure(
            branch=change.branch_name,
            base=change.target,
            title=proposal.title,
            body=body,
            head=proposal.run.head,
        )
        return PullLink(number=pull.number, url=pull.url), _state(pull)

    def pull_state(self, change: Change) -> PullState | None:
        return _state(self.api.pulls.get(change.pull.number)) if change.pull else None

    def close_pull(self, change: Change) -> PullState | None:
        state = self.pull_state(change)
        if change.pull and state and state.is_open:
            return _state(self.api.pulls.close(change.pull.number))
        return state

    def why_cannot_approve(self, change: Change, person: str) -> str | None:
        if person != OPERATOR and change.pull:
            return None
        where = change.pull.url if change.pull else "a pull request (run again with --pr)"
        return f"Only people on GitHub can pass this merge gate; review it in {where}."

    def merge_rules(self) -> MergeRules:
        return MergeRules.of(self.policy_at(self.fetch_branch(self.default_branch())).policy.gates)

    def reviews(self, change: Change, pull: PullState) -> Reviews | None:
        if self.options.personal_token:  # only an App can write checks
            return None
        return review_check.read_reviews(self.api, change, pull.head, self.merge_rules())

    def show_gate(self, head: str, gate: MergeGate) -> None:
        review_check.show_gate(self.api, head, gate)

    def merge(
        self, change: Change, pull: PullState, confirm: Callable[[], None]
    ) -> Merged | Behind | NotMerged:
        head, tip = self.mirror.fetch(self.remote(), pull.head), self.fetch_branch(pull.target)
        if not self.mirror.is_ancestor(tip, head):
            return Behind(tip)
        if awaited := merge.awaited_build(self.api, change, head, self.settings.github.app_id):
            return NotMerged(f"Approved; the merge waits for the check {awaited}.")
        confirm()
        return merge.merge_pull(self.api, change, head)


def _state(pull: PullRequest) -> PullState:
    ref = f"refs/pull/{pull.number}/head" if pull.is_fork else f"refs/heads/{pull.head_branch}"
    return PullState(pull.head_sha, ref, pull.base_branch, pull.is_open, pull.merged)


def open_github(services: Services, repository: Repository, options: Options | None = None) -> GitHubForge:
    forge = services.open_forge(repository, options or Options())
    assert isinstance(forge, GitHubForge)
    return forge


def locate_on_github(services: Services, name: str) -> Repository:
    info = open_github(services, Repository(forge="github", name=name)).info
    return Repository(forge="github", name=info.full_name, id=info.id)
