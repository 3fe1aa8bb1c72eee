"""What a conversation points to: uploads, and the same repository's issues and lines. No more is fetched."""

import html
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime, timedelta
from functools import cached_property, partial
from typing import TYPE_CHECKING, Protocol
from urllib.parse import unquote, urlsplit

from pipeline.config.files import as_text
from pipeline.config.settings import Settings
from pipeline.errors import UsageError
from pipeline.git.mirror import MissingRef
from pipeline.github.client.errors import REFUSALS
from pipeline.github.client.records import RepositoryInfo
from pipeline.untrusted.context import marked
from pipeline.untrusted.conversation import (
    LARGEST_FILE,
    MOST_FILES,
    QUOTE_IT,
    TOO_LARGE,
    TOO_MANY,
    Exhibit,
    Gap,
)
from pipeline.untrusted.dropped import Cleaned
from pipeline.untrusted.incoming import clean_markdown, clean_plain
from pipeline.untrusted.markdown import fenced

if TYPE_CHECKING:  # slow to import
    from pipeline.github.client.repository import RepositoryClient

RECENT_EDIT = timedelta(minutes=1)
_MOST = {"upload": MOST_FILES, "issue": 5, "lines": 8}

_ELSEWHERE = Gap("a link into another repository", QUOTE_IT)
_FOREIGN_IMAGE = Gap("an image that is kept outside GitHub", "upload it to a comment")
_UNREACHABLE = Gap("an upload that GitHub would not hand over", "paste what matters of it into a comment")
_MISSING = Gap("a link that leads nowhere", "correct it")
_CHANGED = Gap(
    "a linked issue that an outsider changed around the time of the request", "read it, and ask again"
)

_CODE = re.compile(r"(?<!`)(`{1,20}+)(?!`)(?s:.*?)\1")
_ADDRESS = re.compile(r"https?://[^\s<>`]*[^\s<>`.,;:!?)'\"*]")
_REFERENCE = re.compile(r"(?<![\w/&#.-])(?P<repository>[\w.-]{1,100}/[\w.-]{1,100})?#(?P<number>\d{1,9})\b")
_UPLOAD = re.compile(
    r"/(?:user-attachments|(?P<repository>[\w.-]+/[\w.-]+))/"
    r"(?:files/\d+/(?P<name>\w[\w.%+-]*)|assets/(?:\d+/)?(?P<id>[0-9a-f-]{36}))"
)
_IN_A_REPOSITORY = re.compile(
    r"/(?P<repository>[\w.-]+/[\w.-]+)/(?:(?:issues|pull)/(?P<number>\d{1,9})(?:[/#?].*)?"
    r"|blob/(?P<place>[^#?]+)(?:\?[^#]*)?#L(?P<first>\d{1,7})(?:C\d+)?(?:-L(?P<last>\d{1,7})(?:C\d+)?)?)"
)
_IMAGE_HOSTS = ("user-images.githubusercontent.com", "private-user-images.githubusercontent.com")


class RepositoryView(Protocol):
    """What reading a conversation needs of the forge."""

    settings: Settings

    @property
    def api(self) -> "RepositoryClient": ...

    @property
    def info(self) -> RepositoryInfo: ...

    @property
    def own_login(self) -> str: ...

    @property
    def sees_images(self) -> bool: ...

    def read(self, ref: str, path: str) -> bytes | None: ...

    def outside_editor(self, number: int, since: datetime) -> str | None: ...


