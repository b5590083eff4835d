# For `promtool test rules`. Each alert is silent at first, and then fires for the one subject that is in trouble.
rule_files: [alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - { series: 'umbra_hub_leader{instance="a"}', values: 1x9 0x110 }
    alert_rule_test:
      - { alertname: UmbraHubDown, eval_time: 12m, exp_alerts: [] }
      - alertname: UmbraHubDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations: { summary: 'No replica of the hub leads, or none can be scraped.' }
  - interval: 1m
    input_series:
      - { series: 'umbra_hub_store_write_seconds_count{instance="bad",outcome="failed"}', values: 0+12x120 }
      - { series: 'umbra_hub_store_write_seconds_count{instance="bad",outcome="stored"}', values: 50x120 }
      - { series: 'umbra_hub_store_write_seconds_count{instance="good",outcome="failed"}', values: 0+1x120 }
      - { series: 'umbra_hub_store_write_seconds_count{instance="good",outcome="stored"}', values: 0+12x120 }
    alert_rule_test:
      - { alertname: UmbraStoreFailing, eval_time: 1m, exp_alerts: [] }
      - alertname: UmbraStoreFailing
        eval_time: 10m
        exp_alerts:
          - exp_labels: { instance: bad, severity: critical }
            exp_annotations: { summary: 'bad cannot write to the store.' }
  - interval: 1m
    input_series:
      - { series: 'umbra_hub_delivery_seconds_bucket{le="10"}', values: 0+10x30 300x90 }
      - { series: 'umbra_hub_delivery_seconds_bucket{le="60"}', values: 0+10x120 }
      - { series: 'umbra_hub_delivery_seconds_bucket{le="+Inf"}', values: 0+10x120 }
    alert_rule_test:
      - { alertname: UmbraDeliverySlow, eval_time: 40m, exp_alerts: [] }
      - alertname: UmbraDeliverySlow
        eval_time: 60m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations: { summary: 'Most edits take over 10 s to be applied.' }
  - interval: 1m
    input_series:
      - { series: 'umbra_hub_certificate_expiry_timestamp_seconds{certificate="ca"}', values: 8640000x120 }
      - { series: 'umbra_hub_certificate_expiry_timestamp_seconds{certificate="serving"}', values: 1296000x120 }
    alert_rule_test:
      - { alertname: UmbraCertificateExpiring, eval_time: 10m, exp_alerts: [] }
      - alertname: UmbraCertificateExpiring
        eval_time: 20m
        exp_alerts:
          - exp_labels: { certificate: ca, severity: warning }
            exp_annotations: { summary: "The hub's ca certificate is near its end." }
  - interval: 1m
    input_series:
      - { series: 'umbra_hub_cluster_ready{cluster="bad"}', values: 0x120 }
      - { series: 'umbra_hub_cluster_cordoned{cluster="bad"}', values: 0x120 }
      - { series: 'umbra_hub_cluster_ready{cluster="good"}', values: 1x120 }
      - { series: 'umbra_hub_cluster_ready{cluster="serviced"}', values: 0x120 }
      - { series: 'umbra_hub_cluster_cordoned{cluster="serviced"}', values: 1x120 }
      - { series: 'umbra_hub_cluster_ready{cluster="held"}', values: 0x120 }
      - { series: 'umbra_hub_cluster_holding{cluster="held"}', values: 1x120 }
    alert_rule_test:
      - { alertname: UmbraClusterNotReady, eval_time: 5m, exp_alerts: [] }
      - alertname: UmbraClusterNotReady
        eval_time: 15m
        exp_alerts:
          - exp_labels: { cluster: bad, severity: critical }
            exp_annotations: { summary: 'The cluster bad is not Ready.' }
  - interval: 1m
    input_series:
      - { series: 'umbra_hub_cluster_holding{cluster="bad"}', values: 1x120 }
      - { series: 'umbra_hub_cluster_holding{cluster="good"}', values: 0x120 }
    alert_rule_test:
      - { alertname: UmbraClusterHolding, eval_time: 3m, exp_alerts: [] }
      - alertname: UmbraClusterHolding
        eval_time: 10m
        exp_alerts:
          - exp_labels: { cluster: bad, severity: critical }
            exp_annotations: { summary: 'The cluster bad changes nothing until the hub is accepted.' }
  - interval: 1m
    input_series:
      - { series: 'umbra_hub_cluster_certificate_expiry_timestamp_seconds{cluster="bad"}', values: 500000x120 }
      - { series: 'umbra_hub_cluster_certificate_expiry_timestamp_seconds{cluster="good"}', values: 1296000x120 }
    alert_rule_test:
      - { alertname: UmbraAgentCertificateExpiring, eval_time: 10m, exp_alerts: [] }
      - alertname: UmbraAgentCertificateExpiring
        eval_time: 20m
        exp_alerts:
          - exp_labels: { cluster: bad, severity: warning }
            exp_annotations: { summary: 'The certificate of the agent in bad is near its end.' }
  - interval: 1m
    input_series:
      - { series: 'umbra_hub_cluster_agent_outdated{cluster="bad"}', values: 1x1500 }
      - { series: 'umbra_hub_cluster_agent_outdated{cluster="good"}', values: 0x1500 }
    alert_rule_test:
      - { alertname: UmbraAgentOutdated, eval_time: 1400m, exp_alerts: [] }
      - alertname: UmbraAgentOutdated
        eval_time: 1450m
        exp_alerts:
          - exp_labels: { cluster: bad, severity: info }
            exp_annotations: { summary: 'The agent in bad is older than the hub.' }
  - interval: 1m
    input_series:
      - { series: 'umbra_hub_subscription_stalled{namespace="shop",subscription="bad"}', values: 1x120 }
      - { series: 'umbra_hub_subscription_stalled{namespace="shop",subscription="good"}', values: 0x120 }
      - { series: 'umbra_hub_subscription_stalled{namespace="shop",subscription="halted"}', values: 1x120 }
      - { series: 'umbra_hub_subscription_rollout_stalled{namespace="shop",subscription="halted"}', values: 1x120 }
    alert_rule_test:
      - { alertname: UmbraSubscriptionStalled, eval_time: 3m, exp_alerts: [] }
      - alertname: UmbraSubscriptionStalled
        eval_time: 10m
        exp_alerts:
          - exp_labels: { namespace: shop, subscription: bad, severity: critical }
            exp_annotations: { summary: 'shop/bad will not become ready by waiting.' }
  - interval: 1m
    input_series:
      - { series: 'umbra_hub_subscription_ready{namespace="shop",subscription="bad"}', values: 0x120 }
      - { series: 'umbra_hub_subscription_waiting{namespace="shop",subscription="bad"}', values: 0x120 }
      - { series: 'umbra_hub_subscription_ready{namespace="shop",subscription="good"}', values: 1x120 }
      - { series: 'umbra_hub_subscription_ready{namespace="shop",subscription="soaking"}', values: 0x120 }
      - { series: 'umbra_hub_subscription_waiting{namespace="shop",subscription="soaking"}', values: 1x120 }
      - { series: 'umbra_hub_subscription_ready{namespace="shop",subscription="stalled"}', values: 0x120 }
      - { series: 'umbra_hub_subscription_stalled{namespace="shop",subscription="stalled"}', values: 1x120 }
    alert_rule_test:
      - { alertname: UmbraSubscriptionNotReady, eval_time: 25m, exp_alerts: [] }
      - alertname: UmbraSubscriptionNotReady
        eval_time: 35m
        exp_alerts:
          - exp_labels: { namespace: shop, subscription: bad, severity: warning }
            exp_annotations: { summary: 'shop/bad has not been ready for 30 minutes.' }
  - interval: 1m
    input_series:
      - { series: 'umbra_hub_subscription_rollout_stalled{namespace="shop",subscription="bad"}', values: 1x120 }
      - { series: 'umbra_hub_subscription_rollout_stalled{namespace="shop",subscription="good"}', values: 0x120 }
    alert_rule_test:
      - { alertname: UmbraRolloutStalled, eval_time: 3m, exp_alerts: [] }
      - alertname: UmbraRolloutStalled
        eval_time: 10m
        exp_alerts:
          - exp_labels: { namespace: shop, subscription: bad, severity: critical }
            exp_annotations: { summary: 'The rollout of shop/bad has halted or was undone.' }
  - interval: 1m
    input_series:
      - { series: 'umbra_hub_subscription_pending_approvals{namespace="shop",subscription="bad"}', values: 1x120 }
      - { series: 'umbra_hub_subscription_pending_approvals{namespace="shop",subscription="good"}', values: 0x120 }
    alert_rule_test:
      - { alertname: UmbraApprovalPending, eval_time: 55m, exp_alerts: [] }
      - alertname: UmbraApprovalPending
        eval_time: 65m
        exp_alerts:
          - exp_labels: { namespace: shop, subscription: bad, severity: info }
            exp_annotations: { summary: 'shop/bad waits for an approval.' }
  - interval: 1m
    input_series:
      - { series: 'umbra_hub_subscription_drift_repairs_total{namespace="shop",subscription="bad"}', values: 0+1x120 }
      - {
          series: 'umbra_hub_subscription_drift_repairs_total{namespace="shop",subscription="good"}',
          values: 0 0 3x120,
        }
    alert_rule_test:
      - { alertname: UmbraDriftRepeating, eval_time: 10m, exp_alerts: [] }
      - alertname: UmbraDriftRepeating
        eval_time: 40m
        exp_alerts:
          - exp_labels: { namespace: shop, subscription: bad, severity: warning }
            exp_annotations: { summary: 'Something keeps changing the objects of shop/bad.' }
