# Per-config series move to another pod when the leader changes, or another replica takes their cluster. Dropping
# `instance` and `pod` keeps the alert the same one, and `last_over_time` bridges the scrapes in between.
groups:
  - name: desiredconfig
    rules:
      - alert: DesiredConfigDrifted
        expr: |
          max without (instance, pod) (
            last_over_time(desiredconfig_drifted_resources[2m]) > 0
            unless last_over_time(desiredconfig_cluster_unreachable[2m]) == 1
            unless last_over_time(desiredconfig_suspended[2m]) == 1
          )
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.name }}: {{ $value }} objects differ from their manifests"
          description: "See which fields, and who set them: desiredconfig status {{ $labels.name }} -n {{ $labels.namespace }}"

      # Counts the scrapes at which the counter rose, so one accident that hits many objects counts once.
      - alert: DesiredConfigDriftRecurring
        expr: |
          sum without (instance, pod) (
            changes(desiredconfig_drift_corrections_total[1h]) - resets(desiredconfig_drift_corrections_total[1h])
          ) >= 3
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.name }}: drift was corrected {{ $value }} times in an hour"
          description: "See what keeps changing it: desiredconfig status {{ $labels.name }} -n {{ $labels.namespace }}"

      # A parent that only waits for a child config leaves the alert to that child.
      - alert: DesiredConfigStalled
        expr: |
          max without (instance, pod) (
            last_over_time(desiredconfig_stalled[2m]) == 1
            unless last_over_time(desiredconfig_rolled_back[2m]) == 1
            unless last_over_time(desiredconfig_waiting_for_children[2m]) == 1
            unless last_over_time(desiredconfig_suspended[2m]) == 1
          )
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.name }} is stalled and needs a person"
          description: "See why: desiredconfig status {{ $labels.name }} -n {{ $labels.namespace }}"

      - alert: DesiredConfigRolledBack
        expr: |
          max without (instance, pod) (
            last_over_time(desiredconfig_rolled_back[2m]) == 1
            unless last_over_time(desiredconfig_suspended[2m]) == 1
          )
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.name }} is rolled back, and does not run what its spec says"
          description: "See from what, and why: desiredconfig history {{ $labels.name }} -n {{ $labels.namespace }}"

      # A config whose remote is down stays Ready, and takes no new commit.
      - alert: DesiredConfigSourceFailing
        expr: max without (instance, pod) (last_over_time(desiredconfig_source_ready[2m])) == 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.name }}: a source has been failing for 15 minutes"
          description: "See which, and why: desiredconfig status {{ $labels.name }} -n {{ $labels.namespace }}"

      - alert: DesiredConfigNotReady
        expr: |
          max without (instance, pod) (
            last_over_time(desiredconfig_ready[2m]) == 0
            unless last_over_time(desiredconfig_stalled[2m]) == 1
            unless last_over_time(desiredconfig_pending[2m]) == 1
            unless last_over_time(desiredconfig_cluster_unreachable[2m]) == 1
            unless last_over_time(desiredconfig_waiting_for_children[2m]) == 1
            unless last_over_time(desiredconfig_suspended[2m]) == 1
          )
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.name }} has not been Ready for 30 minutes"
          description: "See what it waits for: desiredconfig status {{ $labels.name }} -n {{ $labels.namespace }}"

      - alert: DesiredConfigPending
        expr: |
          max without (instance, pod) (
            last_over_time(desiredconfig_pending[2m]) == 1
            unless last_over_time(desiredconfig_suspended[2m]) == 1
          )
        for: 24h
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.name }}: a change has waited a day for an approval or a window"
          description: "Review and approve it: desiredconfig approve {{ $labels.name }} -n {{ $labels.namespace }}"

      # One alert for the cluster stands in for those of all its configs.
      - alert: DesiredConfigClusterUnreachable
        expr: max without (instance, pod) (last_over_time(desiredconfig_cluster_up[2m])) == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "The cluster of Secret {{ $labels.namespace }}/{{ $labels.secret }} cannot be reached"
          description: "Drift there is neither corrected nor reported. See why: desiredconfig status -n {{ $labels.namespace }}"

      - alert: DesiredConfigClustersUnheld
        expr: max without (instance, pod) (desiredconfig_clusters_unheld) > 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "No replica runs {{ $value }} of the other clusters"
          description: Their drift is neither corrected nor reported. Check the operator's logs and its Leases.

      - alert: DesiredConfigNoLeader
        expr: max without (instance, pod) (desiredconfig_leader) == 0 or absent(desiredconfig_leader)
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: No desiredconfig operator is leading
          description: Drift is neither corrected nor reported. Check the operator's pods, their logs and the Lease.

      - alert: DesiredConfigWatchDead
        expr: min without (instance, pod) (last_over_time(desiredconfig_watch_healthy[2m])) == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "The operator cannot watch {{ $labels.kind }}"
          description: Changes to this kind are seen late or never. The operator's log has the API server's answer.

      - alert: DesiredConfigNotificationsDropped
        expr: sum without (instance, pod) (increase(desiredconfig_notifications_dropped_total[15m])) > 0
        labels:
          severity: warning
        annotations:
          summary: "Notifications were dropped: {{ $labels.reason }}"
          description: The webhook has missed records. The operator's log has them, and the cause.
