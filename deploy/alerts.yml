# Prometheus rules for Fixbox. Scrape /metrics of one server, or of a load balancer, as the job `fixbox`.
# Every server gives the whole fleet's figures, so the rules take the maximum and never the sum.
groups:
  - name: fixbox
    rules:
      - alert: FixboxDown
        expr: absent(up{job="fixbox"} == 1)
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: No server answers with metrics, so the service or its database is down.

      - alert: FixboxNoWorker
        expr: max(fixbox_workers_ready) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No worker takes jobs. See /readyz and the workers' logs.

      - alert: FixboxWrongWebhookSecret
        expr: max by (source) (increase(fixbox_webhooks_total{outcome=~"wrong_secret|off"}[30m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Signed {{ $labels.source }} webhooks are refused. Compare the secrets; see `fixbox doctor`.

      # Scanners send unsigned requests too, so these count only while nothing signed arrives.
      - alert: FixboxUnsignedWebhooks
        expr: |
          max by (source) (increase(fixbox_webhooks_total{outcome="unsigned"}[30m])) > 2
          unless max by (source) (increase(fixbox_webhooks_total{outcome=~"signed|previous_secret"}[30m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Only unsigned {{ $labels.source }} webhooks arrive. Give the sender the secret.

      - alert: FixboxOutsideSystemFailing
        expr: max by (system) (fixbox_outside_failing) == 1
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: Requests to {{ $labels.system }} fail. Run `fixbox doctor`.

      # Registries, git servers and `notify.url` show here, as does one model that is down among several.
      - alert: FixboxJobsRetrying
        expr: max by (kind) (fixbox_jobs_retrying) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Jobs of the kind {{ $labels.kind }} keep failing. The log has the cause.

      - alert: FixboxRunsFailing
        expr: max(delta(fixbox_runs{state="failed"}[1h])) >= 3
        labels: {severity: warning}
        annotations:
          summary: Three or more runs failed within an hour. See `fixbox runs`.

      - alert: FixboxBacklog
        expr: max(fixbox_oldest_job_seconds) > 1800 unless max(fixbox_paused) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A job has waited over half an hour for a worker. Add workers, or raise `worker.runs`.

      - alert: FixboxIntakeCrowded
        expr: max(increase(fixbox_requests_dropped_total{reason=~"crowded|memory"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Clients keep filling a server's connections or memory. Limit them at the proxy.

      - alert: FixboxDiskLow
        expr: min by (host) (fixbox_disk_free_bytes / fixbox_disk_size_bytes) < 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Under a tenth of the state disk of {{ $labels.host }} is free. Lower `retention.cache_mb`.

      - alert: FixboxDiskFull
        expr: max by (host) (fixbox_disk_short) == 1
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: Runs wait for room on the state disk of {{ $labels.host }}. Free some.

      - alert: FixboxBudgetNearlySpent
        expr: max(fixbox_budgets_nearly_spent) > 0
        labels: {severity: warning}
        annotations:
          summary: A budget has passed `budgets.warn_at`. `fixbox doctor` names it.

      - alert: FixboxBudgetSpent
        expr: max by (scope, period) (fixbox_budget_used_ratio) >= 1
        labels: {severity: critical}
        annotations:
          summary: A budget ({{ $labels.scope }}, {{ $labels.period }}) is spent. `fixbox doctor` names it.

      - alert: FixboxPausedLong
        expr: max(fixbox_paused) == 1
        for: 2h
        labels: {severity: warning}
        annotations:
          summary: Fixbox has been paused for two hours. `fixbox resume` goes on.

      - alert: FixboxRepositoryPausedLong
        expr: max(fixbox_paused_repositories) > 0
        for: 24h
        labels: {severity: warning}
        annotations:
          summary: A repository has been paused for a day. `fixbox doctor` names it.
