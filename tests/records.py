"""Runs and changes made by hand, for tests that need no worker."""

from datetime import timedelta

from pipeline.runs.change import Change, Repository
from pipeline.runs.evidence import ChangedExpectation, Hunk, HunkStatus, Proof
from pipeline.runs.identifiers import new_id, now
from pipeline.runs.request import Request
from pipeline.runs.run import Run
from pipeline.runs.states import HELD, WORKING, State
from pipeline.runs.status import Answered, Ended, Failed, InReview, NoChange, OnHold, Proved, Queued, Working


def status(state, reason=None, **more):
    state = State(state)
    if state in HELD:
        holds = ("protected_path",) if state is State.AWAITING_PUBLISH else ()
        usual = {"expires_at": now() + timedelta(days=1), "holds": holds}
        return OnHold(state=state, reason=reason or "It waits.", **usual | more)
    if state is State.QUEUED or state is State.IN_REVIEW:
        return (Queued if state is State.QUEUED else InReview)(reason=reason, **more)
    if state in WORKING:
        return Working(state=state, reason=reason)
    kind = {State.NO_CHANGE: NoChange, State.FAILED: Failed, State.VERIFIED: Proved}.get(state, Ended)
    kind = Answered if state is State.ANSWERED else kind
    return kind(state=state, reason=reason or "It ended.", **more)


def a_run(state="queued", **fields):
    return Run(**{"change": "c", "request": Request(by="maintainer"), "status": status(state)} | fields)


def a_change(**fields):
    here = Repository(forge="github", name="acme/shop")
    return Change(**{"source": "github", "repository": here, "subject": new_id(), "title": "Totals"} | fields)


CART_PATCH = b"""\
diff --git a/shop/cart.py b/shop/cart.py
--- a/shop/cart.py
+++ b/shop/cart.py
@@ -1,12 +1,12 @@
-import os
 import math

 def total(prices):
-    return sum(prices[1:])
+    return sum(prices)

 def rounded(price):
-    return round(price)
+    cents = math.ceil(price * 100)
+    return cents / 100

 def count(prices):
-    return len(prices)
+    return len(list(prices))

""".replace(b"\n\n", b"\n \n")
DOUBT = "`test_total` fails without the patch only because it reads the source's text."
WEAK = Proof(
    verdict="proven",
    reason="1 test fails without the fix and passes with it, and nothing broke.",
    fixed=("test_cart.py::test_total",),
    passed=12,
    failures={"test_cart.py::test_total": "Traceback\nand so on"},
    strength="weak",
    doubts=(DOUBT,),
    assertions={"test_cart.py::test_total": "assert total([1, 2]) == 3\nAssertionError: assert 2 == 3"},
    hunks=(
        Hunk(path="shop/cart.py", line=1, lines=0, status="not_needed"),
        Hunk(path="shop/cart.py", line=4, lines=1, status="needed", tests=("test_cart.py::test_total",)),
        Hunk(path="shop/cart.py", line=7, lines=2, status="not_needed"),
        Hunk(path="shop/cart.py", line=11, lines=1, status="not_tried"),
        Hunk(path="README.md", line=3, lines=1, status="no_code"),
    ),
    expectations=(
        ChangedExpectation(
            path="test_cart.py", line=8, before="assert total([5]) == 0", after="assert total([5]) == 5"
        ),
    ),
)
"""A proof of CART_PATCH with something of everything."""


def proof_full_of(text):
    return Proof(
        verdict="proven",
        reason=text,
        fixed=(text, text + "2"),
        strength="weak",
        doubts=(text,),
        assertions={text: text},
        hunks=tuple(Hunk(path=text, line=1, lines=1, status=each, tests=(text,)) for each in HunkStatus),
        expectations=(ChangedExpectation(path=text, line=1, before=text, after=text),),
    )
