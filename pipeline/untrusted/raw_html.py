"""What a browser shows of the HTML inside Markdown, in time that grows only with its length."""

import html
import re

from pipeline.untrusted.dropped import Dropped

_PIECE = re.compile(
    r"<!--(?:-?>|(?P<comment>.*?)(?:--!?>|\Z))"
    r"|(?P<declaration><!\[CDATA\[.*?(?:\]\]>|\Z)|<\?.*?(?:\?>|\Z)|<(?:!|/(?![A-Za-z]))[^>]*+>?)"
    r"""|<(?P<closing>/)?(?P<name>[A-Za-z][^\s/>]*+)"""
    r"""(?P<attributes>(?:=\s*+"[^"]*+"?|=\s*+'[^']*+'?|[^>])*+)>?"""
    r"|(?P<text><?[^<]*+)",
    re.DOTALL,
)
_SOURCE = re.compile(r"""\ssrc=["']?([^\s"']+)""", re.IGNORECASE)
_ENTITY = re.compile(r"&(?:#[0-9]{1,8}|#[xX][0-9a-fA-F]{1,8}|[A-Za-z][A-Za-z0-9]{1,31});")


def _names(names: str) -> frozenset[str]:
    return frozenset(names.split())


_SHOWN_AS_TYPED = _names("title textarea style xmp iframe noembed noframes script plaintext")
_CONTENT_UNSEEN = _names("svg math noscript template rp video audio object canvas datalist")
_TALKED_ABOUT = _CONTENT_UNSEEN | _names(
    "article aside body button dialog embed fieldset footer form head header html input label link main "
    "menu meta nav option progress section select slot time track"
)
"""Elements that people name in a sentence, as in "the <canvas> stays blank"."""
_BREAKS = _names("br p div li tr hr h1 h2 h3 h4 h5 h6 dt dd details summary")
_CODE = _names("code tt kbd samp")
_FORMATTING = _names(
    "a b i u s em strong del ins strike sub sup span small mark q var ul ol dl table thead tbody tfoot "
    "td th caption picture source img ruby rt abbr cite figure figcaption"
)


def decode_entities(text: str) -> str:
    return _ENTITY.sub(lambda entity: html.unescape(entity.group()), text)


def visible_text(source: str, dropped: Dropped) -> str:
    shown: list[str] = []
    unseen: list[str] = []
    hidden_by: list[str] = []
    quotes = 0
    pieces = list(_PIECE.finditer(source))
    last_closed = {piece["name"].lower(): piece.start() for piece in pieces if piece["closing"]}
    for piece in pieces:
        name = (piece["name"] or "").lower()
        text = ""
        if piece["text"] is not None:
            text = decode_entities(piece["text"])
        elif not name:
            dropped.add("HTML comment", piece["comment"] or piece["declaration"] or "")
        elif name in _SHOWN_AS_TYPED and not piece["attributes"].strip():
            text = piece.group()
        elif name in _TALKED_ABOUT and last_closed.get(name, -1) < piece.start() and _in_a_sentence(piece):
            text = f"<{name}>"
            if piece["attributes"].strip(" /"):
                dropped.add("HTML tag", decode_entities(piece.group()))
        elif name in _CONTENT_UNSEEN:
            if not piece["closing"]:
                hidden_by.append(name)
            elif hidden_by[-1:] == [name]:
                hidden_by.pop()
        elif name == "blockquote":
            quotes = max(0, quotes + (-1 if piece["closing"] else 1))
            text = "\n\n"
        else:
            text = _stand_in(name)
            if name == "img" and (address := _SOURCE.search(piece["attributes"])) and not hidden_by:
                dropped.images.append(decode_entities(address[1]))
            if piece["attributes"].strip(" /") or not (text or name in _FORMATTING):
                dropped.add("HTML tag", decode_entities(piece.group()))
        (unseen if hidden_by else shown).append(text.replace("\n", "\n> ") if quotes else text)
    dropped.add("hidden HTML", "".join(unseen))
    return "".join(shown)


def _in_a_sentence(tag: re.Match[str]) -> bool:
    """With words, and no markup, after it on its line; or at the end of a line of words."""
    before, after = tag.string[tag.start() - 1 : tag.start()], tag.string[tag.end() : tag.end() + 1]
    return after not in ("<", "\n") or (after == "\n" and before == " ")


def _stand_in(name: str) -> str:
    if name in _BREAKS:
        return "\n"
    if name in _CODE:
        return "`"
    return {"pre": "\n````\n", "img": "[image]", "td": " ", "th": " "}.get(name, "")
