"""Jest's JSON report, which Vitest writes too."""

import posixpath

from pipeline.proof.reports.report import Report, json_object, objects_at, text_at
from pipeline.runs.evidence import CaseKind, Outcome

_OUTCOMES = {"passed": Outcome.PASSED, "failed": Outcome.FAILED}


def read_jest(data: bytes, root: str) -> Report:
    document = json_object(data)
    if document is None or "testResults" not in document:
        return Report(problem="The JSON test report cannot be read.")
    report = Report.sized_for(data)
    for suite in objects_at(document, "testResults"):
        file = posixpath.relpath(posixpath.join(root, text_at(suite, "name").replace("\0", "")), root)
        tests = list(objects_at(suite, "assertionResults"))
        for test in tests:
            titles = [*_texts(test.get("ancestorTitles")), text_at(test, "title")]
            report.add(
                f"{file}::{' > '.join(filter(None, titles))}",
                _OUTCOMES.get(text_at(test, "status"), Outcome.SKIPPED),
                failure="\n".join(_texts(test.get("failureMessages"))),
                file=file,
            )
        if suite.get("status") == "failed" and not any(test.get("status") == "failed" for test in tests):
            report.add(file, Outcome.FAILED, failure=text_at(suite, "message"), file=file, kind=CaseKind.LOAD)
    return report


def _texts(values: object) -> list[str]:
    return [value for value in values if isinstance(value, str)] if isinstance(values, list) else []
