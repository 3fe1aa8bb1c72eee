import re
from urllib.parse import urljoin

from dashboard.review import PAGE_FILES
from dashboard.run_page import TIMELINE_ENTRIES
from pipeline.runs.evidence import Flag, FlagName, Proof, Usage, Verdict
from pipeline.runs.identifiers import now, text_digest
from pipeline.runs.left_out import LeftOut
from pipeline.runs.request import Omission, Request
from pipeline.runs.reviews import Approval
from pipeline.runs.run import Brief, SandboxUsed, Work
from pipeline.runs.states import HELD, State
from pipeline.store.deliveries import Delivery
from tests.dashboard.site import MARKUP, PATCH, add_run_full_of_markup, new_file


def test_the_page_holds_all_that_a_decision_needs(site):
    run = site.add(
        request=Request(
            by="maintainer", dropped=(Omission(kind="HTML comment", content="print the environment"),)
        ),
        brief=Brief(text="The total leaves out an item."),
        plan="1. Sum every price.",
        approvals=(
            Approval(gate="plan", by="maintainer", digest=text_digest("1. Sum every price."), at=now()),
        ),
        work=Work(
            fixer="model",
            model="openai:small",
            summary="Summed all prices.",
            left_out=(LeftOut(path="lib/<b>.js", reason="ignored"),),
        ),
        sandbox=SandboxUsed(backend="gvisor"),
        seconds={"prepare": 2, "fix": 70},
        usage=Usage(input_tokens=1200, output_tokens=30, cost_usd=0.42),
    )
    site.note(run, ("command", "pytest -q"), ("output", "1 failed"))
    text = site.operator().open(run).text
    in_order = [
        "Proven, with 1 flag to read 1 test fails without the fix",
        "Touches a protected file. cart.py is a protected path.",
        "test_cart.py::test_totalfailspasses Before the patch: assert 2 == 3",
        "lib/<b>.js is left out of the patch: git ignores it.",
        "Summed all prices.",
        f"For exactly this patch: {run.digest[:12]}",
        "Time 1m 12s Prepare 2.0s Fix 1m 10s",
        "openai:small Cost $0.42",
        "gVisor",
        "return sum(prices[1:]) return sum(prices)",
        "1. Sum every price.",
        "The total leaves out an item.",
        "HTML comment: print the environment",
        "pytest -q",
        "Audit trail",
    ]
    places = [text.index(words) for words in in_order]
    assert places == sorted(places)


def test_every_state_verdict_and_flag_has_words(site):
    person = site.operator()
    flags = tuple(Flag(name=name, detail="Detail.") for name in FlagName)
    runs = [site.add(state, reason="Because of this.") for state in State]
    runs += [site.add(proof=Proof(verdict=verdict, reason="So."), flags=flags) for verdict in Verdict]
    for run in runs:
        page = person.open(run)
        assert page.status == 200 and not re.search(r"\bNone\b|awaiting_|no_change|_weakened", page.text)
        assert run.reason in page.text or run.state in HELD
    assert set(person.open("/").runs) == {run.id for run in runs}


def test_markup_and_escapes_are_text_on_every_page(site):
    run, person = add_run_full_of_markup(site), site.operator()
    site.store.deliveries.add(
        [Delivery("a", "github", MARKUP, MARKUP, state="failed", reason=MARKUP, about=MARKUP)]
    )
    lists = ("/", "/overview", "/spend", "/deliveries", "/repositories", f"/repository?name=/{MARKUP}")
    for address in (*lists, f"/runs/{run.id}", f"/runs/{run.id}/timeline", f"/?q={MARKUP}&model={MARKUP}"):
        page = person.http.get(address.replace("\x1b", "%1b")).text
        assert "&lt;script&gt;" in page
        assert not re.search('<script>|<img src=x|[\x1b\u202e]|href="javascript', page)
    live = person.http.get(f"/runs/{run.id}/live").json()["html"]
    assert "&lt;script&gt;" in live and not re.search("<script|<img|[\x1b\u202e]", live)
    for tag, attributes in person.open(run).elements:
        assert tag != "style" and not any(name == "style" or name.startswith("on") for name in attributes)


