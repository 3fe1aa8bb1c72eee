"""`fixbox fix` and its companions, on a local repository."""

import json
import signal
import subprocess

import pytest

from tests.fakes.model import ModelServer, bash
from tests.repos import Repo
from tests.world import DONE, FIX, FIXBOX, REPORT, SHOP, free_port, wait_for


@pytest.fixture
def shop(tmp_path):
    return Repo(tmp_path / "shop", SHOP)


@pytest.fixture
def model():
    with ModelServer() as server:
        yield server


def test_a_fix_ends_on_a_branch_and_approval_fast_forwards(fixbox, shop):
    (shop.path / "notes.txt").write_text("staged")
    shop.git("add", "notes.txt")
    base, status = shop.head, shop.git("status", "--porcelain", "--branch")

    run = fixbox.json("fix", shop.path, "--issue", REPORT)

    assert (run["state"], run["verdict"], run["fixer"], run["sandbox"]) == (
        "in_review",
        "proven",
        "search",
        "bubblewrap",
    )
    assert (run["base"], run["head"], run["pull_request"]) == (
        base,
        shop.git("rev-parse", run["branch"]),
        None,
    )
    assert run["branch"] == f"fixbox/{run['change']}"
    assert list(run["seconds"]) == ["prepare", "fix", "prove", "publish"]
    assert (shop.head, shop.git("status", "--porcelain", "--branch")) == (base, status)
    assert fixbox.json("runs") == [fixbox.json("show", run["id"][:6])] == [run]
    assert "-    return sum(prices) + 1" in fixbox.cli("show", run["id"]).stdout
    assert "Pushing fixbox/" in fixbox.cli("logs", run["id"], "-f").stdout

    refused = fixbox.cli("approve", run["id"])
    assert (refused.returncode, shop.head) == (2, base)
    assert "uncommitted changes" in refused.stderr

    shop.git("reset", "--quiet")
    assert fixbox.json("approve", run["id"])["state"] == "merged"
    assert shop.head == run["head"]
    assert (shop.path / "notes.txt").read_text() == "staged"


def test_approval_rebases_and_proves_again_when_the_target_has_moved(fixbox, shop):
    run = fixbox.json("fix", shop.path, "--issue", REPORT)
    moved = shop.commit({"README.md": "News"})
    merged = fixbox.json("approve", run["id"])
    assert (merged["state"], merged["verdict"], merged["base"], merged["head"]) == (
        "merged",
        "proven",
        moved,
        shop.head,
    )
    assert fixbox.json("show", run["id"])["state"] == "superseded"


def test_a_held_patch_is_rejected_retried_and_approved(fixbox, shop, model):
    model.script(FIX, bash("echo x > CODEOWNERS"), DONE)
    held = fixbox.json("fix", shop.path, "--issue", REPORT, env=model.env("anthropic"), status=3)
    assert (held["state"], held["flags"], held["head"]) == ("awaiting_publish", ["protected_path"], None)
    assert held["usage"]["cost_usd"] > 0
    assert shop.git("branch", "--list", "fixbox/*") == ""

    assert fixbox.json("reject", held["id"])["state"] == "closed"
    assert fixbox.cli("approve", held["id"]).returncode == 2
    again = fixbox.json("retry", held["id"], env=model.env("anthropic"), status=3)
    assert (again["change"], again["id"] == held["id"]) == (held["change"], False)

    assert fixbox.cli("approve", again["id"], "--digest", "0" * 64).returncode == 2
    approved = fixbox.json("approve", again["id"], "--digest", again["digest"])  # with no model or key
    assert shop.git("show", f"{approved['branch']}:CODEOWNERS") == "x"


def test_ctrl_c_cancels_the_run(fixbox, shop, model):
    model.script(FIX, DONE)
    hold = model.hold()
    fixing = fixbox.spawn("fix", shop.path, "--issue", REPORT, env=model.env())
    hold.wait()
    fixing.send_signal(signal.SIGINT)
    assert fixing.wait(60) == 130
    assert [run["state"] for run in fixbox.json("runs")] == ["cancelled"]
    assert "Traceback" not in fixbox.log


def test_retry_takes_up_a_run_that_was_killed(fixbox, shop, model):
    model.script(FIX, DONE)
    hold = model.hold(1)
    fixing = fixbox.spawn("fix", shop.path, "--issue", REPORT, env=model.env())
    hold.wait()
    fixing.kill()
    fixing.wait()
    hold.release()
    (cut_short,) = fixbox.json("runs")
    run = fixbox.json("retry", cut_short["id"], env=model.env())
    assert (run["id"], run["verdict"]) == (cut_short["id"], "proven")
    assert not list(fixbox.home.glob("sandbox/live/*"))


def test_cancel_from_another_terminal_stops_a_command_in_the_sandbox(fixbox, shop, model):
    model.script(bash("sleep 600", timeout=600), DONE)
    fixing = fixbox.spawn("fix", shop.path, "--issue", REPORT, env=model.env())
    wait_for(lambda: "$ sleep 600" in fixbox.log, lambda: fixbox.log)
    (run,) = fixbox.json("runs")
    assert fixbox.json("cancel", run["id"])["state"] == "cancelled"
    assert fixing.wait(60) == 1


def one_sentence(done, status, words):
    assert (done.returncode, done.stdout) == (status, ""), done.stderr
    assert done.stderr.splitlines()[-1].startswith("fixbox: ") and words in done.stderr.splitlines()[-1]
    assert "Traceback" not in done.stderr


