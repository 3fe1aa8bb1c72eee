"""Who did something, in the audit trail's terms."""

import os
import pwd
import socket
from contextlib import suppress
from pathlib import Path

from pipeline.runs.change import COMMAND_LINE
from pipeline.runs.reviews import OPERATOR, Opinion
from pipeline.store.audit import Act, Action

_NO_LOGIN = 2**32 - 1
_REVIEWS = {
    "approved": (Action.APPROVE_MERGE, "{by} approved {head} for merging, in a review."),
    "changes_requested": (Action.REQUEST_CHANGES, "{by} asked for changes to {head}, in a review."),
    "dismissed": (Action.DISMISS, "{by}'s review of {head} was dismissed."),
}


def own_account() -> str:
    """A user can set SUDO_USER to anything, so the login that the kernel remembers is given too."""
    account = f"{_user(os.getuid())}@{socket.gethostname()}"
    if sudoer := os.environ.get("SUDO_USER"):
        account += f" (SUDO_USER {sudoer[:100]})"
    with suppress(OSError, ValueError):
        if (login := int(Path("/proc/self/loginuid").read_text())) not in (_NO_LOGIN, os.getuid()):
            account += f" (logged in as {_user(login)})"
    return account


def _user(uid: int) -> str:
    try:
        return pwd.getpwuid(uid).pw_name
    except KeyError:
        return f"uid {uid}"


def operators_act(action: Action, text: str, repository: str | None = None) -> Act:
    return Act(action, text, OPERATOR, COMMAND_LINE, own_account(), repository)


def review_in_words(review: Opinion) -> tuple[Action, str, str | None]:
    """Its action, text and actor. A forge's list of reviews does not say who dismissed one."""
    action, words = _REVIEWS.get(review.says, (Action.NOTE, "{by} reviewed {head}."))
    text = words.format(by=review.by, head=review.head or "an earlier commit")
    return action, text, None if action is Action.DISMISS else review.by
