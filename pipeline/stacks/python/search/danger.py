"""Refuses an edit that would let code do more harm than it could, whatever the tests say of it."""

import ast
import re
from collections import Counter
from collections.abc import Iterable, Iterator

from pipeline.stacks.python.search.source import Function, SourceEdit, SourceFile

_CHAIN = re.compile(r"(?<![\w.])[^\W\d]\w*(?:\s*\.\s*\w+)*|(?<=[)\]\s])(?:\.\w+)+")
_POWERFUL = re.compile(
    r"(os|posix|nt|shutil|subprocess|pty|signal|ctypes|cffi|multiprocessing|importlib|runpy|code|builtins"
    r"|c?[pP]ickle|dill|marshal|shelve|socket|ssl|ftplib|smtplib|telnetlib|webbrowser|xmlrpc|requests|httpx"
    r"|aiohttp|urllib3|urllib\.request|http\.client|random)(\..*)?"
    r"|yaml\.(load|load_all|full_load|Loader|FullLoader)|sys\.exit|compile|open|exit|quit|input|breakpoint"
)
"""Whole modules, so that a function that nobody listed is refused too."""
_HARMLESS = re.compile(
    r"os\.(path(\..*)?|sep|linesep|pathsep|curdir|pardir|name|fspath|fsencode|fsdecode|getcwd|listdir|scandir"
    r"|walk|l?stat|PathLike)"
)
_POWERFUL_ANYWHERE = re.compile(
    r"eval|exec|execute|executescript|executemany|raw|system|[pP]open|__import__|__subclasses__|__globals__"
    r"|create_subprocess_\w+|unsafe_\w+|UnsafeLoader|rmtree|rmdir|unlink|removedirs|delete|destroy|drop_all"
    r"|truncate|purge|kill|killpg|terminate|l?chmod|l?chown|write_text|write_bytes|extractall|urlopen"
    r"|mark_safe|Markup|md5|sha1|mktemp|_create_unverified_context|CERT_NONE"
)
"""Whatever they are an attribute of."""
_RISKY_ARGUMENT = re.compile(
    r"\bshell\s*=(?!=)\s*(?!False\b)\w+|\b(?:verify\w*|check_hostname|autoescape|secure|httponly)\s*=(?!=)\s*(?!True\b)\w+"
    r"|\bopen\(.*['\"][rbt]*[wax+][bt+]*['\"]"
)
_SAFEGUARD = re.compile(
    r"(?i)\b(?:(?:shlex|pipes)\.quote|(?:html|markupsafe|saxutils)\.escape|compare_digest|secrets|literal_eval"
    r"|\w*(?:saniti[sz]e|safe_load|secure_|authenticat|authori[sz]|permission|has_perm|csrf|check_password)\w*)"
)


class Dangers:
    """Follows imports, aliases and the project's own functions, by name."""

    def __init__(self, sources: Iterable[SourceFile]) -> None:
        self._imports: dict[SourceFile, dict[str, str]] = {}
        self._through: dict[str, set[str]] = {}
        uses: dict[str, set[str]] = {}
        for source in sources:
            self._imports[source] = dict(_imports(source))
            for name, body in _definitions(source):
                uses.setdefault(name, set()).update(self._names(source, body))
        for name, used in uses.items():
            self._through[name] = {power for each in used for power in _powers(each)}
        called = {
            name: {each.rpartition(".")[2] for each in used} & uses.keys() for name, used in uses.items()
        }
        growing = True
        while growing:
            growing = False
            for name, others in called.items():
                reached = self._through[name].union(*(self._through[other] for other in others))
                growing |= reached != self._through[name]
                self._through[name] = reached

    def adds_to(self, source: SourceFile, edit: SourceEdit) -> bool:
        old, new = source.lines_with(edit)
        if len(_SAFEGUARD.findall(new)) < len(_SAFEGUARD.findall(old)):
            return True
        return bool(self._powers(source, new) - self._powers(source, old))

    def _powers(self, source: SourceFile, text: str) -> Counter[str]:
        found = Counter(argument.partition("=")[0][:5] for argument in _RISKY_ARGUMENT.findall(text))
        for name in self._names(source, text):
            found.update({*_powers(name), *self._through.get(name.rpartition(".")[2], ())})
        return found

    def _names(self, source: SourceFile, text: str) -> Iterator[str]:
        for chain in _CHAIN.findall(text):
            first, dot, rest = "".join(chain.split()).partition(".")
            yield self._imports[source].get(first, first) + dot + rest


def _powers(name: str) -> list[str]:
    if _POWERFUL.fullmatch(name) and not _HARMLESS.fullmatch(name):
        return [name]
    return [part for part in name.split(".") if _POWERFUL_ANYWHERE.fullmatch(part)]


def _imports(source: SourceFile) -> Iterator[tuple[str, str]]:
    for node in source.parents:
        if isinstance(node, ast.Import):
            yield from ((alias.asname, alias.name) for alias in node.names if alias.asname)
        elif isinstance(node, ast.ImportFrom):
            module = "." * node.level + (node.module or "")
            yield from ((alias.asname or alias.name, f"{module}.{alias.name}") for alias in node.names)


def _definitions(source: SourceFile) -> Iterator[tuple[str, str]]:
    """Each function with what it calls, and each name that stands for another, as `run = os.system` does."""
    for node in source.parents:
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name | ast.Attribute):
            for holder in source.around(node):
                if isinstance(holder, Function) and not holder.name.startswith("__"):
                    yield holder.name, source.of(node.func)
        elif isinstance(node, ast.Assign) and isinstance(node.value, ast.Name | ast.Attribute | ast.Lambda):
            yield source.of(node.targets[0]).rpartition(".")[2], source.of(node.value)
