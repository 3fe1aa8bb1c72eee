"""The ledger that our probes write: one JSON event a line, as it happens.

JUnit XML would lose the runner's own test ids, and everything if the process died.
"""

from collections import Counter
from dataclasses import dataclass

from pipeline.proof.reports.report import Report, json_object, text_at
from pipeline.runs.evidence import CaseKind, Outcome

# One test may report many times (set-up, subtests, tear-down). The worst stands.
_SEVERITY = {None: 0, Outcome.PASSED: 1, Outcome.SKIPPED: 2, Outcome.FAILED: 3}


@dataclass
class _Entry:
    name: str
    file: str
    kind: CaseKind = CaseKind.TEST
    outcome: Outcome | None = None
    failure: str = ""


def read_ledger(data: bytes) -> Report:
    entries: list[_Entry] = []
    latest: dict[str, _Entry] = {}
    events: Counter[str] = Counter()
    planned = 0
    for line in data.splitlines():
        record = json_object(line) or {}
        event, name, file = (text_at(record, key) for key in ("event", "id", "file"))
        events[event] += 1
        if event == "planned" and isinstance(record.get("count"), int) and 0 <= record["count"] < 2**63:
            planned += record["count"]
        elif event == "unloadable" and name not in latest:
            latest[name] = _Entry(name, file, CaseKind.LOAD, Outcome.FAILED, text_at(record, "failure"))
            entries.append(latest[name])
        elif event in ("started", *Outcome):
            # A runner that retries a test starts it again before it has any outcome.
            if name not in latest or (event == "started" and latest[name].outcome):
                latest[name] = _Entry(name, file)
                entries.append(latest[name])
            if event != "started" and _SEVERITY[Outcome(event)] > _SEVERITY[latest[name].outcome]:
                latest[name].outcome, latest[name].failure = Outcome(event), text_at(record, "failure")

    report = Report.sized_for(data)
    for entry in entries:
        failure = entry.failure if entry.outcome else "The test started and never finished."
        outcome = entry.outcome or Outcome.FAILED
        test = report.add(entry.name, outcome, failure=failure, file=entry.file, kind=entry.kind)
        report.unfinished += [] if entry.outcome else [test]
    ran = sum(entry.kind is CaseKind.TEST for entry in entries)
    if events["end"] < max(events["begin"], 1):
        report.problem = "The test process ended before the tests did."
    elif ran < planned:
        report.problem = f"Only {ran} of the {planned} tests that were collected ran."
    return report
