"""The `fixbox/proof` check of a finished proof."""

from pipeline.gates.wording import verdict_words
from pipeline.github.annotations import annotations
from pipeline.github.client.checks import MAX_ANNOTATIONS, Checks
from pipeline.github.client.records import Conclusion
from pipeline.github.rendering import markdown
from pipeline.runs.run import Run

PROOF_CHECK = "fixbox/proof"


def post_proof(checks: Checks, run: Run, head: str, conclusion: Conclusion, url: str | None) -> None:
    assert run.proof
    notes = annotations(run)
    checks.ensure(
        PROOF_CHECK,
        head,
        conclusion=conclusion,
        title=verdict_words(run.proof).capitalize(),
        summary=markdown(
            "verify.md" if run.request.verifies else "proof_check.md",
            run,
            url,
            unannotated=len(notes[MAX_ANNOTATIONS:]),
        ),
        details_url=url,
        external_id=run.id,
        annotations=notes,
    )
