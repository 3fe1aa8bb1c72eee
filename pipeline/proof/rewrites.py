"""Compares the assertions of each old test with those of the test that it became."""

import re
import time
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from itertools import pairwise

from pipeline.proof.assertions import EXAMPLES, TOP, Assertion, Routine
from pipeline.proof.claims import Grip, widens_a_bound
from pipeline.proof.findings import Loss, RoutineEdit
from pipeline.proof.syntax import TooIntricate, is_value
from pipeline.runs.evidence import ChangedExpectation

_ALIKE = 0.5
_REPORTS = re.compile(r"(?i)error|fatal|fail")


def compare_routines(
    old: Sequence[Routine], new: Sequence[Routine], written: Collection[str], deadline: float
) -> list[RoutineEdit]:
    """`written` holds the words of every line that the patch wrote."""
    helpers = _asserting(old) | _asserting(new)
    # A function of this name that is new and checks nothing stands in for the real assertion.
    hollow = {one.name for one in new if not one.titled} - {one.name for one in old} - helpers
    old, new = [_settled(one, helpers, ()) for one in old], [_settled(one, helpers, hollow) for one in new]
    pairs, removed, added = _same_named(old, new)
    mentions = Counter(word for one in new for word in one.words)
    runs = [one for one in new if one.titled or mentions[one.name] > 1 or "test" in _head(one)]
    gained = _keys(runs) - _keys(old)
    comparer = _Comparer(gained, written, deadline)
    bodies = {_body(one) for one in old if _live(one)}
    # A test may hand its name to a new one, and live on under another.
    renamed = {(one.path, one.scope, _body(one)): one for one in added if one.titled or _is_a_test(one)}
    edits = []
    for was, now in pairs:
        edit = _unless_a_copy(comparer.edit(was, now), was, now, bodies)
        heir = renamed.get((was.path, was.scope, _body(was))) if edit.losses else None
        edits.append(replace(edit, losses=()) if heir else edit)
    edits += [comparer.successor(was, added) for was in removed]
    return edits


def _is_a_test(routine: Routine) -> bool:
    return routine.name.startswith(("test_", "Test")) or routine.words[:2] == ("@", "Test")


def _body(routine: Routine) -> tuple[str, ...]:
    return tuple(word for word in routine.words if word not in (routine.name, f'"{routine.name}'))


def _unless_a_copy(
    edit: RoutineEdit, was: Routine, now: Routine, bodies: Collection[tuple[str, ...]]
) -> RoutineEdit:
    """A test that has become a copy of another adds nothing to it."""
    if edit.losses or not edit.changes or _body(now) == _body(was) or _body(now) not in bodies:
        return edit
    first = edit.changes[0]
    loss = Loss(first.line, first.before, "gave way to a copy of another test's", final=False)
    return replace(edit, losses=(loss,), kept=False)


def _head(routine: Routine) -> str:
    return " ".join((routine.name, *routine.words[:8])).lower()


def _asserting(some: Sequence[Routine]) -> set[str]:
    """The names of those that can fail, by themselves or through others."""
    found: set[str] = set()
    for _ in range(4):
        found |= {
            routine.name
            for routine in some
            if any(not one.idle and (one.certain or one.calls & found) for one in routine.assertions)
        }
    return found


def _settled(routine: Routine, helpers: Collection[str], hollow: Collection[str]) -> Routine:
    assertions = [
        replace(one, idle="calls a function that checks nothing")
        if any(name in hollow for name in one.calls) and one.certain
        else one
        for one in routine.assertions
        if one.certain or any(name in helpers for name in one.calls)
    ]
    return replace(routine, assertions=assertions)


def _live(routine: Routine) -> list[Assertion]:
    return [one for one in routine.assertions if not one.idle]


def _keys(some: Iterable[Routine]) -> Counter[tuple[str, ...]]:
    return Counter(one.words for routine in some for one in _live(routine))


