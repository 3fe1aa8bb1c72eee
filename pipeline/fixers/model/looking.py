"""The tools `read` and `search`. Each says what it left out, and how to get the rest."""

import posixpath
import re
import shlex

from pipeline.environment.workspace import Workspace
from pipeline.fixers.model.editing import EditRefused
from pipeline.fixers.model.encodings import decoded, encoding_of, shown
from pipeline.fixers.model.prompts import fence, remark

LARGEST_FILE = 5_000_000
MOST_LINES = 400
MOST_MATCHES = 100
LONGEST_LINE = 1000
LONGEST_MATCH = 300
_MATCHES = "/tmp/.fixbox-search"


def start_of_file(workspace: Workspace, path: str) -> bytes | None:
    """Up to a byte past the limit, through any link. The sandbox's own `read` follows none."""
    data = workspace.sandbox.read(path, limit=LARGEST_FILE + 1)
    if data is None:
        link = workspace.sandbox.run(f"test -L {shlex.quote(path)} && readlink -en {shlex.quote(path)}")
        if not link.status:
            return workspace.sandbox.read(link.output, limit=LARGEST_FILE + 1)
    return data


def contents(workspace: Workspace, path: str) -> bytes:
    """Of a file that is to be read or edited."""
    path = posixpath.join("/workspace", path)
    data = start_of_file(workspace, path)
    if data is None:
        raise EditRefused(_why_no_file(workspace, path))
    if len(data) > LARGEST_FILE:
        raise EditRefused(
            f"The file is over {LARGEST_FILE // 10**6} MB, too large for this tool; use `bash`."
        )
    return data


def _why_no_file(workspace: Workspace, path: str) -> str:
    quoted, alike = shlex.quote(path), shlex.quote(f":(icase,glob)**/{posixpath.basename(path)}")
    found = workspace.run(
        f"if [ -d {quoted} ]; then ls -Ap {quoted}; exit 3; elif [ -L {quoted} ]; then readlink {quoted};"
        f" exit 4; else git ls-files -- {alike} 2>/dev/null | head -5; fi",
        output_limit=3000,
    )
    said = found.output.strip()
    if found.status == 3:
        return f"That is a folder. It holds:\n{said}"
    if found.status == 4:
        return f"That is a link to {said}, which is no file."
    return "There is no such file; `write` makes a new one." + (
        f" Of that name there is:\n{said}" * bool(said)
    )


def read_lines(data: bytes, start: int, end: int | None, room: int, given: str | None = None) -> str:
    encoding = encoding_of(data, given)
    try:
        text = shown(decoded(data, encoding))
    except UnicodeError:
        text = "\0"
    if "\0" in text:
        return remark("binary_file", size=len(data))
    lines = re.split(r"\r?\n" if "\n" in text else r"\r", text)
    if not lines[-1]:
        lines.pop()
    if start > len(lines):
        return remark("no_such_line", total=len(lines))
    wanted = min(max(start, end) if end else len(lines), len(lines))
    numbered: list[str] = []
    for number in range(start, min(wanted, start + MOST_LINES - 1) + 1):
        line = lines[number - 1]
        rest = f" [{len(line) - LONGEST_LINE:,} more characters; `bash` can show them]"
        numbered.append(f"{number}\t{line[:LONGEST_LINE]}{rest if len(line) > LONGEST_LINE else ''}")
        if (room := room - len(numbered[-1])) <= 0:
            break
    return remark(
        "lines_read",
        text=fence("\n".join(numbered), "file"),
        first=start,
        last=start + len(numbered) - 1,
        wanted=wanted,
        total=len(lines),
        encoding=encoding,
    )


def search_files(workspace: Workspace, pattern: str, path: str | None, skip: int, room: int) -> str:
    """git's own search, since it is in every image and passes over what the repository ignores."""
    where = shlex.quote((path or "").removeprefix("/workspace").lstrip("/") or ".")
    grep = "git -c core.quotePath=false grep --untracked --no-color -I -n"
    asked = f"-e {shlex.quote(pattern)} -- {where} > {_MATCHES}"
    result = workspace.run(
        # A git that was built without PCRE has the older syntax.
        f"{grep} -P {asked} 2>/dev/null || [ $? = 1 ] || {grep} -E {asked} || [ $? = 1 ] || exit 2;"
        f" wc -l < {_MATCHES}; tail -n +{skip + 1} {_MATCHES} | head -n {MOST_MATCHES}"
        f" | cut -c -{4 * LONGEST_MATCH}; rm -f {_MATCHES}",
        output_limit=5 * LONGEST_MATCH * MOST_MATCHES,
    )
    count, *lines = result.output.rstrip("\n").split("\n")
    if result.status or not count.strip().isdecimal():
        return remark("search_failed", why=result.cap or fence(result.output.strip(), "git", 2000))
    kept: list[str] = []
    for line in lines:
        kept.append(line.rstrip("\r") if len(line) <= LONGEST_MATCH else f"{line[:LONGEST_MATCH]} [cut]")
        if (room := room - len(kept[-1])) <= 0:
            break
    text = fence("\n".join(kept), "search") if kept else ""
    return remark("matches", text=text, skip=skip, last=skip + len(kept), total=int(count))
