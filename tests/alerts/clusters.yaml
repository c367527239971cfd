# promtool test rules tests/alerts/*.yaml
rule_files: [../../charts/desiredconfig/files/alerts.yaml]
tests:
  - name: a cluster that is down raises one alert, which outlasts a move to another replica, and its configs none
    interval: 1m
    input_series:
      - {series: 'desiredconfig_cluster_up{namespace="fleet", secret="edge-1", pod="a"}', values: 1 0x9 stale}
      - {series: 'desiredconfig_cluster_up{namespace="fleet", secret="edge-1", pod="b"}', values: _x12 0x33 1x9}
      - {series: 'desiredconfig_cluster_up{namespace="fleet", secret="brief", pod="a"}', values: 1 0x2 1x50}
      - {series: 'desiredconfig_ready{namespace="fleet", name="agent", pod="b"}', values: 0x45}
      - {series: 'desiredconfig_drifted_resources{namespace="fleet", name="agent", pod="b"}', values: 1x45}
      - {series: 'desiredconfig_cluster_unreachable{namespace="fleet", name="agent", pod="b"}', values: 1x45}
    alert_rule_test:
      - {alertname: DesiredConfigClusterUnreachable, eval_time: 5m}
      - &down
        alertname: DesiredConfigClusterUnreachable
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: fleet, secret: edge-1}
            exp_annotations:
              summary: The cluster of Secret fleet/edge-1 cannot be reached
              description: "Drift there is neither corrected nor reported. See why: desiredconfig status -n fleet"
      - {<<: *down, eval_time: 13m}
      - {alertname: DesiredConfigNotReady, eval_time: 40m}
      - {alertname: DesiredConfigDrifted, eval_time: 40m}
      - {alertname: DesiredConfigClusterUnreachable, eval_time: 47m}

  - name: a config on a replica that does not lead raises its alerts, and a cluster that no replica holds raises one
    interval: 1m
    input_series:
      - {series: 'desiredconfig_leader{job="operator", pod="a"}', values: 1x20}
      - {series: 'desiredconfig_leader{job="operator", pod="b"}', values: 0x20}
      - {series: 'desiredconfig_stalled{namespace="fleet", name="agent", pod="b"}', values: 1x20}
      - {series: 'desiredconfig_clusters_unheld{job="operator", pod="a"}', values: 0 1 0 2x17}
      - {series: 'desiredconfig_clusters_unheld{job="operator", pod="b"}', values: 0 1 0 2x17}
    alert_rule_test:
      - alertname: DesiredConfigStalled
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: fleet, name: agent}
            exp_annotations:
              summary: fleet/agent is stalled and needs a person
              description: "See why: desiredconfig status agent -n fleet"
      - {alertname: DesiredConfigClustersUnheld, eval_time: 7m}
      - alertname: DesiredConfigClustersUnheld
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: critical, job: operator}
            exp_annotations:
              summary: No replica runs 2 of the other clusters
              description: Their drift is neither corrected nor reported. Check the operator's logs and its Leases.
