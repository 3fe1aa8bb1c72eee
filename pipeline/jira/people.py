"""Who may ask and who may decide. Groups are looked up live, and a failed look-up refuses."""

from collections.abc import Collection

from pipeline.config.jira import JiraSettings
from pipeline.jira.client.api import JiraRefused
from pipeline.jira.client.connection import Jira
from pipeline.jira.client.records import JiraIssue, User
from pipeline.jira.events import Person
from pipeline.runs.change import Change

_UNMAPPED = "Jira user "


class People:
    """Made for one event."""

    def __init__(self, jira: Jira, settings: JiraSettings, issue: JiraIssue) -> None:
        self._jira = jira
        self._settings = settings
        self._issue = issue
        self._users: dict[str, User | None] = {}

    def name_of(self, person: Person) -> str:
        """A mapped person goes by their GitHub login, so that the merge gate knows them as the requester.

        Anyone can change their display name, so it is never used.
        """
        return self._settings.github_login(person.account) or _UNMAPPED + person.account

    def account_of(self, name: str) -> str | None:
        """The reverse of `name_of`."""
        mapped = (account for account, login in self._settings.github_logins.items() if login == name)
        return name.removeprefix(_UNMAPPED) if name.startswith(_UNMAPPED) else next(mapped, None)

    def may_ask(self, person: Person | None) -> bool:
        return self._listed(person, self._settings.allowed_users, self._settings.allowed_groups)

    def is_approver(self, person: Person) -> bool:
        users, groups = self._settings.approver_users, self._settings.approver_groups
        return self._listed(person, users, groups) if users or groups else self.may_ask(person)

    def may_decide(self, person: Person, change: Change) -> bool:
        is_requester = self.name_of(person) in change.requesters[:1] and self.may_ask(person)
        return self.is_approver(person) or (is_requester and self._settings.requester_may_decide)

    def may_be_customer(self, person: Person) -> bool:
        if person.customer:
            return True
        if self._issue.service_desk:
            # On Cloud, a portal's users may hold ordinary accounts. Only a licence tells an agent.
            user = self._user(person.account)
            return user is None or not user.licensed
        if person.customer is False or not self._jira.is_cloud:
            return False
        user = self._user(person.account)
        return user is None or user.person is None or user.person.customer is not False

    def _listed(self, person: Person | None, users: Collection[str], groups: Collection[str]) -> bool:
        if person is None:
            return False
        if person.account.lower() not in map(str.lower, users):
            user = self._user(person.account) if groups else None
            held = {group.name.lower() for group in user.groups} if user else set()
            if held.isdisjoint(map(str.lower, groups)):
                return False
        return not self.may_be_customer(person)

    def _user(self, account: str) -> User | None:
        if account not in self._users:
            try:
                user = self._jira.user(account)
                self._users[account] = user if user.active else None
            except JiraRefused:
                self._users[account] = None
        return self._users[account]
