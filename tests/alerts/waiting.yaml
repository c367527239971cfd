# promtool test rules tests/alerts/*.yaml
rule_files: [../../charts/desiredconfig/files/alerts.yaml]
tests:
  - name: a change that waits raises only its own alert, after a day, under any leader
    interval: 1m
    input_series:
      - {series: 'desiredconfig_pending{namespace="shop", name="set/web", pod="a"}', values: 1x600 stale}
      - {series: 'desiredconfig_ready{namespace="shop", name="set/web", pod="a"}', values: 0x600 stale}
      - {series: 'desiredconfig_pending{namespace="shop", name="set/web", pod="b"}', values: _x602 1x850 0x20}
      - {series: 'desiredconfig_ready{namespace="shop", name="set/web", pod="b"}', values: _x602 0x850 1x20}
      - {series: 'desiredconfig_pending{namespace="shop", name="suspended"}', values: 1x1500}
      - {series: 'desiredconfig_suspended{namespace="shop", name="suspended"}', values: 1x1500}
    alert_rule_test:
      - {alertname: DesiredConfigNotReady, eval_time: 1h}
      - {alertname: DesiredConfigPending, eval_time: 23h59m}
      - alertname: DesiredConfigPending
        eval_time: 24h
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, name: set/web}
            exp_annotations:
              summary: "shop/set/web: a change has waited a day for an approval or a window"
              description: "Review and approve it: desiredconfig approve set/web -n shop"
      - {alertname: DesiredConfigNotReady, eval_time: 24h}
      - {alertname: DesiredConfigPending, eval_time: 24h15m}
