"""Whether coloured text can be read against its background."""

import re

_NEAR_WHITE = re.compile(
    "white|whitesmoke|snow|ivory|azure|ghostwhite|floralwhite|mintcream|seashell|aliceblue|honeydew|linen|"
    "oldlace|lavenderblush|cornsilk|beige|lightyellow|lightcyan|lemonchiffon|lightgoldenrodyellow"
)
_LEAST_DIFFERENCE = 48
_LONGEST = 100


def legible(colour: str | None, background: str | None) -> bool:
    """None is Jira's own dark text or white page. What cannot be understood is taken to hide."""
    if max(len(colour or ""), len(background or "")) > _LONGEST:
        return False
    ink, paper = _shade(colour or "#172b4d"), _shade(background or "white")
    if ink is None or paper is None:
        return False
    if isinstance(ink, str) or isinstance(paper, str):
        return ink != paper and not (isinstance(ink, str) and background and paper != (255, 255, 255))
    return max(abs(a - b) for a, b in zip(ink, paper, strict=True)) >= _LEAST_DIFFERENCE


def _shade(colour: str) -> tuple[int, ...] | str | None:
    colour = colour.strip().lower()
    if _NEAR_WHITE.fullmatch(colour):
        return (255, 255, 255)
    if colour == "black":
        return (0, 0, 0)
    if digits := re.fullmatch(r"#?([0-9a-f]{3}|[0-9a-f]{6})", colour):
        return tuple(
            bytes.fromhex(digits[1] if len(digits[1]) == 6 else re.sub(".", r"\g<0>\g<0>", digits[1]))
        )
    return colour if colour.isalpha() and colour != "transparent" else None
