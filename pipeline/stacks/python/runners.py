"""pytest and unittest. The probes arrive through the environment, so any form of the command works."""

import re
from importlib.resources import files

from pipeline.proof.job import RunnerJob
from pipeline.proof.reports.report import Report


def run_pytest(job: RunnerJob) -> Report | None:
    job.install_probe(files(__package__) / "guest/pytest_probe.py", "fixbox_probe.py")
    # Rewriting a long file's assertions takes longer than running one of its tests.
    options = "-p fixbox_probe --assert=plain" if job.tests else "-p fixbox_probe"
    job.run(f'export PYTEST_ADDOPTS="{options} ${{PYTEST_ADDOPTS:-}}"\n{_with_probe_on_path(job)}')
    return job.ledger()


def run_unittest(job: RunnerJob) -> Report | None:
    job.install_probe(files(__package__) / "guest/unittest_probe.py", "sitecustomize.py")
    job.run(_with_probe_on_path(job))
    return job.ledger()


def _with_probe_on_path(job: RunnerJob) -> str:
    command = re.sub(r"\bPYTHONPATH=", f"PYTHONPATH={job.folder}:", job.command)
    command = re.sub(r"\bPYTEST_ADDOPTS=", "PYTEST_ADDOPTS='-p fixbox_probe '", command)
    return f'export PYTHONPATH="{job.folder}${{PYTHONPATH:+:$PYTHONPATH}}"\n{command}'
