"""What each repository's last check found, and which are waiting for another."""

from typing import Any

from pydantic import TypeAdapter

from pipeline.runs.change import Repository
from pipeline.runs.record import record
from pipeline.store.facts import Facts
from pipeline.store.jobs import Job, Jobs
from pipeline.store.summaries import repository_key


@record
class Check:
    repository: Repository
    at: float
    findings: dict[str, Any]
    policy_file: str | None = None
    """The repository's own, as it was then."""


_CHECK, _REPOSITORY = TypeAdapter(Check), TypeAdapter(Repository)


class RepositoryChecks:
    """All by `repository_key`."""

    def __init__(self, facts: Facts, jobs: Jobs) -> None:
        self._facts = facts
        self._jobs = jobs

    def all(self) -> dict[str, Check]:
        found = self._facts.all("check").items()
        return {key: _CHECK.validate_python(data, extra="ignore") for key, data in found}

    def keep(self, check: Check) -> None:
        key = repository_key(check.repository)
        self._facts.put("check", key, _CHECK.dump_python(check))
        self._facts.remove("check_asked", key)

    def ask(self, repository: Repository) -> None:
        key = repository_key(repository)
        self._facts.put("check_asked", key, _REPOSITORY.dump_python(repository))
        self._jobs.ask(Job("check", key))

    def asked(self) -> dict[str, Repository]:
        found = self._facts.all("check_asked").items()
        return {key: _REPOSITORY.validate_python(data, extra="ignore") for key, data in found}
