# promtool test rules tests/alerts/*.yaml
rule_files: [../../charts/desiredconfig/files/alerts.yaml]
tests:
  - name: no leader fires when only standbys are left, not on a takeover
    interval: 1m
    input_series:
      - {series: 'desiredconfig_leader{job="operator", pod="a"}', values: 1x4 0x20}
      - {series: 'desiredconfig_leader{job="operator", pod="b"}', values: 0x5 1x5 0x13}
    alert_rule_test:
      - {alertname: DesiredConfigNoLeader, eval_time: 11m}
      - {alertname: DesiredConfigNoLeader, eval_time: 16m}
      - alertname: DesiredConfigNoLeader
        eval_time: 17m
        exp_alerts:
          - exp_labels: {severity: critical, job: operator}
            exp_annotations: &no-leader
              summary: No desiredconfig operator is leading
              description: Drift is neither corrected nor reported. Check the operator's pods, their logs and the Lease.

  - name: no leader fires when no replica is scraped at all
    interval: 1m
    input_series:
      - {series: 'desiredconfig_leader{job="operator", pod="a"}', values: 1x4 stale}
    alert_rule_test:
      - {alertname: DesiredConfigNoLeader, eval_time: 9m}
      - alertname: DesiredConfigNoLeader
        eval_time: 10m
        exp_alerts:
          - {exp_labels: {severity: critical}, exp_annotations: *no-leader}

  - name: a dead watch fires with its kind, and one that reconnects does not
    interval: 1m
    input_series:
      - {series: 'desiredconfig_watch_healthy{group="apps", kind="Deployment", pod="a"}', values: 1 0x9 1x9}
      - {series: 'desiredconfig_watch_healthy{kind="Secret", pod="a"}', values: 1x3 0x2 1x13}
    alert_rule_test:
      - {alertname: DesiredConfigWatchDead, eval_time: 5m}
      - alertname: DesiredConfigWatchDead
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, group: apps, kind: Deployment}
            exp_annotations:
              summary: The operator cannot watch Deployment
              description: Changes to this kind are seen late or never. The operator's log has the API server's answer.
      - {alertname: DesiredConfigWatchDead, eval_time: 14m}

  - name: one dropped notification fires with its reason, and clears after a quarter of an hour
    interval: 1m
    input_series:
      - {series: 'desiredconfig_notifications_dropped_total{reason="refused", pod="a"}', values: 0x4 1x20}
      - {series: 'desiredconfig_notifications_dropped_total{reason="queue_full", pod="a"}', values: 0x25}
    alert_rule_test:
      - {alertname: DesiredConfigNotificationsDropped, eval_time: 4m}
      - alertname: DesiredConfigNotificationsDropped
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, reason: refused}
            exp_annotations:
              summary: "Notifications were dropped: refused"
              description: The webhook has missed records. The operator's log has them, and the cause.
      - {alertname: DesiredConfigNotificationsDropped, eval_time: 21m}
