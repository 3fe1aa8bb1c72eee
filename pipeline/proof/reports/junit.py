"""JUnit XML, in the dialects of the common runners."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from xml.etree.ElementTree import Element, ParseError
from xml.sax.saxutils import escape

from defusedxml.ElementTree import fromstring

from pipeline.proof.reports.report import Report
from pipeline.runs.evidence import CaseKind, Outcome

_FAULTS = ("failure", "error")
_DEEPEST = 32
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_ENTITY = re.compile(r"&(?:(?:amp|lt|gt|quot|apos|#(\d{1,7})|#x([0-9a-fA-F]{1,6}));)?")
_MESSAGE = re.compile(
    r"<(failure|error|skipped|system-out|system-err|(?:flaky|rerun)(?:Failure|Error))"
    r'((?:\s+[\w:-]+="[^"]*")*)\s*(/?)>'
)


@dataclass
class _Attempts:
    owner: str
    name: str
    kind: CaseKind = CaseKind.TEST
    outcome: Outcome = Outcome.FAILED
    failures: list[str] = field(default_factory=list)
    retried: bool = False


def read_junit(data: bytes, *, repeats_are_retries: bool = True) -> Report:
    root = _parsed(data.lstrip())
    if root is None:
        root = _parsed(_mended(data.decode("utf-8-sig", errors="replace")))
    if root is None:
        return Report(problem="The JUnit report is not well-formed XML, or declares a DTD.")
    if _tag(root) not in ("testsuites", "testsuite"):
        return Report(problem="The XML report is not JUnit: its root is neither testsuites nor testsuite.")
    report = Report.sized_for(data)
    for suite, title in _suites(root):
        for test in _tests_in(suite, title, repeats_are_retries):
            failure = test.failures[0] if test.failures else ""
            name = test.name if test.owner in ("", test.name) else f"{test.owner}.{test.name}"
            report.add(name, test.outcome, failure=failure, kind=test.kind, retried=test.retried)
    return report


def _tests_in(suite: Element, title: str, repeats_are_retries: bool) -> list[_Attempts]:
    """Gradle writes each retry as a test case of its own, so a name that has only failed may come again."""
    tests: list[_Attempts] = []
    failing: dict[tuple[str, str], _Attempts] = {}
    for case in (child for child in suite if _tag(child) == "testcase"):
        # node:test gives every test the class `test`.
        owner = title if case.get("classname", "") in ("", "test") else case.get("classname", "")
        name = case.get("name", "")
        tags = {_tag(child) for child in case}
        skipped = "skipped" in tags or case.get("status") in ("skipped", "disabled", "notrun")
        test = None if skipped or not repeats_are_retries else failing.pop((owner, name), None)
        if test is None:
            tests.append(test := _Attempts(owner, name))
        if tags.intersection(_FAULTS):
            test.failures.append(_failure(case))
            failing[owner, name] = test
        elif skipped:
            test.outcome = Outcome.SKIPPED
        else:
            test.outcome = Outcome.PASSED
            test.retried = bool(test.failures or tags & {"flakyFailure", "flakyError"})
    if any(_tag(child) in _FAULTS for child in suite):
        tests.append(_Attempts("", title or "(the suite)", CaseKind.LOAD, failures=[_failure(suite)]))
    return tests


def _failure(element: Element) -> str:
    faults = (child for child in element if _tag(child) in _FAULTS)
    return "\n".join(f"{fault.get('message', '')}\n{fault.text or ''}" for fault in faults)


def _suites(root: Element) -> Iterator[tuple[Element, str]]:
    """Each element that holds test cases, with the names of the suites around it."""
    pending: list[tuple[Element, tuple[str, ...]]] = [(root, ())]
    while pending:
        element, names = pending.pop()
        if _tag(element) == "testsuite" and (name := element.get("name")):
            names = (*names, name)[-_DEEPEST:]
        if any(_tag(child) in ("testcase", *_FAULTS) for child in element):
            yield element, " > ".join(names)
        pending += [
            (child, names) for child in reversed(element) if _tag(child) not in ("testcase", *_FAULTS)
        ]


def _parsed(document: bytes | str) -> Element | None:
    try:
        return fromstring(document, forbid_dtd=True)
    except (ParseError, ValueError, LookupError):  # defusedxml's refusals are ValueErrors
        return None


def _mended(text: str) -> str:
    """Runners copy what a test printed into their report, with characters and markup that XML forbids."""
    text = _CONTROL.sub("", re.sub(r"\x1b\[[0-9;]*m", "", text)).lstrip()
    parts, position = [], 0
    while start := _MESSAGE.search(text, position):
        end = start.end() if start[3] else text.find(f"</{start[1]}>", start.end())
        if end < 0:
            break
        attributes, body = start[2].replace("<", "&lt;"), text[start.end() : end]
        if "<![CDATA[" in body:
            body = escape(body.replace("<![CDATA[", "").replace("]]>", ""))
        else:
            body = body.replace("<", "&lt;").replace(">", "&gt;")
        parts += [text[position : start.start()], f"<{start[1]}{attributes}{start[3]}>", body]
        position = end
    return _ENTITY.sub(_allowed_entity, "".join([*parts, text[position:]]))


def _allowed_entity(entity: re.Match[str]) -> str:
    if entity[0] == "&":
        return "&amp;"
    point = int(entity[1]) if entity[1] else int(entity[2] or "20", 16)
    allowed = point <= 0x10FFFF and not 0xD800 <= point <= 0xDFFF and not _CONTROL.match(chr(point))
    return entity[0] if allowed else ""


def _tag(element: Element) -> str:
    return element.tag.rpartition("}")[2]
