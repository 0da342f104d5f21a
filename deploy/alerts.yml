# Example alerts for Prometheus. docs/alerts.md says how to scrape perftrail, and what to do for each.
groups:
  - name: perftrail
    rules:
      - alert: PerftrailDown
        expr: up{job="perftrail"} == 0
        for: 2m
        labels: { severity: page }
        annotations:
          summary: "{{ $labels.instance }} does not answer, or cannot use its archive"

      - alert: PerftrailRefusesUploads
        expr: >-
          sum by (instance) (rate(perftrail_requests_total{status=~"5..", route=~".*(envelope/|ingest|Push|profiles)"}[5m])) > 0
        for: 5m
        labels: { severity: page }
        annotations:
          summary: "{{ $labels.instance }} answers senders with errors, and SDKs drop those profiles"

      - alert: PerftrailUpkeepFailed
        expr: perftrail_upkeep{state=~"failed|panicked|dead"} == 1
        for: 5m
        labels: { severity: page }
        annotations:
          summary: "The duty {{ $labels.duty }} of {{ $labels.instance }} is in the state {{ $labels.state }}"

      - alert: PerftrailIndexLags
        expr: perftrail_index_lag_seconds > 600
        labels: { severity: ticket }
        annotations:
          summary: "Profiles have been waiting for the index for {{ $value | humanizeDuration }}"

      - alert: PerftrailRetentionWaits
        expr: perftrail_upkeep{duty="retention", state="waiting"} == 1
        for: 1h
        labels: { severity: ticket }
        annotations:
          summary: "{{ $labels.instance }} expires nothing, since its clock has jumped or its index is away"

      - alert: PerftrailRefusesProfiles
        expr: increase(perftrail_skipped_total{reason=~"in_future|too_old|bad_profile"}[1h]) > 0
        for: 15m
        labels: { severity: ticket }
        annotations:
          summary: "{{ $labels.instance }} refuses profiles as {{ $labels.reason }}"

      - alert: PerftrailMessagesWait
        expr: perftrail_undelivered_messages{state="pending"} > 0
        for: 30m
        labels: { severity: ticket }
        annotations:
          summary: "{{ $value }} messages have not reached {{ $labels.target }}"

      - alert: PerftrailMessageRefused
        expr: perftrail_undelivered_messages{state="refused"} > 0
        labels: { severity: ticket }
        annotations:
          summary: "{{ $value }} open regressions were never announced"

      - alert: PerftrailOpen
        expr: perftrail_open == 1
        labels: { severity: ticket }
        annotations:
          summary: "{{ $labels.instance }} lets anyone in who reaches it"
