"""Names what was under way when a runner that reports only finished tests was stopped."""

from importlib.resources import files

from pipeline.proof.job import RunnerJob
from pipeline.proof.reports.report import Report, lines_of
from pipeline.runs.evidence import CaseKind, Outcome

_TIMED_OUT = 124


def files_reporter(job: RunnerJob) -> str:
    return job.install_probe(files(__package__) / "guest/files_probe.cjs", "files.cjs")


def with_unfinished(job: RunnerJob, report: Report | None) -> Report | None:
    """A probe lists them in `running`, each as a file or as `file::test`."""
    if not job.result or job.result.status != _TIMED_OUT:
        return report
    for name in filter(None, lines_of(job.read("running") or b"")):
        report = report or Report()
        file, _, test = name.partition("::")
        if name not in report.cases:
            kind = CaseKind.TEST if test else CaseKind.LOAD
            report.add(name, Outcome.FAILED, failure="It started and never finished.", file=file, kind=kind)
        report.unfinished.append(name)
    return report
