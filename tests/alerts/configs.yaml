# promtool test rules tests/alerts/*.yaml
rule_files: [../../charts/desiredconfig/files/alerts.yaml]
tests:
  - name: drift fires once it persists, outlasts a change of leader, and clears
    interval: 1m
    input_series:
      - {series: 'desiredconfig_drifted_resources{namespace="shop", name="web", pod="a"}', values: 0 2x7 stale}
      - {series: 'desiredconfig_drifted_resources{namespace="shop", name="web", pod="b"}', values: _x10 2x3 0x9}
      - {series: 'desiredconfig_drifted_resources{namespace="shop", name="brief", pod="a"}', values: 0 1x3 0x20}
      - {series: 'desiredconfig_drifted_resources{namespace="shop", name="paused", pod="a"}', values: 1x25}
      - {series: 'desiredconfig_suspended{namespace="shop", name="paused", pod="a"}', values: 1x25}
    alert_rule_test:
      - {alertname: DesiredConfigDrifted, eval_time: 5m}
      - &drifted
        alertname: DesiredConfigDrifted
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, name: web}
            exp_annotations:
              summary: "shop/web: 2 objects differ from their manifests"
              description: "See which fields, and who set them: desiredconfig status web -n shop"
      - {<<: *drifted, eval_time: 9m}
      - {<<: *drifted, eval_time: 11m}
      - {alertname: DesiredConfigDrifted, eval_time: 14m}

  - name: drift recurs at the third occasion, under any leader; one large accident or a restart is no recurrence
    interval: 1m
    input_series:
      - {series: 'desiredconfig_drift_corrections_total{namespace="shop", name="web", pod="a"}', values: 0x4 1x4 2x4}
      - {series: 'desiredconfig_drift_corrections_total{namespace="shop", name="web", pod="b"}', values: _x15 0x4 1x70}
      - {series: 'desiredconfig_drift_corrections_total{namespace="shop", name="once", pod="a"}', values: 0x4 40x80}
      - series: 'desiredconfig_drift_corrections_total{namespace="shop", name="restarted", pod="a"}'
        values: 0 1 2 0x80
    alert_rule_test:
      - {alertname: DesiredConfigDriftRecurring, eval_time: 19m}
      - alertname: DesiredConfigDriftRecurring
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, name: web}
            exp_annotations:
              summary: "shop/web: drift was corrected 3 times in an hour"
              description: "See what keeps changing it: desiredconfig status web -n shop"
      - {alertname: DesiredConfigDriftRecurring, eval_time: 70m}

  - name: a stalled config fires one alert, not two, and a suspended one none
    interval: 1m
    input_series:
      - {series: 'desiredconfig_stalled{namespace="shop", name="web"}', values: 1x40 0x9}
      - {series: 'desiredconfig_ready{namespace="shop", name="web"}', values: 0x40 1x9}
      - {series: 'desiredconfig_stalled{namespace="shop", name="suspended"}', values: 1x50}
      - {series: 'desiredconfig_suspended{namespace="shop", name="suspended"}', values: 1x50}
    alert_rule_test:
      - {alertname: DesiredConfigStalled, eval_time: 4m}
      - alertname: DesiredConfigStalled
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, name: web}
            exp_annotations:
              summary: shop/web is stalled and needs a person
              description: "See why: desiredconfig status web -n shop"
      - {alertname: DesiredConfigNotReady, eval_time: 35m}
      - {alertname: DesiredConfigStalled, eval_time: 41m}

  - name: not Ready fires after half an hour, unless the config is suspended
    interval: 1m
    input_series:
      - {series: 'desiredconfig_ready{namespace="shop", name="web"}', values: 0x35 1x9}
      - {series: 'desiredconfig_stalled{namespace="shop", name="web"}', values: 0x45}
      - {series: 'desiredconfig_ready{namespace="shop", name="suspended"}', values: 0x45}
      - {series: 'desiredconfig_suspended{namespace="shop", name="suspended"}', values: 1x45}
    alert_rule_test:
      - {alertname: DesiredConfigNotReady, eval_time: 29m}
      - alertname: DesiredConfigNotReady
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, name: web}
            exp_annotations:
              summary: shop/web has not been Ready for 30 minutes
              description: "See what it waits for: desiredconfig status web -n shop"
      - {alertname: DesiredConfigNotReady, eval_time: 36m}

  - name: a config that is rolled back fires one alert, under any leader, and a stall after it fires its own
    interval: 1m
    input_series:
      - {series: 'desiredconfig_rolled_back{namespace="shop", name="web", pod="a"}', values: 1x9 stale}
      - {series: 'desiredconfig_stalled{namespace="shop", name="web", pod="a"}', values: 1x9 stale}
      - {series: 'desiredconfig_rolled_back{namespace="shop", name="web", pod="b"}', values: _x11 1x28 0x9}
      - {series: 'desiredconfig_stalled{namespace="shop", name="web", pod="b"}', values: _x11 1x38}
      - {series: 'desiredconfig_ready{namespace="shop", name="web", pod="b"}', values: _x11 0x38}
      - {series: 'desiredconfig_rolled_back{namespace="shop", name="paused"}', values: 1x50}
      - {series: 'desiredconfig_suspended{namespace="shop", name="paused"}', values: 1x50}
    alert_rule_test:
      - {alertname: DesiredConfigRolledBack, eval_time: 4m}
      - &rolled-back
        alertname: DesiredConfigRolledBack
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, name: web}
            exp_annotations:
              summary: shop/web is rolled back, and does not run what its spec says
              description: "See from what, and why: desiredconfig history web -n shop"
      - {<<: *rolled-back, eval_time: 12m}
      - {alertname: DesiredConfigStalled, eval_time: 39m}
      - {alertname: DesiredConfigRolledBack, eval_time: 40m}
      - {alertname: DesiredConfigNotReady, eval_time: 45m}
      - alertname: DesiredConfigStalled
        eval_time: 45m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, name: web}
            exp_annotations:
              summary: shop/web is stalled and needs a person
              description: "See why: desiredconfig status web -n shop"

  - name: a source that keeps failing fires, and a short outage does not
    interval: 1m
    input_series:
      - {series: 'desiredconfig_source_ready{namespace="shop", name="web", pod="a"}', values: 1 0x20 1x5}
      - {series: 'desiredconfig_source_ready{namespace="shop", name="brief", pod="a"}', values: 1 0x10 1x15}
    alert_rule_test:
      - {alertname: DesiredConfigSourceFailing, eval_time: 15m}
      - alertname: DesiredConfigSourceFailing
        eval_time: 17m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, name: web}
            exp_annotations:
              summary: "shop/web: a source has been failing for 15 minutes"
              description: "See which, and why: desiredconfig status web -n shop"
      - {alertname: DesiredConfigSourceFailing, eval_time: 24m}

  - name: a parent leaves the alert to its child, until it has trouble of its own
    interval: 1m
    input_series:
      - {series: 'desiredconfig_stalled{namespace="shop", name="parent"}', values: 1x50}
      - {series: 'desiredconfig_waiting_for_children{namespace="shop", name="parent"}', values: 1x39 0x10}
      - {series: 'desiredconfig_ready{namespace="shop", name="patient"}', values: 0x50}
      - {series: 'desiredconfig_waiting_for_children{namespace="shop", name="patient"}', values: 1x50}
    alert_rule_test:
      - {alertname: DesiredConfigStalled, eval_time: 39m}
      - {alertname: DesiredConfigNotReady, eval_time: 39m}
      - alertname: DesiredConfigStalled
        eval_time: 45m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, name: parent}
            exp_annotations:
              summary: shop/parent is stalled and needs a person
              description: "See why: desiredconfig status parent -n shop"
