"""Runs whose patches are real trees in a real repository, put in the store with no worker."""

from dataclasses import replace

from pipeline.git.mirror import Identity
from pipeline.runs.change import Options
from pipeline.runs.evidence import Flag, Hunk, Proof
from pipeline.runs.identifiers import now
from pipeline.runs.request import Omission, Request
from pipeline.runs.run import Commits, OwnCommit, ScreenedPatch, Work
from tests.dashboard.site import repository_of
from tests.repos import tree_with

CART = '''\
"""What a basket costs."""

from decimal import ROUND_HALF_UP, Decimal

from shop.log import logger

CENT = Decimal("0.01")
FREE_SHIPPING_FROM = Decimal("50.00")


def subtotal(lines):
    return sum(line.price * line.quantity for line in lines)


def discount(amount, coupon):
    if coupon is None:
        return Decimal(0)
    return (amount * coupon.percent / 100).quantize(CENT, ROUND_HALF_UP)


def shipping(amount):
    return Decimal(0) if amount > FREE_SHIPPING_FROM else Decimal("4.90")


def total(lines, coupon=None):
    amount = subtotal(lines)
    amount -= discount(amount, coupon)
    logger.debug("total %s", amount)
    return amount + shipping(amount)
'''
TESTS = """\
from decimal import Decimal

from shop.cart import shipping, total
from tests.lines import LAMP, TEN_PERCENT


def test_a_coupon_comes_off_the_total():
    assert total([LAMP], TEN_PERCENT) == Decimal("72.00")


def test_small_orders_pay_for_shipping():
    assert shipping(Decimal("49.99")) == Decimal("4.90")
"""
NEW_TEST = """

def test_shipping_is_free_from_fifty():
    assert shipping(Decimal("50.00")) == 0
"""
HANDLER = "".join(f"STEP_{n} = {n}\n" for n in range(12)) + (
    '\n\ndef handle(event):\n    logger.warn("NAME got %s", event.id)\n    return process(event, retries=3)\n'
)
HANDLERS = {f"api/handlers/h{number:02}.py": HANDLER.replace("NAME", f"h{number}") for number in range(28)}
RATES = "def test_rates_are_fetched():\n    assert fetch_rates()['EUR']\n"
FILES = {"shop/cart.py": CART, "tests/test_cart.py": TESTS, "tests/test_rates.py": RATES, **HANDLERS}

PROVING = "tests/test_cart.py::test_shipping_is_free_from_fifty"
RED = "tests/test_rates.py::test_rates_are_fetched"
FIXED = {
    "shop/cart.py": CART.replace("amount > FREE", "amount >= FREE"),
    "tests/test_cart.py": TESTS + NEW_TEST,
}
RENAMED = {path: text.replace(".warn(", ".warning(") for path, text in HANDLERS.items()}
FAILURE = "    assert shipping(Decimal(\"50.00\")) == 0\nE   AssertionError: assert Decimal('4.90') == 0"
PROOF = Proof(
    verdict="proven",
    reason="1 test fails without the fix and passes with it, and nothing broke.",
    strength="strong",
    fixed=(PROVING,),
    already_failing=(RED,),
    passed=214,
    suite_runs=3,
    failures={PROVING: FAILURE},
    assertions={PROVING: FAILURE},
    errors={RED: "    assert fetch_rates()['EUR']\nE   ConnectionError: rates.internal is unreachable"},
    hunks=(Hunk(path="shop/cart.py", line=22, lines=1, status="needed", tests=(PROVING,)),),
)
TITLE = "An order of exactly 50.00 is charged for shipping"
MODEL = Work(
    fixer="model", model="anthropic:claude-sonnet", summary="`shipping` compared with `>`; it is now `>=`."
)


def add_patch(site, on, edits, state="awaiting_publish", *, after=None, flags=(), **fields):
    """`after` is an earlier run of the same change. If it was published, this one builds on its commit."""
    forge = site.services.open_forge(repository_of(on), Options())
    mirror, start = forge.mirror, forge.fetch_branch("main")
    base = (after and after.head) or start
    tree = tree_with(mirror, base, edits)
    change = fields.pop("change", {})
    if after:
        change["subject"] = site.store.changes.get(after.change).subject
        site.move(after, "superseded" if after.head else "closed")
    usual = {"proof": PROOF, "work": MODEL, "title": TITLE, "reason": flags[0].detail if flags else None}
    commits = Commits(base=base, policy=start, fork_point=start)
    patch = mirror.diff(base, tree)
    run = site.add(state, on=on, patch=patch, commits=commits, change=change, **usual | fields)
    with site.store.edit(run.change) as edit:
        run = replace(run, patch=ScreenedPatch(digest=mirror.digest(base, tree), flags=flags))
        if state == "in_review":
            head = mirror.commit(tree, [base], "Fix", Identity("Fixbox", "fixbox@example.test"), now())
            run = replace(run, commit=OwnCommit(sha=head, made_at=now(), published_at=now()))
            edit.save_change(replace(edit.change, head=head, digest=mirror.digest(start, tree)))
        return edit.save(run)


def add_thirty_files(site, on, *, status="needed", loose=None):
    """28 mechanical edits with this status, a fix and its test. `loose` is the one that no test needs."""
    statuses = dict.fromkeys(HANDLERS, status) | ({loose: "not_needed"} if loose else {})
    hunks = tuple(Hunk(path=path, line=16, lines=1, status=each) for path, each in statuses.items())
    proof = PROOF.model_copy(update={"hunks": hunks + PROOF.hunks})
    return add_patch(site, on, FIXED | RENAMED, proof=proof, ending={"holds": ("policy",)})


LOOSENED = FIXED["tests/test_cart.py"].replace('== Decimal("72.00")', "> 0")
WEAKENED = Flag(
    name="tests_weakened",
    detail='tests/test_cart.py:8, in test_a_coupon_comes_off_the_total: `assert total([LAMP], TEN_PERCENT) == Decimal("72.00")` is looser.',  # noqa: E501
    path="tests/test_cart.py",
    line=8,
)


def add_follow_up(site, on):
    """A published patch that loosens a test, and a published follow-up that touches only the source."""
    proof = PROOF.model_copy(update={"flags": (WEAKENED,)})
    first = add_patch(site, on, FIXED | {"tests/test_cart.py": LOOSENED}, "in_review", proof=proof)
    quiet = FIXED["shop/cart.py"].replace('    logger.debug("total %s", amount)\n', "")
    asked = Request(kind="review", by="colleague", instructions="Drop the debug line while you are there.")
    proof = Proof(verdict="passing", reason="Nothing broke, but no test shows the change.", passed=214)
    work = replace(MODEL, summary="Removed the debug line.")
    fields = {"after": first, "request": asked, "proof": proof, "work": work}
    return first, add_patch(site, on, {"shop/cart.py": quiet}, "in_review", **fields)


def add_answer(site, on):
    base = site.services.open_forge(repository_of(on), Options()).fetch_branch("main")
    left_out = Omission(
        kind="a comment by someone without write access", content="by mira", remedy="Quote it."
    )
    return site.add(
        "answered",
        on=on,
        title=TITLE,
        request=Request(
            kind="answer", by="colleague", instructions="When is shipping free?", dropped=(left_out,)
        ),
        commits=Commits(base=base, policy=base, fork_point=base),
        work=replace(MODEL, summary="Only **above** 50.00, after the coupon: see `shop/cart.py:22`."),
        ending={"places": (("shop/cart.py", 22),)},
    )