def _same_named(
    old: Sequence[Routine], new: Sequence[Routine]
) -> tuple[list[tuple[Routine, Routine]], list[Routine], list[Routine]]:
    """The pairs, then the old and the new routines that are left over."""
    pairs = []
    for facts in (("path", "scope", "name", "words"), ("path", "scope", "name"), ("path", "name"), ("name",)):
        waiting = defaultdict(list)
        for routine in reversed(new):
            waiting[tuple(getattr(routine, fact) for fact in facts)].append(routine)
        left = []
        for routine in old:
            twins = waiting[tuple(getattr(routine, fact) for fact in facts)]
            if twins and ("path" in facts or routine.name not in (TOP, EXAMPLES)):
                pairs.append((routine, twins.pop()))
            else:
                left.append(routine)
        old, new = left, [routine for twins in waiting.values() for routine in twins]
    return pairs, list(old), list(new)


def _without(these: Sequence[Assertion], those: Sequence[Assertion]) -> list[Assertion]:
    spare = Counter(one.words for one in those)
    left = []
    for one in these:
        spare[one.words] -= 1
        if spare[one.words] < 0:
            left.append(one)
    return left


def _terms(found: Iterable[str]) -> set[str]:
    return {word for word in found if is_value(word) or word.isidentifier()}


def _values(found: Iterable[str]) -> set[str]:
    """Its strings and numbers. A string with a space in it may be only a message."""
    values = {word for word in found if is_value(word)}
    return {value for value in values if " " not in value} or values


def _calls(found: Sequence[str]) -> Counter[str]:
    return Counter(word for word, following in pairwise(found) if following == "(")


def _likeness(one: Iterable[str], other: Iterable[str]) -> float:
    ours, theirs = _terms(one), _terms(other)
    return 2 * len(ours & theirs) / (len(ours) + len(theirs) or 1)


def _loosens(was: Assertion, now: Assertion) -> bool:
    if was.incidental or not was.certain or not now.certain:
        return False
    if now.demands < was.demands and (
        set(now.words) < set(was.words) or not {"or", "||"}.isdisjoint(set(now.words) - set(was.words))
    ):
        return True
    # Counted, since the expected value may be one of the arguments too.
    kept = [now.words.count(value) >= was.words.count(value) for value in _values(was.words)]
    if now.grip is Grip.TRUTHY and kept and all(kept):
        return False  # The comparison has moved into a function.
    before = Grip.TRUTHY if was.grip is Grip.EMPTY else was.grip
    return now.grip < before or widens_a_bound(was.words, now.words)


