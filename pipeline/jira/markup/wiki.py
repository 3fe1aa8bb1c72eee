"""Jira's wiki markup, as Markdown made of what a reader sees.

Emphasis is left as typed: a pasted stack trace is full of `_`, `*` and `-` that mean themselves.
"""

import re

from pipeline.jira.markup.colours import legible
from pipeline.untrusted.dropped import Dropped
from pipeline.untrusted.invisible import strip_invisible, strip_smuggled, unix_lines
from pipeline.untrusted.markdown import fenced, language_of, quoted, spanned, table
from pipeline.untrusted.raw_html import decode_entities

_MACRO = re.compile(
    r"\\[{]|\{\{\w++\}\}"
    r"|\{(?P<name>code|noformat|quote|panel|color|anchor|html|adf)(?::(?P<options>[^{}]*+))?\}"
    r"|^[ \t]*+(?P<fence>`{3,}+)(?P<label>[^`\n]*+)$",
    re.IGNORECASE | re.MULTILINE,
)
_INLINE = re.compile(
    r"\\(?P<escaped>[-{}\[\]!|*_+^~?#])"
    # Jira's editor sets markup off from its neighbours with braces: {{{}code{}}}, {*}bold{*}.
    r"|\{\{\{\}(?P<guarded>[^\n]{1,500}?)\{\}\}\}"
    r"|\{\{(?:\{\})?(?P<code>(?:\\[{}]|[^{}\n])++)(?:\{\})?\}\}"
    r"|\{(?P<emphasis>[-*_+^~]|\?\?)\}"
    r"|\[(?P<link>[^\[\]\n]++)\]"
    r"|!(?P<image>[^\s!|][^!|\n]*+)(?:\|(?P<options>[^!\n]*+))?!"
    r"|(?P<line_break>(?<!\S)\\\\(?!\S))"
    r"|\b[A-Za-z]:\\[^\s|\[!]*+"  # a Windows path, whose backslashes escape nothing
    r"|(?P<bar>\|\|?)"
)
_ADDRESS = re.compile(r"\s*(?:[a-z][a-z0-9+.-]*:|[#^/~]|www\.|[A-Z][A-Z0-9_]+-\d)", re.IGNORECASE)
_IMAGE = re.compile(r"^https?://|\.(?:png|jpe?g|gif|bmp|svg|webp|mp4|mov|webm)$", re.IGNORECASE)
_PREFIX = re.compile(r"[ \t]*+(?:h(?P<heading>[1-6])\.|(?P<quote>bq)\.|(?P<list>[*#]{1,20}|-)(?= )) *")
_CELL = "\0"


def wiki_to_markdown(source: str, dropped: Dropped) -> str:
    reader = _WikiReader(dropped)
    reader.read(unix_lines(source))
    return "\n\n".join(reader.blocks)


