"""Version 2 of the REST API, with the differences between Cloud and Data Center."""

import json
import re
from datetime import timedelta

from tests.fakes.jira.site import BOT, PERMISSIONS

PAGE = 20
_INTERNAL = {"key": "sd.public.comment", "value": {"internal": True}}


class Refusal(Exception):
    """What Jira says to a well-formed request."""

    def __init__(self, status, message):
        self.status, self.message = status, message


class Rest:
    """An assertion that fails here is a mistake of the client's, and fails the test."""

    def __init__(self, site):
        self.site = site

    def answer(self, method, path, query, body):
        routes = {
            "GET myself": lambda query, body: self.site.user(BOT),
            "GET user": self.user,
            "GET groups/picker": self.groups,
            "GET mypermissions": self.permissions,
            r"GET project/(\w+)": self.project,
            r"GET project/(\w+)/statuses": self.statuses,
            "GET search/jql" if self.site.cloud else "GET search": self.search,
            r"GET issue/([\w-]+)": self.issue,
            r"GET issue/([\w-]+)/comment": self.comments,
            r"POST issue/([\w-]+)/comment": self.add_comment,
            r"PUT issue/([\w-]+)/comment/(\d+)": self.edit_comment,
            r"PUT comment/(\d+)/properties/([\w.]+)": self.set_property,
            r"GET issue/([\w-]+)/transitions": self.transitions,
            r"POST issue/([\w-]+)/transitions": self.transition,
            r"POST issue/([\w-]+)/remotelink": self.link,
        }
        if self.site.cloud:
            routes[r"GET issue/([\w-]+)/changelog"] = self.changelog
            routes[r"GET attachment/content/(\d+)"] = self.attachment
        else:
            routes[r"GET /secure/attachment/(\d+)/[^/]+"] = self.attachment
        for pattern, handler in routes.items():
            if match := re.fullmatch(pattern, f"{method} {path.removeprefix('/rest/api/2/')}"):
                return handler(query, body, *match.groups())
        raise AssertionError(f"this dialect has no {method} {path}")

    def _ticket(self, name, permission="BROWSE_PROJECTS"):
        ticket = next((each for each in self.site.tickets if name in (each.id, *each.keys)), None)
        if ticket is None or "BROWSE_PROJECTS" not in ticket.project.permissions:
            raise Refusal(404, "Issue does not exist or you do not have permission to see it.")
        if permission not in ticket.project.permissions:
            raise Refusal(403, "You do not have permission to do this.")
        return ticket

    def _project(self, key):
        if key not in self.site.projects:
            raise Refusal(404, f"No project could be found with key '{key}'.")
        return self.site.projects[key]

    def user(self, query, body):
        wanted = query["accountId" if self.site.cloud else "username"]
        name = next((name for name in self.site.accounts if self.site.account(name) == wanted), None)
        if name is None:
            raise Refusal(404, "The user does not exist.")
        account = self.site.accounts[name]
        groups = [{"name": group} for group in account.groups if "groups" in query.get("expand", "")]
        return {
            **self.site.user(name),
            "groups": {"size": len(account.groups), "items": groups},
            "applicationRoles": {"size": int(account.licensed), "items": []},
        }

    def groups(self, query, body):
        names = {group for account in self.site.accounts.values() for group in account.groups}
        return {"groups": [{"name": name} for name in names if query["query"].lower() in name]}

    def permissions(self, query, body):
        held, asked = self._project(query["projectKey"]).permissions, query["permissions"].split(",")
        assert set(asked) <= set(PERMISSIONS)
        return {"permissions": {name: {"havePermission": name in held} for name in asked}}

    def project(self, query, body, key):
        return {"key": key, "components": [{"name": name} for name in self._project(key).components]}

    def statuses(self, query, body, key):
        return [{"name": "Bug", "statuses": [{"name": name} for name in self.site.workflow]}]

    def search(self, query, body):
        jql = re.fullmatch(r'project = "(\w+)" AND updated >= "-(\d+)m" ORDER BY key ASC', query["jql"])
        assert jql, f"JQL that this fake cannot read: {query['jql']}"
        if jql[1] not in self.site.projects:
            raise Refusal(400, f"The value '{jql[1]}' does not exist for the field 'project'.")
        since = self.site.now() - timedelta(minutes=int(jql[2]))
        tickets = [each for each in self.site.tickets if each.key.startswith(f"{jql[1]}-")]
        found = [self.issue(query, None, each.id) for each in tickets if each.updated >= since]
        if not self.site.cloud:
            return _page("issues", found, query)
        assert "startAt" not in query
        start = int(query.get("nextPageToken", "t0")[1:])
        more = {"nextPageToken": f"t{start + PAGE}"} if start + PAGE < len(found) else {}
        return {"issues": found[start : start + PAGE], "isLast": not more, **more}

    def issue(self, query, body, name):
        ticket = self._ticket(name)
        shape = ticket.json(query["fields"].split(","))
        if "changelog" in query.get("expand", ""):
            histories = ticket.history[::-1][:PAGE] if self.site.cloud else ticket.history
            shape["changelog"] = {"total": len(ticket.history), "histories": list(histories)}
        return shape

    def changelog(self, query, body, name):
        return _page("values", self._ticket(name).history, query)

    def comments(self, query, body, name):
        ticket, properties = self._ticket(name), "properties" in query.get("expand", "")
        return _page(
            "comments", [ticket.comment_json(c, properties=properties) for c in ticket.comments], query
        )

    def add_comment(self, query, body, name):
        ticket = self._ticket(name, "ADD_COMMENTS")
        comment = ticket.comment(_text(body), by=BOT, internal=_INTERNAL in body.get("properties", ()))
        comment.properties |= _properties(body)
        return ticket.comment_json(comment)

    def edit_comment(self, query, body, name, id):
        ticket = self._ticket(name, "EDIT_OWN_COMMENTS")
        (comment,) = (each for each in ticket.bot_comments if each.id == id)
        comment.internal = _INTERNAL in body.get("properties", ())
        ticket.edit_comment(comment, _text(body), by=BOT)
        comment.properties |= _properties(body)
        return ticket.comment_json(comment)

    def set_property(self, query, body, id, key):
        """It is no edit of the comment, and sends no event."""
        ((ticket, comment),) = (
            (t, each) for t in self.site.tickets for each in t.bot_comments if each.id == id
        )
        self._ticket(ticket.id, "EDIT_OWN_COMMENTS")
        comment.properties |= _properties({"properties": [{"key": key, "value": body}]})

    def transitions(self, query, body, name):
        ticket, ids = self._ticket(name), list(self.site.workflow)
        targets = (
            self.site.workflow[ticket.status] if "TRANSITION_ISSUES" in ticket.project.permissions else []
        )
        return {
            "transitions": [{"id": f"{ids.index(to)}1", "name": "Go", "to": {"name": to}} for to in targets]
        }

    def transition(self, query, body, name):
        offered = {
            each["id"]: each["to"]["name"] for each in self.transitions(query, None, name)["transitions"]
        }
        if body["transition"]["id"] not in offered:
            raise Refusal(400, "Transition id is not valid for this issue.")
        self._ticket(name).transition(offered[body["transition"]["id"]], by=BOT)

    def link(self, query, body, name):
        assert len(body["globalId"]) <= 255 and body["object"]["url"] and body["object"]["title"]
        self._ticket(name, "LINK_ISSUES").links[body["globalId"]] = body["object"]
        return {"id": 1}

    def attachment(self, query, body, id):
        assert not self.site.cloud or query.get("redirect") == "false", "Cloud would redirect to another host"
        return next(file[2] for ticket in self.site.tickets for file in ticket.attachments if file[0] == id)