class _Comparer:
    def __init__(self, gained: Counter[tuple[str, ...]], written: Collection[str], deadline: float) -> None:
        self.gained, self.written, self.deadline = gained, written, deadline

    def _likeness(self, one: Iterable[str], other: Iterable[str]) -> float:
        if time.monotonic() > self.deadline:
            raise TooIntricate
        return _likeness(one, other)

    def successor(self, was: Routine, added: Sequence[Routine]) -> RoutineEdit:
        """A routine whose name is gone was renamed, was folded into another, or was deleted."""
        body = _body(was)
        ranked = sorted(added, key=lambda now: -self._likeness(body, now.words))
        values = _values(word for one in _live(was) for word in one.words) or _values(body)
        calls = set(_calls(body))
        for now in ranked[:3]:
            edit = self.edit(was, now)
            holds = all(value in now.words or value in self.written for value in values)
            if holds and len(calls - set(now.words)) <= len(calls) // 4 and not edit.losses:
                return replace(edit, kept=True)
        # The likeness may be chance. If it is, the runs show that a test is gone.
        alike = [self.edit(was, now) for now in ranked[:3] if self._likeness(body, now.words) >= _ALIKE]
        if alike := [edit for edit in alike if not any(loss.final for loss in edit.losses)]:
            return replace(alike[0], losses=(), kept=False, rivals=[one.successor or "" for one in alike[1:]])
        return RoutineEdit(was.path, was.scope, was.name, was.path)

    def edit(self, was: Routine, now: Routine) -> RoutineEdit:
        before, after = _live(was), _live(now)
        gone, came = _without(before, after), _without(after, before)
        idle = _without([one for one in now.assertions if one.idle], [o for o in was.assertions if o.idle])
        losses, changes = [], []
        if not came:
            free = [one for one in before if not one.guarded and not one.incidental]
            still = _without(_without(free, gone), [one for one in after if not one.guarded])
            for one in still[:1]:
                line = next((twin.line for twin in after if twin.words == one.words), now.line)
                losses.append(Loss(line, one.text, "now runs only under a condition", final=False))
        remains = any(not one.incidental for one in after) or (bool(after) and bool(came))
        same_steps = all(_REPORTS.search(name) for name in _calls(was.words) - _calls(now.words))
        twins = self._twins(gone, [*came, *idle])
        spare = [one for one in came if all(one is not twin for twin in twins.values())]
        general = bool(spare) or any(
            not twin.idle and len(_values(twin.words)) < len(_values(gone[index].words))
            for index, twin in twins.items()
        )
        for index, one in enumerate(gone):
            twin, moved = twins.get(index), remains and self.gained[one.words]
            if twin and twin.idle:
                losses.append(Loss(twin.line, one.text, f"now {twin.idle}"))
            elif twin is None and (
                moved or self._handed_up(one, was) or (general and self._absorbed(one, came))
            ):
                continue
            elif twin := twin or (spare.pop(0) if spare and not one.incidental else None):
                changes.append(
                    ChangedExpectation(path=now.path, line=twin.line, before=one.text, after=twin.text)
                )
                if _loosens(one, twin) and all(_loosens(one, other) for other in spare):
                    losses.append(Loss(twin.line, one.text, "was loosened", final=False))
                elif not one.incidental and self._abandoned(one, came):
                    losses.append(Loss(twin.line, one.text, "gave way to an unrelated one", final=False))
            elif not one.incidental or not after or (one.certain and not came and same_steps):
                line = idle[0].line if idle else self._place(one, was, now)
                what = f"gave way to one that {idle[0].idle}" if idle else "was removed"
                losses.append(Loss(line, one.text, what, final=not general))
        return RoutineEdit(
            *(was.path, was.scope, was.name, now.path, now.name),
            lines=range(0) if now.name == TOP else range(now.line, now.last_line + 1),
            losses=tuple(losses),
            changes=tuple(changes),
            kept=not losses,
            edited=was.words != now.words,
        )

    def _twins(self, gone: Sequence[Assertion], came: Sequence[Assertion]) -> dict[int, Assertion]:
        """For each old assertion, by its index, the new one that is most like it."""
        scores = [
            (-self._likeness(was.words, now.words), bool(now.idle), ours, theirs)
            for ours, was in enumerate(gone)
            for theirs, now in enumerate(came)
        ]
        twins: dict[int, Assertion] = {}
        taken = set()
        for score, _, ours, theirs in sorted(scores):
            if -score >= _ALIKE and ours not in twins and theirs not in taken:
                twins[ours] = came[theirs]
                taken.add(theirs)
        return twins

    def _abandoned(self, one: Assertion, came: Sequence[Assertion]) -> bool:
        """Whether neither its subject nor any of its values is in what the patch wrote."""
        values, said = _values(one.words), {word for other in came for word in other.words}
        subject = {word for word in one.words if word.isidentifier()} - said
        numbers = {number for value in values for number in re.findall(r"\d\d+", value)}
        return bool(subject and values) and not any(value in self.written for value in values | numbers)

    def _handed_up(self, one: Assertion, was: Routine) -> bool:
        """Whether a function inside a test now leaves this check to an assertion that is new."""
        inside_a_test = not was.titled and "test" in was.scope.lower() and "test" not in was.name.lower()
        values, asserted = _values(one.words), {word for words in self.gained for word in words}
        subject = all(word in self.written for word in one.words if word.isidentifier())
        return inside_a_test and subject and bool(values) and values <= asserted

    def _absorbed(self, one: Assertion, came: Sequence[Assertion]) -> bool:
        """Whether its values went into a table, a helper or a wider assertion."""
        firm = any(not _loosens(one, other) for other in came)
        return firm and all(value in self.written for value in _values(one.words))

    @staticmethod
    def _place(one: Assertion, was: Routine, now: Routine) -> int:
        return max(now.line, min(now.line + one.line - was.line, now.last_line))