class _WikiReader:
    def __init__(self, dropped: Dropped) -> None:
        self.blocks: list[str] = []
        self._dropped = dropped
        self._prose: list[str] = []
        self._quoting = False
        self._colours: list[str] = []
        self._panel: dict[str, str] | None = None

    def read(self, source: str) -> None:
        position = 0
        while macro := _MACRO.search(source, position):
            name, options = (macro["name"] or "").lower(), macro["options"] or ""
            self._add_prose(source[position : macro.start() if name or macro["fence"] else macro.end()])
            position = macro.end()
            if macro["fence"] or name in ("code", "noformat", "html", "adf"):
                closer = rf"^[ \t]*+{macro['fence']}`*+[ \t]*+$" if macro["fence"] else rf"\{{{name}\}}"
                end = re.compile(closer, re.IGNORECASE | re.MULTILINE).search(source, position)
                self._verbatim(name, options or macro["label"] or "", source[position : end and end.start()])
                position = end.end() if end else len(source)
            elif name:
                self._switch(name, options)
        self._add_prose(source[position:])
        self._end_prose()

    def _switch(self, name: str, options: str) -> None:
        if name == "anchor":
            self._dropped.add("anchor", options)
        elif name == "color":
            self._colours[len(self._colours) - (not options) :] = [options] if options else []
        else:
            self._end_prose()
            if name == "quote":
                self._quoting = not self._quoting
            elif self._panel is not None and not options:
                self._panel = None
            else:
                self._panel = _options(options)
                self._add_prose(self._panel.get("title", "") + "\n")

    def _verbatim(self, name: str, options: str, content: str) -> None:
        if name in ("html", "adf"):
            self._dropped.add(f"{name} macro", content)
        elif self._shown(content):
            self._end_prose()
            language = language_of(_options(options).get("language") or options.partition("|")[0])
            if options.strip() != language:
                self._dropped.add("code block label", options)
            code = strip_smuggled(content.removeprefix("\n"), self._dropped.invisible)
            self._add_block(fenced(code, language))

    def _shown(self, text: str) -> bool:
        if legible(self._colours[-1] if self._colours else None, (self._panel or {}).get("bgcolor")):
            return True
        self._dropped.add("text coloured like its background", text)
        return False

    def _add_prose(self, text: str) -> None:
        if self._shown(text):
            self._prose.append(text)

    def _add_block(self, text: str) -> None:
        if text.strip():
            self.blocks.append(quoted(text) if self._quoting else text)

    def _end_prose(self) -> None:
        lines: list[str] = []
        rows: list[list[str]] = []
        for line in [*strip_invisible("".join(self._prose), self._dropped.invisible).split("\n"), ""]:
            if line.lstrip().startswith("|") and line.rstrip().endswith("|"):
                cells = self._inline(line.strip(), bar=_CELL).strip(_CELL).split(_CELL)
                rows.append([" ".join(self._final(cell).split()).replace("|", "\\|") for cell in cells])
                continue
            lines += [table(rows), ""] if rows else []
            rows = []
            lines.append(self._line(line))
        self._prose = []
        self._add_block(re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).strip("\n"))

    def _line(self, line: str) -> str:
        prefix = _PREFIX.match(line)
        text = self._final(self._inline(line[prefix.end() if prefix else 0 :])).rstrip()
        if not prefix:
            return text
        if prefix["heading"]:
            return f"{'#' * int(prefix['heading'])} {text}"
        if prefix["quote"]:
            return quoted(text) + "\n"
        *outer, own = ("1. " if mark == "#" else "- " for mark in prefix["list"])
        return " " * len("".join(outer)) + own + text

    def _final(self, text: str) -> str:
        return without_fences(strip_invisible(unix_lines(decode_entities(text)), self._dropped.invisible))

    def _inline(self, text: str, bar: str | None = None) -> str:
        def convert(piece: re.Match[str]) -> str:
            if code := piece["code"] or piece["guarded"]:
                return spanned(self._inline(code))
            if piece["link"]:
                return self._link(piece["link"])
            if piece["image"] and _IMAGE.search(piece["image"]):
                self._dropped.add("image", piece.group().strip("!"))
                return "[image]"
            if piece["line_break"]:
                return "\n"
            return piece["escaped"] or piece["emphasis"] or (piece["bar"] and bar) or piece.group()

        return _INLINE.sub(convert, text)

    def _link(self, link: str) -> str:
        label, _, rest = link.partition("|")
        if not rest and link.startswith("~"):
            return "@someone"
        if not _ADDRESS.match(rest):
            return f"[{link}]"
        if rest.partition("|")[0] != label or rest.partition("|")[2] not in ("", "smart-link", "smart-card"):
            self._dropped.add("link address", rest)
        return self._inline(label)


def without_fences(prose: str) -> str:
    """Prose must not open a code block, or the next real one would read as prose."""
    return re.sub(r"^([ \t]*+)(?=```|~~~)", r"\1\\", prose, flags=re.MULTILINE)


def _options(options: str) -> dict[str, str]:
    pairs = (option.partition("=") for option in options.split("|"))
    return {name.strip().lower(): value for name, _, value in pairs}
