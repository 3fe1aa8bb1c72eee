"""The comments, reviews and threads of an issue or a pull request, as they stood when a writer asked."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache, cached_property

from pipeline.git.mirror import MissingRef
from pipeline.github.client.records import Comment, InlineComment
from pipeline.github.exhibits import Exhibits, RepositoryView, numbered_lines
from pipeline.untrusted.context import Context, build_context
from pipeline.untrusted.conversation import EDITED, QUOTE_IT, CleanReport, Gap, Posting, ReviewThread, Voice
from pipeline.untrusted.dropped import Cleaned
from pipeline.untrusted.incoming import clean_markdown, clean_plain
from pipeline.untrusted.markdown import fenced

SUBMITTING = timedelta(seconds=5)
"""Submitting a review may touch its comments a moment after the review's own time."""
ANSWER_MARKER = "answer:"
LINES_ABOVE = 3

_OUTSIDER = Gap(
    "a comment by someone without write access", f"{QUOTE_IT}, or reply in the thread that it began"
)
_BOT = Gap("a comment by a bot", _OUTSIDER.remedy)


@dataclass(frozen=True)
class Occasion:
    """Where and when a request was made."""

    number: int
    is_pull: bool
    at: datetime
    thread: int | None = None
    review: int | None = None
    told_apart: Collection[int] = ()
    """The comments and reviews whose words are the request's own instructions."""


class Discussion:
    def __init__(self, repository: RepositoryView, occasion: Occasion) -> None:
        self._repository, self._occasion = repository, occasion
        self._api = repository.api
        self._can_write = cache(self._api.can_write)

    def context(
        self, report: CleanReport | None, instructions: Sequence[Cleaned] = (), *, images: bool = True
    ) -> Context:
        occasion = self._occasion
        exhibits = Exhibits(self._repository, occasion.number, occasion.is_pull, occasion.at)
        return build_context(
            report,
            self._remarks(),
            self._threads(),
            exhibits=lambda texts: exhibits.named_in([*instructions, *texts]),
            sees_images=images and self._repository.sees_images,
        )

    def threads_opened_to_us(self, by: str) -> list[int]:
        """Where this person has spoken since Fixbox did. A command in a thread means its review's alone."""
        occasion, found = self._occasion, []
        for id, comments in self._inline.items():
            ours = [index for index, each in enumerate(comments) if self._is_own(each)]
            theirs = [each for each in comments[max(ours, default=-1) + 1 :] if each.author == by]
            if any(not occasion.thread or each.review_id == occasion.review for each in theirs):
                found.append(id)
        return found

    def _remarks(self) -> list[Posting]:
        number = self._occasion.number
        comments = [
            each
            for each in self._api.issues.comments(number)
            if not self._is_own(each) or each.body.startswith(f"<!-- fixbox:{ANSWER_MARKER}")
        ]
        for review in self._api.pulls.reviews(number) if self._occasion.is_pull else ():
            at = review.submitted_at
            comments.append(Comment(review.id, review.author, review.is_bot, review.body, "", at, at))
        said = [each for each in comments if each.body.strip() and each.id not in self._occasion.told_apart]
        in_order = sorted(said, key=lambda each: each.created_at)
        return [self._remark(each) for each in in_order if each.created_at <= self._occasion.at]

    @cached_property
    def _inline(self) -> dict[int, list[InlineComment]]:
        threads: dict[int, list[InlineComment]] = {}
        for each in self._api.pulls.inline_comments(self._occasion.number) if self._occasion.is_pull else ():
            if each.created_at <= self._deadline(each):
                threads.setdefault(each.thread_id, []).append(each)
        return threads

    def _threads(self) -> list[ReviewThread]:
        resolved = self._api.pulls.resolved_threads(self._occasion.number) if self._inline else set()
        resolved.discard(self._occasion.thread or 0)
        threads = []
        for number, (id, (first, *replies)) in enumerate(self._inline.items(), 1):
            # A writer who replies has read the comment that began the thread, as it stood then.
            vouched = any(
                each.created_at >= first.updated_at and self._can_write(each.author) for each in replies
            )
            remarks = (self._remark(first, vouched=vouched), *map(self._remark, replies))
            is_read = id not in resolved and any(isinstance(each.voice, Voice) for each in remarks)
            outdated = first.original_lines and not first.lines
            threads.append(
                ReviewThread(
                    id=id,
                    number=number,
                    path=first.path,
                    lines=first.lines or first.original_lines,
                    code=self._code_under(first) if is_read else "",
                    remarks=remarks,
                    outdated_since=first.original_commit if outdated else None,
                    resolved=id in resolved,
                )
            )
        return threads

    def _code_under(self, comment: InlineComment) -> str:
        """A hunk ends at the comment's last line, but need not reach back to its first."""
        if comment.original_lines is None:
            return ""
        first, last = comment.original_lines
        hunk = comment.diff_hunk.split("\n")[1:]
        other_side = "+" if comment.on_removed_lines else "-"
        own = [index for index, line in enumerate(hunk) if not line.startswith((other_side, "\\"))]
        if len(own) <= last - first and comment.original_commit and not comment.on_removed_lines:
            with suppress(MissingRef):
                if file := self._repository.read(comment.original_commit, comment.path):
                    return numbered_lines(file, first, last)
        start = own[-(last - first + 1 + LINES_ABOVE) :][:1]
        return fenced(clean_plain("\n".join(hunk[start[0] :])).text, "diff") if start else ""

    def _remark(self, comment: Comment, *, vouched: bool = False) -> Posting:
        voice: Voice | Gap
        body = comment.body
        if self._is_own(comment):
            voice, body = Voice.OWN, body.partition("\n")[2].partition("<sub>")[0]
        elif comment.updated_at > self._deadline(comment):
            voice = EDITED
        elif self._can_write(comment.author):
            voice = Voice.WRITER
        else:
            voice = Voice.VOUCHED if vouched else _BOT if comment.is_bot else _OUTSIDER
        text = Cleaned(body) if isinstance(voice, Gap) else clean_markdown(body)
        kind = "inline" if isinstance(comment, InlineComment) else "comment" if comment.url else "review"
        return Posting(
            f"{kind}:{comment.id}", comment.author, Cleaned(text.text) if voice is Voice.OWN else text, voice
        )

    def _deadline(self, comment: Comment) -> datetime:
        in_the_review = isinstance(comment, InlineComment) and comment.review_id == self._occasion.review
        return self._occasion.at + (SUBMITTING if in_the_review else timedelta())

    def _is_own(self, comment: Comment) -> bool:
        return comment.author == self._repository.own_login and comment.body.startswith("<!-- fixbox:")