def test_bad_usage_gets_one_sentence(fixbox, shop, tmp_path):
    fix = ["fix", shop.path, "--issue"]
    one_sentence(fixbox.cli("fix", tmp_path / "absent", "--issue", REPORT), 2, "There is no folder")
    one_sentence(fixbox.cli("fix", fixbox.home, "--issue", REPORT), 2, "is not a git repository")
    one_sentence(fixbox.cli("fix", Repo(tmp_path / "new").path, "--issue", REPORT), 2, "has no commits")
    one_sentence(fixbox.cli(*fix, " \u200b\n"), 2, "The issue is empty")
    one_sentence(fixbox.cli("fix", shop.path, "--issue-file", "-", stdin="x" * 900_000), 2, "shorten it")
    one_sentence(fixbox.cli(*fix, REPORT, "--base", "mian"), 2, "no branch or commit 'mian'")
    one_sentence(fixbox.cli(*fix, REPORT, "--sandbox", "bubblewarp"), 2, "did you mean `bubblewrap`?")
    one_sentence(fixbox.cli(*fix, REPORT, "--model", "anthropic"), 2, "ANTHROPIC_API_KEY")
    one_sentence(fixbox.cli("show", "beef"), 2, "There is no run")
    assert fixbox.json("runs") == []


def test_a_rejected_key_and_an_unreachable_model_get_one_sentence(fixbox, shop, model):
    fix = ["fix", shop.path, "--issue", REPORT]
    rejected = fixbox.cli(*fix, env=model.env() | {"OPENAI_API_KEY": "made-up-wrong-key"})
    one_sentence(rejected, 2, "key")
    assert "made-up-wrong-key" not in rejected.stderr
    address = f"127.0.0.1:{free_port()}"
    one_sentence(fixbox.cli(*fix, "--model", "openai:any", "--model-url", f"http://{address}/v1"), 4, address)


def test_an_issue_file_saved_on_windows_reads_like_a_clean_one(fixbox, shop, tmp_path):
    file = tmp_path / "issue.txt"
    file.write_text("# Le total est erroné\r\n\r\nÇa donne 6.\r\n", encoding="utf-16", newline="")
    run = fixbox.json("fix", shop.path, "--issue-file", file)
    assert run["title"] == "Le total est erroné"


def test_exec_passes_on_output_and_status_and_keeps_nothing(fixbox, shop):
    done = fixbox.cli("exec", shop.path, "--", "sh", "-c", "echo 'a  b'; echo oops >&2; rm shop.py; exit 7")
    assert (done.returncode, done.stdout, done.stderr) == (7, "a  b\n", "oops\n")
    assert fixbox.cli("exec", shop.path, "--", "cat", "shop.py").stdout == SHOP["shop.py"]
    late = fixbox.cli("exec", shop.path, "--timeout", "3", "--", "echo early; sleep 60")
    assert (late.returncode, late.stdout) == (124, "early\n")
    assert fixbox.cli("exec", shop.path, "--no-setup", "--", "rm", "-rf", "/").returncode == 126


def test_check_says_what_was_detected_or_what_to_set(fixbox, shop, tmp_path):
    found = fixbox.json("check", shop.path)
    assert found["projects"][0]["runner"] == "unittest"
    assert (found["tests"]["passed"], found["tests"]["already_failing"]) == (1, ["test_shop.Shop.test_total"])
    untested = fixbox.cli("check", Repo(tmp_path / "prose", {"README.md": "Words"}).path)
    assert untested.returncode == 1 and "`test` in .fixbox.toml" in untested.stdout


def test_a_repositorys_own_packages_are_never_imported(fixbox, tmp_path):
    trap = f"open({str(tmp_path / 'imported')!r}, 'w')\n"
    names = ("cli", "pipeline", "workers", "webhooks", "dashboard", "templates", "celeryconfig", "redis")
    shop = Repo(tmp_path / "shop", SHOP | {f"{name}/__init__.py": trap for name in names})
    assert fixbox.cli("demo", cwd=shop.path).returncode == 0
    assert fixbox.cli("exec", ".", "--", "true", cwd=shop.path).returncode == 0
    assert not (tmp_path / "imported").exists()
    assert [file.name for file in fixbox.home.glob("fixbox.db*")] == ["fixbox.db"]
    run, verified = fixbox.json("runs")
    assert (run["verdict"], run["fixer"]) == ("proven", "search")
    assert (verified["kind"], verified["verdict"], verified["strength"]) == ("verify", "proven", "strong")
    assert [hunk["status"] for hunk in verified["hunks"]] == ["needed", "not_needed"]


@pytest.mark.parametrize("command", [["--help"], ["runs"], ["show", "beef"]])
def test_commands_that_start_no_run_load_no_model_client_and_no_celery(fixbox, command):
    env = fixbox.env | {"PYTHONPROFILEIMPORTTIME": "1"}
    report = subprocess.run([FIXBOX, *command], env=env, capture_output=True, text=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in report.splitlines()}
    assert "typer" in imported
    assert not imported & {"celery", "kombu", "pydantic_ai", "anthropic", "openai", "github"}


def test_doctor_passes_here_and_names_what_is_broken(fixbox, model):
    healthy = fixbox.json("doctor", env=model.script(DONE) or model.env())
    assert any(check["part"] == "disk" and "MB is free" in check["detail"] for check in healthy["checks"])
    assert {check["part"] for check in healthy["checks"] if check["status"] == "ok"} - {"disk"} == {
        "sandbox",
        "gateway",
        "model",
        "database",
        "broker",
    }
    port = free_port()
    down = {
        "FIXBOX_BROKER_URL": f"redis://:made-up-password@127.0.0.1:{port}",
        "FIXBOX_DATABASE_URL": f"postgresql://x@127.0.0.1:{port}/x",
    }
    broken = fixbox.json("doctor", env=down, status=4)
    assert [check["part"] for check in broken["checks"] if check["status"] == "failed"] == [
        "database",
        "broker",
    ]
    assert "made-up-password" not in json.dumps(broken)
