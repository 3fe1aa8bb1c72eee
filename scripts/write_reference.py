"""Writes docs/commands.md from the Typer app, and docs/settings.md from the settings' models."""

import ast
import inspect
import json
import textwrap
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

import typer
from pydantic import BaseModel

from cli.main import COMMANDS, _app
from pipeline.config.policy import Policy, RepositoryFile
from pipeline.config.settings import Settings

DOCS = Path(__file__).parent.parent / "docs"
NOTICE = "<!-- `make docs` writes this page from {source}. Edit them, not this. -->"

COMMANDS_OPENING = """\
`fixbox COMMAND --help` prints the same, and `fixbox --version` prints the version. [Scripting](scripting.md)
has the exit statuses and the JSON."""
SETTINGS_OPENING = """\
This page lists every setting and its default. [Configuration](configuration.md) says where to write them, and
which value wins."""
POLICY_OPENING = """\
These keys stand at the top level of `config.toml`, under `[repositories."NAME"]`, or in a repository's
`.fixbox.toml`."""
OPERATORS_OPENING = (
    "These stand at the top level of `config.toml` or under `[repositories]`, never in `.fixbox.toml`."
)

EXPLAINED_IN = {
    "budgets": "operations.md#budgets",
    "caps": "sandboxes.md#caps",
    "gates": "gates.md",
    "gateway": "gateway.md",
    "github": "github.md",
    "healing": "gates.md#self-healing",
    "jira": "jira.md",
    "model": "models.md",
    "notify": "conversation.md#to-a-chat-channel",
    "retention": "operations.md#retention",
    "sandbox": "sandboxes.md",
    "task": "scripting.md#sending-a-task",
    "verify": "github.md#verify-any-pull-request",
}