def _page(name, items, query):
    start = int(query.get("startAt", 0))
    return {"startAt": start, "maxResults": PAGE, "total": len(items), name: items[start : start + PAGE]}


def _properties(body):
    given = {each["key"]: each["value"] for each in body.get("properties", ()) if each != _INTERNAL}
    assert all(isinstance(value, dict) and len(json.dumps(value)) <= 32_768 for value in given.values())
    return given


def _text(body):
    text = body["body"]
    assert isinstance(text, str) and text.strip(), "version 2 takes wiki markup"
    assert len(text.encode("utf-16-le")) <= 2 * 32_767, "the comment is too long"
    assert not active_markup(text), f"the comment would mention someone or run a macro: {active_markup(text)}"
    return text


def active_markup(text):
    """The mentions, images and macros that Jira would act on, other than those that Fixbox itself writes."""
    if re.search(r"fixbox (notice|answer) [\w -]+\{color\}$", text):
        text = re.sub(r"^(\[~[^\]]*\] ?)+", "", text)
    text = re.sub(r"\\.|(?s:\{noformat\}.*?\{noformat\})", "", text)
    text = re.sub(r"\{color:#6b778c\}[\w -]+\{color\}$|\(!\)", "", text)
    return re.findall(r"\[~[^\]]*\]|![^\s!]+!|(?<!\{)\{\w+[^{}]*\}(?!\})", text)
