from tests.fakes.model import bash, call, edit, say, write


def results(operator, *replies):
    operator.choose()
    operator.fix(*replies, say("Done."))
    return operator.last.results


def read(path, **more):
    return call("read", {"path": path, **more})


def search(pattern, **more):
    return call("search", {"pattern": pattern, **more})


def test_read_and_search_say_what_they_cut_and_how_to_get_it(operator):
    make = bash(
        r"seq -f 'row %g' 1000 > 'größe.txt'; printf 'f\374r\r\n%02000d' 0 > old.txt; printf '\0' > bin;"
        " touch empty; ln -s gone dangling"
    )
    expected = {
        "Lines 1 to 400 of 1000. For the rest, read from `start` 401.": read("größe.txt"),
        '">\n999\trow 999\n1000\trow 1000\n</': read("/workspace/größe.txt", start="999", end=5000),
        "only 1000 lines": read("größe.txt", start=2000),
        "1\tf\\xfcr\n": read("old.txt"),
        "1\tfür\n2\t" + "0" * 1000 + " [1,000 more characters": read("old.txt", encoding="latin-1"),
        "binary, of 1 bytes": read("bin"),
        "is empty": read("empty"),
        "folder. It holds:\n__init__.py": read("shop"),
        "link to gone": read("dangling"),
        "Of that name there is:\nshop/basket.py": read("src/Basket.py"),
        "Matches 1 to 100 of 1000. For the rest, narrow the search or give `skip` 100.": search(r"^row \d+"),
        '">\ngröße.txt:1000:row 1000\n</': search("^row", path="*.txt", skip=999),
        "No line matches": search("--$(touch x)'", path="/workspace/shop"),
        "000 [cut]": search("^0000"),
        "The search failed": search("a("),
    }
    _, *found = results(operator, make, sum(expected.values(), say("")))
    assert [
        (words, result) for words, result in zip(expected, found, strict=True) if words not in result
    ] == []


def test_edit_goes_through_a_link_and_into_a_read_only_latin_1_file(operator):
    make = bash(r"printf 'sch\366n fuer' > real; chmod 444 real; ln -s real link")
    retry = call("edit", {"path": "link", "old": "fuer", "new": "für", "encoding": "latin-1"})
    found = results(operator, make, edit("link", "fuer", "für") + write("link", "für") + retry)
    assert "`encoding`" in found[1] and "`encoding`" in found[2]
    assert operator.workspace.sandbox.read("/workspace/real", limit=99) == b"sch\xf6n f\xfcr"
    assert operator.workspace.run("test -L link && stat -c %a real").output == "444\n"


def test_chosen_tests_run_as_the_proof_runs_them(operator, bench):
    [failing] = [test for test, case in bench[0].assignment().baseline.cases.items() if case.failure]
    fix = edit("shop/shipping.py", "goods > FREE", "goods >= FREE")
    by_id, by_file, none, _, everything = results(
        operator,
        call("test", {"tests": [failing]}),
        call("test", {"tests": "./tests/test_basket.py"}),
        call("test", {"tests": ["tests/absent.py"]}),
        fix + call("test", {}),
    )
    assert by_id.startswith("Tests: 1 failed.") and "495 != 0" in by_id and "before your change too" in by_id
    assert "passed" in by_file and "failed" not in by_file and by_file != everything
    assert none.startswith("No test ran")
    assert everything == f"Tests: {len(bench[0].assignment().baseline.cases)} passed."
    assert operator.workspace.run("git status --porcelain").output == " M shop/shipping.py\n"
