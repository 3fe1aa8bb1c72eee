"""What `fixbox doctor` tries against Jira. It only reads."""

from collections.abc import Iterator

from pipeline.config.jira import JiraProject, JiraSettings
from pipeline.config.settings import Settings
from pipeline.errors import FixboxError
from pipeline.jira.client.api import JiraRefused
from pipeline.jira.client.connection import Jira
from pipeline.telemetry.finding import Finding

_PERMISSIONS = {
    "BROWSE_PROJECTS": "Browse projects",
    "ADD_COMMENTS": "Add comments",
    "EDIT_OWN_COMMENTS": "Edit own comments",
    "LINK_ISSUES": "Link issues",
    "TRANSITION_ISSUES": "Transition issues",
}


def check_jira(settings: Settings) -> list[Finding]:
    """Empty where no `[jira]` key is set."""
    if not settings.jira.model_fields_set:
        return []
    findings = []
    try:
        for finding in _findings(Jira(settings), settings.jira):
            findings.append(finding)
    except FixboxError as error:
        cause, _, remedy = str(error).partition("; ")
        findings.append(Finding("Jira", False, f"{cause.rstrip('.')}.", remedy[:1].upper() + remedy[1:]))
    return findings


def _findings(jira: Jira, settings: JiraSettings) -> Iterator[Finding]:
    dialect = "Cloud" if jira.is_cloud else "Data Center"
    yield Finding("Jira", True, f"Signed in to {settings.url} ({dialect}) as {jira.me.name}.")
    ways = {
        "signed webhooks": settings.webhook_secret,
        "a static secret": settings.static_secret,
        "polling": settings.poll_seconds,
    }
    yield _finding(
        "Jira events",
        [] if any(ways.values()) else ["No event can arrive."],
        "By " + ", ".join(way for way, on in ways.items() if on) + ".",
        "Set `jira.webhook_secret`, or `jira.poll_seconds`.",
    )
    yield _finding(
        "Jira people",
        list(_people_problems(jira, settings)),
        "Every listed account and group exists.",
        "List account ids (Cloud) or user names (Data Center), and let Fixbox's account browse users.",
    )
    if not settings.projects:
        yield Finding("Jira projects", False, "None is mapped.", 'Add KEY = "owner/name" to [jira.projects].')
    for key, project in settings.projects.items():
        yield _finding(
            f"Jira project {key}",
            list(_project_problems(jira, settings, key, project)),
            f"Maps to {', '.join(sorted(project.repositories))}; permissions and names are in order.",
            f"Correct `jira.projects.{key}` or `jira.transitions`, or the project's permission scheme.",
        )


def _finding(name: str, problems: list[str], detail: str, mend: str) -> Finding:
    return Finding(name, False, " ".join(problems), mend) if problems else Finding(name, True, detail)


def _people_problems(jira: Jira, settings: JiraSettings) -> Iterator[str]:
    if not (settings.allowed_users or settings.allowed_groups):
        yield "Nobody may ask: `jira.allowed_users` and `jira.allowed_groups` are empty."
    for account in dict.fromkeys(
        [*settings.allowed_users, *settings.approver_users, *settings.github_logins]
    ):
        try:
            user = jira.user(account)
        except JiraRefused as error:
            yield f"Cannot find {account}: {error}"
            continue
        if jira.is_me(user.account):
            yield f"{account} is Fixbox's own account, whose requests are ignored."
        elif not (user.active and user.licensed):
            yield f"{account} is deactivated, unlicensed or a service desk's customer."
    for group in dict.fromkeys([*settings.allowed_groups, *settings.approver_groups]):
        found = jira.api.call("GET", "groups/picker", query=group)["groups"]
        if group.casefold() not in {item["name"].casefold() for item in found}:
            yield f"There is no group {group}."


def _project_problems(jira: Jira, settings: JiraSettings, key: str, project: JiraProject) -> Iterator[str]:
    try:
        components = [item["name"] for item in jira.api.call("GET", f"project/{key}").get("components", ())]
        granted = jira.api.call("GET", "mypermissions", projectKey=key, permissions=",".join(_PERMISSIONS))
        kinds = jira.api.call("GET", f"project/{key}/statuses")
    except JiraRefused:
        yield "It does not exist, or Fixbox's account may not browse it."
        return
    moves = [status for status in settings.transitions_in(key).model_dump().values() if status]
    for permission, title in _PERMISSIONS.items():
        needed = moves or permission != "TRANSITION_ISSUES"
        if needed and not granted["permissions"].get(permission, {}).get("havePermission"):
            yield f"Fixbox's account lacks {title}."
    statuses = sorted({status["name"] for kind in kinds for status in kind["statuses"]})
    wanted = filter(None, [*moves, settings.trigger_status_in(key)])
    for kind, names, known in (("status", wanted, statuses), ("component", project.components, components)):
        for name in names:
            if name.casefold() not in map(str.casefold, known):
                yield f"It has no {kind} {name} (it has {', '.join(known) or 'none'})."
