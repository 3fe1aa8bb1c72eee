"""The kinds of run."""

from pipeline.phases.kinds.answer import AnswerKind
from pipeline.phases.kinds.fix import FixKind
from pipeline.phases.kinds.kind import RunKind
from pipeline.phases.kinds.rebase import RebaseKind
from pipeline.phases.kinds.repair import RepairKind
from pipeline.phases.kinds.review import ReviewKind
from pipeline.phases.kinds.verify import VerifyKind
from pipeline.runs.run import Run

_KINDS = {
    kind.name: kind
    for kind in (FixKind(), ReviewKind(), RepairKind(), RebaseKind(), VerifyKind(), AnswerKind())
}


def kind_of(run: Run) -> RunKind:
    return _KINDS[run.request.kind]
