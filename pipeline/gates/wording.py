"""The words for a proof's strength and its hunks, so that every front end says the same. All plain text."""

from collections import Counter
from collections.abc import Sequence
from textwrap import dedent

from pipeline.runs.evidence import ChangedExpectation, Hunk, HunkStatus, Proof, Strength
from pipeline.runs.request import Omission

WEAKLY = ", but weakly"
STRONG = "A test runs the changed code, and fails on its behaviour without it."
HUNK_LABELS = {
    HunkStatus.NOT_NEEDED: "No test needs this",
    HunkStatus.NOT_TRIED: "Not tried",
    HunkStatus.NEEDED: "Needed",
    HunkStatus.NO_CODE: "No code",
}
"""In the order in which a reviewer should look."""
_TALLIED = {
    HunkStatus.NOT_NEEDED: "that no test needs",
    HunkStatus.NOT_TRIED: "not tried",
    HunkStatus.NEEDED: "needed",
    HunkStatus.NO_CODE: "with no code",
}


def verdict_words(proof: Proof) -> str:
    return proof.verdict.value + (WEAKLY if proof.strength is Strength.WEAK else "")


def omission_lines(omissions: Sequence[Omission]) -> list[str]:
    """One for each kind. None quotes what was left out, which is not for the next bot that reads it."""
    kinds: dict[str, list[Omission]] = {}
    for each in omissions:
        # An approval counts only while its comment reads the same, so stored ones keep their words.
        kinds.setdefault(str(each) if each.kind == "attachment" else each.kind, []).append(each)
    lines = []
    for kind, same in kinds.items():
        names = list(dict.fromkeys(each.about for each in same if each.about))
        count = f" (\u00d7{len(same)})" if same[1:] else ""
        about = f": {', '.join(names[:5])}{' and others' if names[5:] else ''}" if names else ""
        remedy = f". To include it, {same[0].remedy}." if same[0].remedy else ""
        lines.append(kind + count + about + remedy)
    return lines


def hunks_to_read(proof: Proof) -> list[Hunk]:
    """Those with code in them, the least tested first."""
    order = list(HUNK_LABELS)
    with_code = (hunk for hunk in proof.hunks if hunk.status is not HunkStatus.NO_CODE)
    return sorted(with_code, key=lambda hunk: order.index(hunk.status))


def hunk_place(hunk: Hunk) -> str:
    return f"{hunk.path}:{hunk.line}" + (f"-{last_line(hunk)}" if hunk.lines > 1 else "")


def last_line(hunk: Hunk) -> int:
    return hunk.line + max(hunk.lines - 1, 0)


def hunk_sentence(hunk: Hunk) -> str:
    it = "this hunk" if hunk.lines else "this removal"
    match hunk.status:
        case HunkStatus.NOT_NEEDED:
            return f"With {it} undone, every test that was run still passes, so read it with care."
        case HunkStatus.NOT_TRIED:
            return f"It is not known whether any test needs {it}."
        case HunkStatus.NEEDED if hunk.tests:
            first, *others = hunk.tests
            rest = f" and {len(others)} more fail" if others else " fails"
            return f"With {it} undone, {first[:300]}{rest}."
        case HunkStatus.NEEDED:
            return f"With {it} undone, the tests fail or no longer load."
        case HunkStatus.NO_CODE:
            return "Only comments, blank lines or documentation."


def hunk_tally(hunks: Sequence[Hunk]) -> str:
    """Such as `1 that no test needs, 2 needed`."""
    counts = Counter(hunk.status for hunk in hunks)
    return ", ".join(f"{counts[status]} {words}" for status, words in _TALLIED.items() if counts[status])


def failed_assertions(proof: Proof) -> dict[str, str]:
    """How the proving tests failed before the patch. Of tests that failed alike, the first stands for all."""
    tests: dict[str, str] = {}
    for test in () if proof.broken else proof.fixed:
        if assertion := proof.assertions.get(test, "").strip("\n"):
            tests.setdefault(assertion, test)
    return {test: assertion for assertion, test in tests.items()}


def before_and_after(expectation: ChangedExpectation) -> str:
    """As the lines of a diff."""
    rows = []
    for sign, code in (("-", expectation.before), ("+", expectation.after)):
        lines = dedent(code if len(code) <= 600 else code[:600] + "…").strip("\n").splitlines()
        rows += [f"{sign} {line}" for line in lines]
    return "\n".join(rows)