def table(headings: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> str:
    lines = [headings, ("---",) * len(headings), *rows]
    cells = ([" ".join(cell.split()).replace("|", "\\|") for cell in line] for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in cells)


def commands_page() -> str:
    parts = ["# Commands", NOTICE.format(source="the commands in cli/"), COMMANDS_OPENING]
    found = {name: list(leaves(name, typer.main.get_group(_app(name)).commands[name])) for name in COMMANDS}
    rows = [
        (panel, ", ".join(f"[`{each}`](#{each.replace(' ', '-')})" for each, _ in found[name]), summary)
        for name, (panel, _, summary) in COMMANDS.items()
    ]
    parts.append(table(("Group", "Command", "What it does"), rows))
    for commands in found.values():
        for name, command in commands:
            parts += command_section(name, command)
    return "\n\n".join(parts) + "\n"


def leaves(name: str, command: Any) -> Iterator[tuple[str, Any]]:
    if not hasattr(command, "commands"):
        yield name, command
        return
    for word, each in command.commands.items():
        yield from leaves(f"{name} {word}", each)


def command_section(name: str, command: Any) -> list[str]:
    shown = [each for each in command.params if not each.hidden]
    arguments = [each for each in shown if each.param_type_name == "argument"]
    usage = ["fixbox", name, *["[OPTIONS]"] * (shown != arguments), *map(spelling, arguments)]
    parts = [f"## {name}", f"`{' '.join(usage)}`", inspect.cleandoc(command.help)]
    if shown:
        parts.append(table(("Takes", "Meaning"), [(f"`{spelling(each)}`", meaning(each)) for each in shown]))
    return parts


def spelling(parameter: Any) -> str:
    value = parameter.metavar or parameter.name.upper()
    if parameter.param_type_name == "argument":
        value += "..." if parameter.nargs == -1 and not value.endswith("...") else ""
        return value if parameter.required or value.startswith("[") else f"[{value}]"
    names = ", ".join(parameter.opts + parameter.secondary_opts)
    return names if parameter.is_flag else f"{names} {value}"


def meaning(parameter: Any) -> str:
    default = parameter.default
    if isinstance(default, bool):
        default = parameter.opts[0] if default else None
    choices = one_of(parameter.type_descriptor.choices or ())
    return f"{parameter.help or ''} {choices} {f'Default: `{default}`.' if default else ''}"


def one_of(choices: Iterable[object]) -> str:
    words = ", ".join(f"`{word}`" for word in choices)
    return f"Values: {words}." if words else ""


def settings_page() -> str:
    parts = ["# Settings", NOTICE.format(source="the docstrings in pipeline/config/"), SETTINGS_OPENING]
    operators = [key for key in Policy.model_fields if key not in RepositoryFile.model_fields]
    service = [key for key in Settings.model_fields if key not in (*Policy.model_fields, "home")]
    parts += ["## Policy", POLICY_OPENING, *sections(list(RepositoryFile.model_fields))]
    parts += ["## The operator's policy", OPERATORS_OPENING, *sections(operators)]
    parts += ["## The installation", "These stand in `config.toml`.", *sections(service)]
    return "\n\n".join(parts) + "\n"


def sections(keys: list[str]) -> Iterator[str]:
    """One table of the plain keys, then one for each TOML table."""
    headings = ("Key", "Default", "Meaning")
    tables = {
        key: value for key in keys if isinstance(value := Settings.model_fields[key].default, BaseModel)
    }
    yield table(headings, rows_of(Settings, [key for key in keys if key not in tables], "", {Settings}))
    for key, value in tables.items():
        yield f"### `[{key}]`"
        if page := EXPLAINED_IN.get(key):
            yield f"Explained in [{page.partition('#')[0]}]({page})."
        yield table(headings, rows_of(type(value), type(value).model_fields, f"{key}.", {type(value)}))


def rows_of(
    model: type[BaseModel], keys: Iterable[str], prefix: str, listed: set[type[BaseModel]]
) -> Iterator[tuple[str, str, str]]:
    """A kind of table that several keys take is spelled out under the first of them."""
    for key in keys:
        field = model.model_fields[key]
        choices = one_of(word for part in parts_of(field.annotation) for word in words_of(part))
        said = f"{description(model, key)} {choices}"
        if not isinstance(field.default, BaseModel):
            yield f"`{prefix}{key}`", "required" if field.is_required() else as_toml(field.default), said
        for inner in parts_of(field.annotation):
            is_model = inspect.isclass(inner) and issubclass(inner, BaseModel)
            if is_model and not any(issubclass(each, inner) for each in listed):
                listed.add(inner)
                name = "NAME." if get_origin(field.annotation) is dict else ""
                yield from rows_of(inner, inner.model_fields, f"{prefix}{key}.{name}", listed)


def parts_of(annotation: Any) -> Iterator[Any]:
    yield annotation
    for inner in get_args(annotation)[: 1 if get_origin(annotation) is Annotated else None]:
        yield from parts_of(inner)


def words_of(annotation: Any) -> tuple[str, ...]:
    return get_args(annotation) if get_origin(annotation) is Literal else ()


def as_toml(value: object) -> str:
    if value in (None, (), {}):
        return "none"
    return f"`{value if isinstance(value, str) else json.dumps(value)}`"


def description(model: type[BaseModel], key: str) -> str:
    owner = next(each for each in model.__mro__ if key in inspect.get_annotations(each))
    return docstrings(owner).get(key, "")


@cache
def docstrings(model: type) -> dict[str, str]:
    """Pydantic can read these too, but would then parse the source at every start."""
    body = ast.parse(textwrap.dedent(inspect.getsource(model))).body[0].body
    return {
        field.target.id: after.value.value
        for field, after in pairwise(body)
        if isinstance(field, ast.AnnAssign) and isinstance(after, ast.Expr)
    }


PAGES = {"commands.md": commands_page, "settings.md": settings_page}

if __name__ == "__main__":
    for file, page in PAGES.items():
        (DOCS / file).write_text(page())
