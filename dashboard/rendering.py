"""The pages' templates, the filters they use, and their static files."""

import hashlib
import re
import time
from datetime import UTC, datetime
from functools import cache
from importlib.resources import files
from typing import Any
from urllib.parse import urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape
from starlette.requests import Request
from starlette.responses import Response

from dashboard.prose import markdown
from dashboard.visible import marked, spelt
from pipeline.gates import wording
from pipeline.store.statistics import Bill

_MEDIA = {"css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}


def render(template: str, /, **values: Any) -> str:
    return _environment().get_template(template).render(**values)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("templates", "pages"),
        undefined=StrictUndefined,
        autoescape=True,
        finalize=_shown,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    filters = (
        marked,
        sentence,
        markdown,
        verbatim,
        gist,
        ago,
        moment,
        duration,
        money,
        cost,
        percent,
        count,
        compact,
        web_url,
        query,
    )
    environment.filters.update({each.__name__: each for each in filters})
    environment.globals["wording"] = wording
    environment.globals["assets"] = hashlib.sha256(b"".join(_assets().values())).hexdigest()[:12]
    return environment


def _shown(value: object) -> object:
    """Every value passes here, so no template can forget it."""
    return spelt(value) if isinstance(value, str) and not isinstance(value, Markup) else value


@cache
def _assets() -> dict[str, bytes]:
    found = sorted((files("dashboard") / "static").iterdir(), key=lambda file: file.name)
    return {file.name: file.read_bytes() for file in found if file.name.rpartition(".")[2] in _MEDIA}


async def asset(request: Request) -> Response:
    if (name := request.path_params["name"]) not in _assets():
        return Response(status_code=404)
    lasting = {"cache-control": "public, max-age=31536000, immutable"}  # the address carries a hash
    return Response(_assets()[name], headers=lasting, media_type=_MEDIA[name.rpartition(".")[2]])


def sentence(text: str) -> Markup:
    """Our own sentences put names and commands in backticks."""
    return Markup(re.sub(r"`([^`\n]+)`", r"<code>\1</code>", str(escape(spelt(text)))))


def verbatim(text: str) -> Markup:
    """For a box whose text is sent back, and so must not be spelt out."""
    return escape(text)


def gist(failure: str) -> str:
    """The line of a test's failure that says most."""
    lines = [line.strip() for line in failure.split("\n") if line.strip()]
    starts = (r"E |[\w.]*(Error|Exception)\b.|panic", r"assert")
    telling = (line for start in starts for line in lines if re.match(start, line))
    return next(telling, lines[0] if lines else "").removeprefix("E ").strip()


def moment(at: datetime | float, layout: str = "%Y-%m-%d %H:%M:%S UTC") -> str:
    return _utc(at).strftime(layout)


def ago(at: datetime | float, *, exact: bool = False) -> Markup:
    past = time.time() - _utc(at).timestamp()
    size, unit = next(
        (pair for pair in ((86_400, "day"), (3600, "hour")) if abs(past) >= pair[0]), (60, "min")
    )
    amount = round(abs(past) / size)
    span = f"{amount} min" if unit == "min" else count(amount, unit)
    words = "just now" if abs(past) < 60 else f"{span} ago" if past > 0 else f"in {span}"
    if exact and 0 <= past < 120:
        words = f"{past:.0f}s ago"
    iso = _utc(at).isoformat(timespec="seconds")
    return Markup('<time datetime="{}" title="{}">{}</time>').format(iso, moment(at), words)


def _utc(at: datetime | float) -> datetime:
    return at.astimezone(UTC) if isinstance(at, datetime) else datetime.fromtimestamp(at, UTC)


def duration(seconds: float | None) -> str:
    if seconds is None:
        return "\N{EN DASH}"
    if seconds < 9.95:
        return f"{seconds:.1f}s"
    minutes, rest = divmod(round(seconds), 60)
    if minutes < 60:
        return f"{minutes}m {rest:02}s" if minutes else f"{rest}s"
    hours, rest = divmod(minutes, 60)
    return f"{hours}h {rest:02}m" if hours < 48 else f"{hours // 24}d {hours % 24}h"


def money(usd: float) -> str:
    return "<$0.01" if 0 < usd < 0.005 else f"${usd:,.2f}"


def cost(bill: Bill) -> str:
    """Tokens with no price are never taken for free."""
    if not bill.unpriced_tokens:
        return money(bill.cost_usd)
    return f"{money(bill.cost_usd)}+" if bill.cost_usd else "No price"


def query(values: dict[str, object], **more: object) -> str:
    """The query of an address, without what is empty."""
    return urlencode({name: value for name, value in (values | more).items() if value}, safe="/")


def percent(rate: float | None) -> str:
    return "\N{EN DASH}" if rate is None else f"{rate:.0%}"


def count(number: int, noun: str = "", plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 or not noun else plural or noun + 's'}".strip()


def compact(number: int) -> str:
    for size, suffix in ((10**9, "B"), (10**6, "M"), (10**3, "k")):
        if number >= size:
            return f"{number / size:.1f}{suffix}"
    return str(number)


def web_url(url: str) -> str:
    return url if url.startswith(("https://", "http://")) else "#"
