"""A run as JSON. Scripts and receipts rely on this form, so keys are only ever added."""

from dataclasses import asdict
from typing import Any

from pipeline.gates.merging import merge_gate
from pipeline.runs.change import Change
from pipeline.runs.run import PHASES, Run
from pipeline.runs.states import State


def as_json(run: Run, change: Change) -> dict[str, Any]:
    proof = run.proof
    lists = ("fixed", "broken", "already_failing", "flaky")
    gate = merge_gate(change) if run.state is State.IN_REVIEW else None
    return {
        "id": run.id,
        "change": change.id,
        "state": run.state.value,
        "reason": run.reason,
        "title": change.title,
        "kind": run.request.kind,
        "created_at": run.created_at.isoformat(timespec="seconds"),
        "repository": change.repository.name,
        "base": run.commits.base if run.commits else None,
        "head": run.tested_commit if run.published_at or run.request.verifies else None,
        "branch": None if run.request.verifies else change.branch_name,
        "pull_request": pull.url if (pull := change.pull or change.verified_pull) else None,
        "sandbox": run.sandbox.backend if run.sandbox else None,
        "fixer": run.work.fixer,
        "summary": run.work.summary,
        "left_out": [asdict(each) for each in run.work.left_out],
        "omissions": [
            {"kind": each.kind, "about": each.about, "remedy": each.remedy} for each in run.request.dropped
        ],
        "lock_files": [asdict(each) for each in run.work.locks],
        "digest": run.digest,
        "gate": run.gate,
        "merge_gate": asdict(gate) if gate else None,
        "verdict": proof.verdict.value if proof else None,
        "strength": proof.strength.value if proof and proof.strength else None,
        "doubts": list(proof.doubts) if proof else [],
        "assertions": dict(proof.assertions) if proof else {},
        "hunks": [hunk.model_dump(mode="json") for hunk in proof.hunks] if proof else [],
        "expectations": [each.model_dump(mode="json") for each in proof.expectations] if proof else [],
        "flags": run.flag_names,
        "flag_details": [flag.model_dump(mode="json", exclude={"tests"}) for flag in run.flags],
        "tests": {
            **{name: list(getattr(proof, name, ())) for name in lists},
            "passed": proof.passed if proof else 0,
        },
        "usage": run.usage.model_dump(include={"input_tokens", "output_tokens", "cost_usd"}),
        "seconds": {phase: round(run.seconds.get(phase, 0.0), 2) for phase in PHASES},
    }
