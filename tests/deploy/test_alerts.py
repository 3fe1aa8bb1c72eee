"""The alert rules, run by Prometheus's own tool over made-up series of one sample a minute."""

import subprocess
from pathlib import Path

import pytest
import yaml

RULES = Path(__file__).parents[2] / "deploy/alerts.yml"
WRONG = 'fixbox_webhooks_total{source="github",outcome="wrong_secret"}'
UNSIGNED, SIGNED = WRONG.replace("wrong_secret", "unsigned"), WRONG.replace("wrong_secret", "signed")
BUDGET = 'fixbox_budget_used_ratio{scope="installation",period="month"}'
FAILING, FREE = 'fixbox_outside_failing{system="model"}', 'fixbox_disk_free_bytes{host="a"}'
SIZE = {'fixbox_disk_size_bytes{host="a"}': "100x20"}

CASES = [
    # The series, the minute, and the one alert that then fires, if any.
    ({'up{job="fixbox"}': "1 0x10"}, 5, "FixboxDown"),
    ({'up{job="fixbox"}': "1 stale"}, 5, "FixboxDown"),
    ({'up{job="fixbox",instance="another"}': "0x10"}, 5, None),
    ({"fixbox_workers_ready": "1 0x10"}, 7, "FixboxNoWorker"),
    ({"fixbox_workers_ready": "1 0 0 1x10"}, 7, None),
    ({WRONG: "0 0 1x40"}, 2, "FixboxWrongWebhookSecret"),
    ({WRONG: "0 0 1x40"}, 35, None),
    ({WRONG.replace("wrong_secret", "off"): "0 0 1"}, 2, "FixboxWrongWebhookSecret"),
    ({UNSIGNED: "0+1x10", SIGNED: "7x10"}, 5, "FixboxUnsignedWebhooks"),
    ({UNSIGNED: "0+1x10", SIGNED: "7+1x10"}, 5, None),
    ({UNSIGNED: "0 1x10", SIGNED: "7x10"}, 5, None),
    ({FAILING: "0 1x10"}, 4, "FixboxOutsideSystemFailing"),
    ({FAILING: "0 1 1 0x10"}, 4, None),
    ({'fixbox_jobs_retrying{kind="work"}': "0 1x20"}, 11, "FixboxJobsRetrying"),
    ({'fixbox_runs{state="failed"}': "40 40 41 42 43x60"}, 60, "FixboxRunsFailing"),
    ({'fixbox_runs{state="failed"}': "40 40 41x60"}, 60, None),
    ({"fixbox_oldest_job_seconds": "0+60x50", "fixbox_paused": "0x50"}, 45, "FixboxBacklog"),
    ({"fixbox_oldest_job_seconds": "0+60x50", "fixbox_paused": "1x50"}, 45, None),
    ({'fixbox_requests_dropped_total{reason="crowded"}': "0+50x20"}, 12, "FixboxIntakeCrowded"),
    ({'fixbox_requests_dropped_total{reason="stalled"}': "0+50x20"}, 12, None),
    ({FREE: "9x20"} | SIZE, 11, "FixboxDiskLow"),
    ({FREE: "11x20"} | SIZE, 11, None),
    ({'fixbox_disk_short{host="a"}': "1x10"}, 4, "FixboxDiskFull"),
    ({"fixbox_budgets_nearly_spent": "0 1"}, 0, None),
    ({"fixbox_budgets_nearly_spent": "0 1"}, 1, "FixboxBudgetNearlySpent"),
    ({BUDGET: "0.7 0.8 1"}, 1, None),
    ({BUDGET: "0.7 0.8 1"}, 2, "FixboxBudgetSpent"),
    ({"fixbox_paused": "1x130"}, 121, "FixboxPausedLong"),
    ({"fixbox_paused_repositories": "1x1450"}, 1441, "FixboxRepositoryPausedLong"),
]


def test_every_rule_has_a_case_in_which_it_fires():
    rules = {
        rule["alert"] for group in yaml.safe_load(RULES.read_text())["groups"] for rule in group["rules"]
    }
    assert rules == {alert for *_, alert in CASES if alert}


@pytest.mark.full
def test_each_alert_fires_for_its_trouble_and_no_other(tmp_path):
    tests = [
        {
            "name": f"{series} at minute {minute}",
            "interval": "1m",
            "input_series": [
                {"series": name, "values": values}
                for name, values in ({'up{job="fixbox"}': f"1x{minute}"} | series).items()
            ],
            "promql_expr_test": [
                {
                    "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
                    "eval_time": f"{minute}m",
                    "exp_samples": [{"labels": f'{{alertname="{alert}"}}', "value": 1}] if alert else [],
                }
            ],
        }
        for series, minute, alert in CASES
    ]
    (file := tmp_path / "tests.yml").write_text(yaml.safe_dump({"rule_files": [str(RULES)], "tests": tests}))
    for command in (["check", "rules", RULES], ["test", "rules", file]):
        done = subprocess.run(["promtool", *command], capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
