"""Where a change's code lives: a repository on this machine or on GitHub, with our mirror of it."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from pipeline.config.settings import Settings
from pipeline.config.tightening import FILE_NAME, Resolved, resolve_policy
from pipeline.errors import UsageError
from pipeline.git.local import LocalRepository
from pipeline.git.mirror import Identity, Mirror, Remote
from pipeline.github.client.errors import Forbidden, NotFound
from pipeline.runs.change import Options, Repository
from pipeline.services import Services

if TYPE_CHECKING:
    from pipeline.github.client.connection import GitHub
    from pipeline.github.client.records import RepositoryInfo

Check = Callable[[], None] | None


class Place(ABC):
    """Made for one job, and used by one thread."""

    def __init__(self, settings: Settings, repository: Repository, options: Options) -> None:
        self.settings = settings
        self.repository = repository
        self.options = options
        identity = f"{repository.forge} {repository.id or repository.name}"
        self._folder_name = hashlib.sha256(identity.encode(errors="replace")).hexdigest()[:20] + ".git"

    @cached_property
    def mirror(self) -> Mirror:
        return Mirror(self.settings.home / "mirrors" / self._folder_name, ca_bundle=self.settings.ca_bundle)

    def policy_at(self, commit: str) -> Resolved:
        typed = self.options.model_dump(include={"setup", "test"}, exclude_none=True)
        return resolve_policy(self.settings, self.repository.name, self.mirror.read(commit, FILE_NAME), typed)

    def fetch_branch(self, branch: str, check: Check = None) -> str:
        return self.mirror.fetch(self.remote(), f"refs/heads/{branch}", check=check)

    def outlet(self, *, write: bool) -> Remote:
        """Where Fixbox's branches go."""
        return self.remote(write=write)

    def token_for(self, url: str) -> str | None:
        """A read token for a submodule or git dependency that the operator allows."""
        return None

    @abstractmethod
    def remote(self, *, write: bool = False) -> Remote: ...

    @abstractmethod
    def default_branch(self) -> str:
        """Policy and agent instructions come from here."""

    @abstractmethod
    def author(self) -> Identity: ...


class LocalPlace(Place):
    @cached_property
    def local(self) -> LocalRepository:
        return LocalRepository.find(self.repository.name)

    def remote(self, *, write: bool = False) -> Remote:
        return Remote(str(self.local.path))

    def fetch_branch(self, branch: str, check: Check = None) -> str:
        return self.mirror.fetch(self.remote(), self.local.commit(branch), check=check)

    def default_branch(self) -> str:
        return self.options.base or self.local.current_branch()

    def author(self) -> Identity:
        return self.local.author()


class GitHubPlace(Place):
    def __init__(
        self, settings: Settings, repository: Repository, options: Options, github: "GitHub"
    ) -> None:
        super().__init__(settings, repository, options)
        self.github = github
        self.api = github.repository(repository.name, repository.installation, repository.id)

    @cached_property
    def info(self) -> "RepositoryInfo":
        return self.api.info()

    def remote(self, *, write: bool = False) -> Remote:
        return self.api.remote(write=write)

    def outlet(self, *, write: bool) -> Remote:
        if self.options.open_pull:
            return self.remote(write=write)
        return Remote(str(Mirror(self.kept_branches).path))

    def token_for(self, url: str) -> str | None:
        # A fixer can copy whatever it reads into a pull request, so a public one is shown nothing private.
        if not (self.github.is_app and self.info.private):
            return None
        name = url.removeprefix(f"{self.settings.github.git_url}/").removesuffix(".git")
        try:
            return self.github.repository(name).remote().token
        except (UsageError, NotFound, Forbidden):
            return None  # the App is not installed there; it may be public

    @property
    def kept_branches(self) -> Path:
        """Holds the branches of runs that were not asked to open a pull request."""
        return self.settings.home / "branches" / self._folder_name

    def default_branch(self) -> str:
        return self.info.default_branch

    def author(self) -> Identity:
        account = self.github.identity()
        return Identity(account.login, account.email)


def open_place(services: Services, repository: Repository, options: Options | None = None) -> Place:
    if repository.forge == "local":
        return LocalPlace(services.settings, repository, options or Options())
    return open_github(services, repository, options)


def open_github(services: Services, repository: Repository, options: Options | None = None) -> GitHubPlace:
    github = services.personal_github() if options and options.personal_token else services.github
    if github is None:
        raise UsageError(f"{repository.name} is on GitHub, and no App is set up; run `fixbox github setup`.")
    return GitHubPlace(services.settings, repository, options or Options(), github)


def locate(services: Services, name: str) -> Repository:
    """A repository that the operator named in the settings: an absolute path, or OWNER/NAME."""
    if name.startswith("/"):
        return Repository(forge="local", name=str(LocalRepository.find(name).path))
    info = open_github(services, Repository(forge="github", name=name)).info
    return Repository(forge="github", name=info.full_name, id=info.id)
