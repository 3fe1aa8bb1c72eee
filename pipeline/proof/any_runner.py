"""Any other command: by the report files that it writes, by TAP that it prints, or by its exit status."""

import shlex

from pipeline.proof.job import REPORT_BYTES, RunnerJob
from pipeline.proof.reports.junit import read_junit
from pipeline.proof.reports.report import Report, ReportTooLarge
from pipeline.proof.reports.tap import looks_like_tap, read_tap
from pipeline.runs.evidence import CaseKind, Outcome


def run_with_report(job: RunnerJob) -> Report | None:
    pattern = shlex.quote(job.project.report or "")
    each = f'shopt -s globstar nullglob; IFS=; pattern={pattern}; for file in $pattern; do [ -f "$file" ] && '
    # A report that is there beforehand is stale, or came with the patch.
    job.run(f'({each} rm -f -- "$file"; done)\n{job.command}')
    paths = job.ask(f'{each} realpath -s -- "$file"; done')
    merged, size = Report(), 0
    for path in paths:
        data = job.read(path) or b""
        size += len(data)
        if size > REPORT_BYTES:
            raise ReportTooLarge
        xml = data.lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n").startswith(b"<")
        report = read_junit(data) if xml else read_tap(data)
        merged.problem = merged.problem or report.problem
        for test, case in report.cases.items():
            merged.add(
                test,
                case.outcome,
                failure=case.failure,
                kind=case.kind,
                function=case.function,
                retried=case.retried,
            )
    return merged if paths else None


def run_other(job: RunnerJob) -> Report:
    output = job.capture(job.command)
    if looks_like_tap(output):
        return read_tap(output)
    assert job.result
    report = Report()
    outcome = Outcome.FAILED if job.result.status else Outcome.PASSED
    report.add(job.command, outcome, failure=job.result.output, kind=CaseKind.SUITE, function=job.command)
    return report
