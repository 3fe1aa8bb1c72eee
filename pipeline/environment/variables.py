"""Which of the variables that a repository writes down its tests may be given."""

import re
from collections.abc import Mapping

from pipeline.environment.stack import Stacks

_NAME = re.compile(r"[A-Za-z_]\w{0,99}", re.ASCII)
# The shell, the loader, and the way to a registry, whatever the language.
_RESERVED = (
    r"[A-Z]*PATH|\w*(LIBRARY|CONFIG|INCLUDE)_PATH|(\w+_)?HOME|(LD|DYLD|GCONV|GLIBC|GIT|SSH|SSL|XDG|LC|FIXBOX)_\w*"
    r"|BASH\w*|SHELL\w*|IFS|PS4|PWD|USER|TMPDIR|TERM|LANG|CC|CXX|\w*(PROXY|REGISTRY|MIRROR|INDEX_URL|CA_BUNDLE)\w*"
    r"|\w*(OPTS|_OPTIONS|FLAGS|COLORS?)"
)
_ASKS_FOR_MORE = re.compile(r"INTEGRATION|E2E|NETWORK|ONLINE|INTERNET|BROWSER|DOCKER|(^|_)LIVE(_|$)")
_MAX_VALUE = 4096


def harmless(variables: Mapping[str, str | None], stacks: Stacks) -> dict[str, str]:
    reserved = re.compile("|".join([_RESERVED, *(stack.ci.reserved for stack in stacks)]), re.IGNORECASE)
    return {
        name: value
        for name, value in variables.items()
        if value is not None and len(value) <= _MAX_VALUE and "\0" not in value
        if _NAME.fullmatch(name) and not reserved.fullmatch(name) and not _ASKS_FOR_MORE.search(name)
    }