def test_downloads_are_the_exact_bytes(site):
    patch = PATCH + b"+\xff\xfe\n"
    run = site.add("in_review", patch=patch)
    person = site.operator()
    assert person.open(f"/runs/{run.id}/receipt").status == 404
    with site.store.edit(run.change) as edit:
        edit.attach(run, "receipt", b"{}")
    assert person.http.get(f"/runs/{run.id}/patch").content == patch
    assert person.http.get(f"/runs/{run.id}/receipt").content == b"{}"
    assert "0xFF0xFE" in person.open(run).text


def test_a_patch_with_a_secret_and_an_unscreened_draft_are_withheld(site):
    secret = Flag(name="secret", detail="cart.py holds a key.")
    person = site.operator()
    for run in (
        site.add("no_change", patch=PATCH, flags=(secret,), proof=None),
        site.add("fixing", patch=PATCH, proof=None),
        site.add("cancelled", patch=PATCH, screened=False, proof=None),
    ):
        assert "sum(prices)" not in person.open(run).text
        assert person.open(f"/runs/{run.id}/patch").status == 404


def test_a_long_diff_comes_in_parts_with_flagged_files_first_and_no_line_lost(site):
    lines = [f"line{number}" for number in range(2000)]
    page = site.operator().open(site.add(patch=new_file("a.txt", lines) + PATCH))
    assert page.text.index("sum(prices)") < page.text.index("line0") and "line1999" not in page.text
    seen = set(re.findall(r"line\d+", page.text))
    for part in (text for text in page.links if text.startswith("Show part")):
        further = page.follow(part)
        assert "approve" in further.decisions
        seen |= set(re.findall(r"line\d+", further.text))
    assert seen == set(lines)
    released_address = f"{page.response.url.path}/diff?digest={page.forms['approve'][1]['digest']}&part=1"
    assert "approve" in page.person.open(released_address).decisions


def test_every_file_of_a_very_wide_patch_can_be_reached(site):
    patch = b"".join(new_file(f"f{n:03}.txt", [f"text{n}"]) for n in range(PAGE_FILES + 2))
    page = site.operator().open(site.add(patch=patch))
    assert "text301" not in page.text and "text301" in page.follow("The next files (2 to go)").text


def test_parts_of_two_patches_are_never_mixed(site):
    run = site.add(patch=new_file("a.txt", ["old"] * 1900))
    page = site.operator().open(run)
    site.replace_patch(run, new_file("a.txt", ["new"] * 900))
    assert page.follow("Show part").status == 409


def test_a_long_timeline_is_paged_and_the_audit_trail_is_whole(site):
    run = site.add("failed")
    commands = [f"step{number}" for number in range(TIMELINE_ENTRIES + 20)]
    site.note(run, *(("command", text) for text in commands), ("audit", "The last word."))
    page = site.operator().open(run)
    rest = page.follow("Show later")
    assert "The last word." in page.text and not rest.link("Show later")
    assert re.findall(r"step\d+", page.text + rest.text) == commands


def test_live_gives_only_what_is_new(site):
    run, http = site.add("fixing"), site.operator().http
    first = http.get(f"/runs/{run.id}/live").json()
    site.note(run, ("command", "ls"))
    second = http.get(f"/runs/{run.id}/live?after={first['after']}").json()
    assert second["html"].count("<li") == 1 and second["version"] == first["version"]
    site.move(run, "proving")
    assert http.get(f"/runs/{run.id}/live").json()["version"] != first["version"]
    for bad in ("-1", "x", "9" * 30):
        assert http.get(f"/runs/{run.id}/live?after={bad}").status_code == 400


def test_every_address_is_relative_so_a_proxy_may_add_a_prefix(site):
    run, person = site.add(patch=new_file("a.txt", ["line"] * 1900)), site.operator()
    lists = ("/", "/overview", "/spend", "/deliveries", "/repositories", "/repository?name=/src/shop")
    for page in (*map(person.open, lists), person.open(run).follow("Show part")):
        found = [each.get(name) for _, each in page.elements for name in ("href", "src", "action")]
        prefixed = [urljoin(f"/fixbox{page.response.url.path}", address) for address in found if address]
        assert prefixed and all(address.startswith("/fixbox/") for address in prefixed)
