"""Filling in a repository's pull request template. The rest of it, boxes included, is left for a person."""

import re

# A comment or a fence is matched whole, so that a heading inside one is passed over.
_PIECE = re.compile(
    r"<!--(?s:.*?)(?:-->|\Z)|^(?P<fence>```|~~~)(?s:.*?)(?:^(?P=fence)|\Z)"
    r"|^(?P<heading>#{1,6} (?:<!--.*?-->|(?!<!--).)*+$|\*\*[^*\n]++\*\*:? *$|\w[^\n]*+\n(?:={3,}|-{3,}) *$)"
    r"|^(?P<closes>(?:[-*] )?(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):? *"
    r"(?:#|(?<=[s:])(?=$|<!--)|(?<=[s:] )(?=$|<!--))"
    r"(?:(?!<!--).){0,40}?)(?= *(?:<!--|$))",
    re.MULTILINE | re.IGNORECASE,
)
_FOR_A_PERSON = re.compile(
    r"\b(types?|kinds?|checklist|screenshots?|breaking|release|user.facing|notes?|documentation)\b",
    re.IGNORECASE,
)
_FITS_UNDER = {
    "proof": [r"\b(test|verif|validat|qa\b)"],
    "link": [r"\b(related|linked|which)\b.*\b(issue|ticket)|^\W*(issues?|tickets?)\W*$"],
    "change": [
        r"summary|descri(ption|be)|overview",
        r"\bwhat\b|\bchanges?\b",
        r"\bwhy\b|motivation|purpose|context",
    ],
}
"""For each part, from the best fit to the worst."""
_OWN_HEADINGS = {"change": "Cause and change", "proof": "Proof"}


def compose(parts: dict[str, str], template: str) -> str:
    pieces = list(_PIECE.finditer(template))
    closes = [piece for piece in pieces if piece["closes"]]
    places = _places(
        [piece for piece in pieces if piece["heading"]], with_link=not closes and bool(parts["link"])
    )
    unplaced = [name for name in (*_OWN_HEADINGS, "link") if name not in places.values()]

    def fill(match: re.Match[str]) -> str:
        piece = match[0]
        if match["closes"]:  # left as it is, an example's number would close some other issue
            return parts["link"] if match.start() == closes[0].start() else ""
        if match["heading"]:
            return f"{piece}\n\n{parts[places[match.start()]]}\n" if match.start() in places else piece
        closer = f"\n{match['fence']}" if match["fence"] else "-->"
        return piece if piece.endswith(closer) else piece + closer  # left open, it would swallow the rest

    own = [f"### {heading}\n\n{parts[name]}" for name, heading in _OWN_HEADINGS.items() if name in unplaced]
    link = parts["link"] if "link" in unplaced and not closes else ""
    filled = _PIECE.sub(fill, template).strip()
    return "\n\n".join(filter(None, [parts["verdict"], *own, filled, link, parts["footer"]]))


def _places(headings: list[re.Match[str]], *, with_link: bool) -> dict[int, str]:
    """Which part goes under the heading at each position."""
    texts = {each.start(): re.sub(r"<!--.*?-->", "", each[0]) for each in headings}
    places: dict[int, str] = {}
    for name, patterns in _FITS_UNDER.items():
        fitting = (
            position
            for pattern in patterns
            for position, text in texts.items()
            if position not in places
            and re.search(pattern, text, re.IGNORECASE)
            and not _FOR_A_PERSON.search(text)
        )
        if (name != "link" or with_link) and (position := next(fitting, None)) is not None:
            places[position] = name
    return places