class Exhibits:
    def __init__(self, repository: RepositoryView, number: int, is_pull: bool, at: datetime) -> None:
        self._repository, self._number, self._is_pull, self._at = repository, number, is_pull, at
        self._site = repository.settings.github.git_url

    def named_in(self, texts: Sequence[Cleaned]) -> Iterator[Exhibit]:
        seen: set[str] = set()
        counts: Counter[str] = Counter()
        for text in texts:
            for address in self._addresses(text):
                found = self._lead(address, is_image=address in text.images)
                if found and (found[1] or address) not in seen:
                    sort, name, read = found
                    seen.add(name or address)
                    counts[sort] += 1
                    if counts[sort] <= _MOST.get(sort, 0):
                        yield Exhibit(name, read(), address)
                    else:
                        yield Exhibit(name, TOO_MANY if sort in _MOST else read(), address)

    def _addresses(self, text: Cleaned) -> list[str]:
        prose = _CODE.sub(" ", text.text)
        references = [
            f"{self._site}/{each['repository'] or self._repository.info.full_name}/issues/{each['number']}"
            for each in _REFERENCE.finditer(_ADDRESS.sub(" ", prose))
        ]
        return [*text.images, *text.links, *_ADDRESS.findall(prose), *references]

    def _lead(
        self, address: str, *, is_image: bool
    ) -> tuple[str, str, Callable[[], str | bytes | Gap]] | None:
        """Its sort, its name, and how to read it."""
        path = address.removeprefix(self._site) if address.startswith(f"{self._site}/") else ""
        found = _UPLOAD.fullmatch(path) or _IN_A_REPOSITORY.fullmatch(path)
        if found is None:
            if self._site == "https://github.com" and address.startswith(f"https://{_IMAGE_HOSTS[0]}/"):
                return "upload", f"the image {address[-12:]}", partial(self._upload, address, None)
            return ("gap", "", lambda: _FOREIGN_IMAGE) if is_image else None
        if found["repository"] and found["repository"].lower() != self._repository.info.full_name.lower():
            return "gap", found["repository"], lambda: _ELSEWHERE
        if is_image and not (found.re is _UPLOAD and found["id"]):  # it shows as a broken image, and no more
            return "gap", "", lambda: _MISSING
        if found.re is _UPLOAD:
            name = f"the file {unquote(found['name'])}" if found["name"] else f"the upload {found['id'][:8]}"
            return "upload", name, partial(self._upload, address, found["id"])
        if found["number"]:
            number = int(found["number"])
            return (
                None
                if number == self._number
                else ("issue", f"linked #{number}", partial(self._issue, number))
            )
        first, last = sorted((int(found["first"]), int(found["last"] or found["first"])))
        place = unquote(found["place"])
        return "lines", f"lines {first} to {last} of {place}", partial(self._lines, place, first, last)

    def _upload(self, address: str, id: str | None) -> bytes | Gap:
        from pipeline.github.client.uploads import download_upload  # slow to import

        signed = next((each for each in self._signed_images if id in each), None) if id else None
        data = download_upload(self._repository.settings, signed or address, LARGEST_FILE)
        return _UNREACHABLE if data is None else TOO_LARGE if len(data) > LARGEST_FILE else data

    @cached_property
    def _signed_images(self) -> list[str]:
        """The images of a private repository are to be had only at the addresses in its rendered pages."""
        page = self._repository.api.issues.as_html(self._number, is_pull=self._is_pull)
        own = self._repository.settings.github.host
        sources = map(html.unescape, re.findall(r'<img [^<>]*?(?<=\s)src="(https?://[^"]+)"', page))
        return [each for each in sources if urlsplit(each).hostname in (*_IMAGE_HOSTS, own, f"media.{own}")]

    def _issue(self, number: int) -> str | Gap:
        try:
            issue = self._repository.api.issues.get(number)
        except REFUSALS:
            return _MISSING
        if f"/{self._repository.info.full_name.lower()}/" not in issue.url.lower():  # it was transferred
            return _ELSEWHERE
        if issue.created_at > self._at or self._repository.outside_editor(number, self._at - RECENT_EDIT):
            return _CHANGED
        state = f"{'An open' if issue.is_open else 'A closed'} {'pull request' if issue.is_pull else 'issue'}"
        title, body = clean_plain(issue.title).text, marked(clean_markdown(issue.body))
        return f"{state} by {issue.author}: {title}\n\n{body}"

    def _lines(self, place: str, first: int, last: int) -> str | Gap:
        """A branch's name can hold slashes, so the address does not say where the path starts."""
        parts = place.split("/")
        for cut in range(1, min(len(parts), 4)):
            try:
                file = self._repository.read("/".join(parts[:cut]), "/".join(parts[cut:]))
            except (MissingRef, UsageError):
                continue
            return (file and numbered_lines(file, first, last)) or _MISSING
        return _MISSING


def numbered_lines(file: bytes, first: int, last: int) -> str:
    lines = list(enumerate(as_text(file).removesuffix("\n").split("\n"), 1))[max(first, 1) - 1 : last]
    return (
        fenced(clean_plain("\n".join(f"{number:>4}  {line}" for number, line in lines)).text) if lines else ""
    )
