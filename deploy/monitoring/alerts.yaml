# Prometheus rules for an Umbra hub. docs/monitoring.md has a remedy for each.
# Every replica serves the same series about the fleet, which `max` makes one.
groups:
  - name: umbra
    rules:
      - alert: UmbraHubDown
        expr: >-
          absent(umbra_hub_leader == 1)
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: 'No replica of the hub leads, or none can be scraped.'
      - alert: UmbraStoreFailing
        expr: >-
          sum by (instance) (rate(umbra_hub_store_write_seconds_count{outcome="failed"}[5m])) > 0
          unless sum by (instance) (rate(umbra_hub_store_write_seconds_count{outcome="stored"}[5m])) > 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: '{{ $labels.instance }} cannot write to the store.'
      - alert: UmbraDeliverySlow
        expr: >-
          histogram_quantile(0.5, sum by (le) (rate(umbra_hub_delivery_seconds_bucket[5m]))) > 10
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: 'Most edits take over 10 s to be applied.'
      - alert: UmbraCertificateExpiring
        expr: >-
          min by (certificate) (umbra_hub_certificate_expiry_timestamp_seconds{certificate="serving"} - time() < 7 * 86400
          or umbra_hub_certificate_expiry_timestamp_seconds{certificate="ca"} - time() < 365 * 86400)
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "The hub's {{ $labels.certificate }} certificate is near its end."
      - alert: UmbraClusterNotReady
        expr: >-
          max by (cluster) (umbra_hub_cluster_ready) == 0
          unless max by (cluster) (umbra_hub_cluster_cordoned) == 1
          unless max by (cluster) (umbra_hub_cluster_holding) == 1
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: 'The cluster {{ $labels.cluster }} is not Ready.'
      - alert: UmbraClusterHolding
        expr: >-
          max by (cluster) (umbra_hub_cluster_holding) == 1
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: 'The cluster {{ $labels.cluster }} changes nothing until the hub is accepted.'
      - alert: UmbraAgentCertificateExpiring
        expr: >-
          max by (cluster) (umbra_hub_cluster_certificate_expiry_timestamp_seconds) - time() < 7 * 86400
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: 'The certificate of the agent in {{ $labels.cluster }} is near its end.'
      - alert: UmbraAgentOutdated
        expr: >-
          max by (cluster) (umbra_hub_cluster_agent_outdated) == 1
        for: 24h
        labels: { severity: info }
        annotations:
          summary: 'The agent in {{ $labels.cluster }} is older than the hub.'
      - alert: UmbraSubscriptionStalled
        expr: >-
          max by (namespace, subscription) (umbra_hub_subscription_stalled) == 1
          unless max by (namespace, subscription) (umbra_hub_subscription_rollout_stalled) == 1
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: '{{ $labels.namespace }}/{{ $labels.subscription }} will not become ready by waiting.'
      - alert: UmbraSubscriptionNotReady
        expr: >-
          max by (namespace, subscription) (umbra_hub_subscription_ready) == 0
          unless max by (namespace, subscription) (umbra_hub_subscription_waiting) == 1
          unless max by (namespace, subscription) (umbra_hub_subscription_stalled) == 1
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.namespace }}/{{ $labels.subscription }} has not been ready for 30 minutes.'
      - alert: UmbraRolloutStalled
        expr: >-
          max by (namespace, subscription) (umbra_hub_subscription_rollout_stalled) == 1
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: 'The rollout of {{ $labels.namespace }}/{{ $labels.subscription }} has halted or was undone.'
      - alert: UmbraApprovalPending
        expr: >-
          max by (namespace, subscription) (umbra_hub_subscription_pending_approvals) > 0
        for: 1h
        labels: { severity: info }
        annotations:
          summary: '{{ $labels.namespace }}/{{ $labels.subscription }} waits for an approval.'
      - alert: UmbraDriftRepeating
        expr: >-
          sum by (namespace, subscription) (increase(umbra_hub_subscription_drift_repairs_total[30m])) > 5
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: 'Something keeps changing the objects of {{ $labels.namespace }}/{{ $labels.subscription }}.'
