"""A whole stack in one file. In its language a `.toy` file is a value, and a `.check` file holds lines
of `NAME FILE EXPECTED`."""

from pipeline.environment.recipe import Project
from pipeline.environment.stack import Activation
from pipeline.proof.reports.report import Report
from pipeline.proof.stack import Runner, Stack
from pipeline.runs.evidence import Outcome

TOYTEST = b"""
for file in *.check; do
  while read -r name source expected; do
    [[ $name ]] || continue
    [[ $(cat "$source" 2>&1) == "$expected" ]] && echo "passed $file $name" || echo "failed $file $name"
  done <"$file"
done
"""


def run_toytest(job):
    report = Report()
    for line in job.capture(job.command).decode().splitlines():
        outcome, file, name = line.split()
        report.add(f"{file}::{name}", Outcome(outcome), file=job.from_root(file))
    return report


class Toy(Stack):
    name = "toy"
    manifests = ("Toyfile",)
    sources = r".*\.(toy|check)"
    dependency_files = {"Toyfile": str.strip}
    test_names = r".*\.check"
    runners = {"toytest": Runner(run_toytest, ids_start_with_file=True)}

    def detect(self, folder, given, stacks):
        return [Project(folder.path, self.name, test="toytest")]

    def runner_of(self, words):
        return "toytest" if words[0] == "toytest" else None

    def prepare(self, installing, project):
        if project.stack == self.name:
            installing.sandbox.write("/env/toy/toytest", b"#!/bin/bash" + TOYTEST)
            installing.require(project, "chmod +x /env/toy/toytest")

    def activate(self, projects):
        return Activation(["/env/toy"])

    def write_test(self, test, path, text, runner):
        return f"{test.name} /dev/null {test.left}"
