"""A repository on GitHub, reached as the App or with a person's own token."""

import logging
from collections.abc import Callable, Iterable
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING

from pipeline.config.policy import Policy
from pipeline.config.settings import Settings
from pipeline.errors import UsageError
from pipeline.gates.merging import MergeGate
from pipeline.git.branch_store import branch_store
from pipeline.git.mirror import Identity, Remote
from pipeline.git.names import branch_ref, is_object_id
from pipeline.github import description, merge, review_check
from pipeline.github.client.errors import REFUSALS, Forbidden, NotFound
from pipeline.github.client.records import PullRequest, RepositoryInfo, is_login
from pipeline.github.conversation import Discussion, Occasion
from pipeline.github.signing import ApiSigner
from pipeline.ports import Behind, Enqueued, Forge, Merged, NotMerged, Proposal, PullState, Signer
from pipeline.runs.change import Change, Options, PullLink, Repository
from pipeline.runs.reviews import OPERATOR, MergeRules, Reviews
from pipeline.services import Services
from pipeline.untrusted.context import Context

if TYPE_CHECKING:  # slow to import
    from pipeline.github.client.connection import GitHub
    from pipeline.github.client.repository import RepositoryClient

log = logging.getLogger(__name__)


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
        return branch_store(self.settings.home / "branches" / self._folder_name, self.mirror)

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

    def target_of(self, change: Change) -> str | None:
        self.info = self.api.info()  # the default branch may have been renamed, or another chosen
        if typed := self.options.base and (change.target or self.options.base):
            return self.api.branch_now(typed) or typed
        return self.default_branch()

    def author(self) -> Identity:
        account = self.github.identity()
        return Identity(account.login, account.email)

    def can_write(self, person: str) -> bool:
        return self.api.can_write(person)

    @property
    def own_login(self) -> str:
        return self.github.login

    def identity_of(self, person: str) -> Identity | None:
        if not (is_login(person) and (id := self.api.user_id(person))):
            return None
        return Identity(person, f"{id}+{person}@users.noreply.{self.settings.github.host}")

    def outside_editor(self, number: int, since: datetime) -> str | None:
        """Someone without write access who has edited this issue or pull request since then."""
        editors = dict.fromkeys(each.editor for each in self.api.issues.last_edits(number) if each.at > since)
        return next((name for name in editors if name != self.own_login and not self.can_write(name)), None)

    def read(self, ref: str, path: str) -> bytes | None:
        """A file at a commit or on a branch."""
        commit = self.mirror.fetch(self.remote(), ref if is_object_id(ref) else branch_ref(ref))
        return self.mirror.read(commit, path)

    def read_discussion(self, change: Change, at: datetime) -> Context | None:
        if not change.pull:
            return None
        return Discussion(self, Occasion(change.pull.number, is_pull=True, at=at)).context(None, images=False)

    def signer(self, change: Change, policy: Policy) -> Signer | None:
        if not self.options.open_pull:
            return None
        branches = filter(None, (change.target, change.branch_name))
        required = self.github.is_app and any(
            "required_signatures" in self.api.rules(each) for each in branches
        )
        return ApiSigner(self.api, self.mirror) if required or policy.sign_commits else None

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
        change, policy = proposal.change, proposal.policy
        assert change.target
        pull = self.api.pulls.ensure(
            branch=change.branch_name,
            base=change.target,
            title=proposal.title,
            body=description.describe(proposal, self.mirror),
            head=proposal.run.head,
            draft=policy.draft_pull_requests,
        )
        if policy.pull_request_labels:
            try:
                self.api.issues.add_labels(pull.number, policy.pull_request_labels)
            except REFUSALS as error:
                log.warning("#%s lacks its labels; check `pull_request_labels`. %s", pull.number, error)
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

    def dequeue(self, change: Change) -> bool:
        assert change.pull
        return self.api.pulls.dequeue(change.pull.number)

    def show_gate(self, head: str, gate: MergeGate) -> None:
        review_check.show_gate(self.api, head, gate)

    def merge(
        self, change: Change, pull: PullState, confirm: Callable[[], None]
    ) -> Merged | Enqueued | Behind | NotMerged:
        assert change.pull
        current = self.api.pulls.get(change.pull.number)
        if current.is_draft:
            return NotMerged(
                "Approved; the merge waits until a person marks the draft as ready for review.",
                needs_a_person=True,
            )
        if change.enqueued == pull.head:
            return merge.place_in_queue(self.api, current)
        head, tip = self.mirror.fetch(self.remote(), pull.head), self.fetch_branch(pull.target)
        # A queue builds the change on its target's tip, which on a busy branch no rebase could catch up with.
        queued = "merge_queue" in self.api.rules(pull.target)
        if not (queued or self.mirror.is_ancestor(tip, head)):
            return Behind(tip)
        if awaited := merge.awaited_build(self.api, change, head, self.settings.github.app_id):
            return NotMerged(f"Approved; the merge waits for the check {awaited}.")
        confirm()
        return merge.merge_pull(self.api, current, head, queued=queued)


def _state(pull: PullRequest) -> PullState:
    ref = f"refs/pull/{pull.number}/head" if pull.is_fork else f"refs/heads/{pull.head_branch}"
    return PullState(pull.head_sha, ref, pull.base_branch, pull.is_open, pull.merged, pull.merged_by)


def open_github(services: Services, repository: Repository, options: Options | None = None) -> GitHubForge:
    forge = services.open_forge(repository, options or Options())
    assert isinstance(forge, GitHubForge)
    return forge


def locate_on_github(services: Services, name: str) -> Repository:
    info = open_github(services, Repository(forge="github", name=name)).info
    return Repository(forge="github", name=info.full_name, id=info.id)
