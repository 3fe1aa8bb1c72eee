"""The event stream of `go test -json`."""

import re
from collections import defaultdict
from collections.abc import Mapping

from pipeline.proof.reports.report import Report, excerpt, json_object, lines_of, text_at
from pipeline.runs.evidence import CaseKind, Outcome

_OUTCOMES = {"pass": Outcome.PASSED, "fail": Outcome.FAILED, "skip": Outcome.SKIPPED}
_NOT_BUILT = re.compile(r"FAIL\s+(\S+) \[(?:build|setup) failed\]")  # plain text before Go 1.24


def read_go(data: bytes, files: Mapping[str, str]) -> Report:
    """`files` gives the folder of each `package`, and the file of each `package.TestName`."""
    outcomes: dict[tuple[str, str], Outcome | None] = {}
    output: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    compiler = []
    for line in lines_of(data):
        event = json_object(line) if line.startswith("{") else None
        if event is None or event.get("Action") == "build-output":
            compiler.append(text_at(event, "Output") if event else line + "\n")
            if match := _NOT_BUILT.fullmatch(line):
                outcomes[match[1], ""] = Outcome.FAILED
            continue
        action, key = text_at(event, "Action"), (text_at(event, "Package"), text_at(event, "Test"))
        if action == "output":
            output[key].append(text_at(event, "Output"))
        elif action == "run":
            outcomes.setdefault(key, None)
        elif action in _OUTCOMES and outcomes.get(key) is not Outcome.FAILED:
            outcomes[key] = _OUTCOMES[action]

    report = Report.sized_for(data)
    not_built = excerpt("".join(compiler))
    explained = {
        package for (package, test), seen in outcomes.items() if test and seen in (None, Outcome.FAILED)
    }
    for (package, test), outcome in outcomes.items():
        failure = "".join(output[package, test])
        if test:
            function = f"{package}.{test.partition('/')[0]}"
            name = f"{package}.{test}"
            file = files.get(function)
            name = report.add(name, outcome or Outcome.FAILED, failure=failure, file=file, function=function)
            report.unfinished += [] if outcome else [name]
        elif outcome is Outcome.FAILED and package not in explained:
            failure = f"{not_built}\n{failure}"
            report.add(
                package,
                outcome,
                failure=failure,
                file=files.get(package),
                kind=CaseKind.LOAD,
                holds_subfolders=False,
            )
    return report
