# Tests of alerts.yml, for `promtool test rules`. In each, the instances that are expected have the trouble, and the
# others come near it or look like it.
rule_files: [alerts.yml]
evaluation_interval: 5m

tests:
  - name: LatchkeyDown
    interval: 1m
    input_series:
      - series: 'up{instance="down",job="latchkey"}'
        values: '1 0x10'
      - series: 'up{instance="blip",job="latchkey"}'
        values: '1x9 0'
      - series: 'up{instance="other",job="node"}'
        values: '0x10'
    promql_expr_test:
      - expr: 'count by (instance) (ALERTS{alertname="LatchkeyDown",alertstate="firing"})'
        eval_time: 10m
        exp_samples:
          - { labels: '{instance="down"}', value: 1 }

  - name: LatchkeyWritesRefused
    interval: 1m
    input_series:
      - series: 'latchkey_namespace_refused_total{instance="refusing",namespace="session:"}'
        values: '0+3x20'
      - series: 'latchkey_namespace_refused_total{instance="once",namespace="session:"}'
        values: '0x16 9x3'
    promql_expr_test:
      - expr: 'count by (instance) (ALERTS{alertname="LatchkeyWritesRefused",alertstate="firing"})'
        eval_time: 20m
        exp_samples:
          - { labels: '{instance="refusing"}', value: 1 }

  - name: LatchkeySubscribersDropped
    interval: 1m
    input_series:
      - series: 'latchkey_slow_subscribers_total{instance="dropping"}'
        values: '0x15 1x5'
      - series: 'latchkey_slow_subscribers_total{instance="long-ago"}'
        values: '0 4x20'
    promql_expr_test:
      - expr: 'count by (instance) (ALERTS{alertname="LatchkeySubscribersDropped",alertstate="firing"})'
        eval_time: 20m
        exp_samples:
          - { labels: '{instance="dropping"}', value: 1 }

  - name: LatchkeyCeilingAboveLimit
    interval: 5m
    input_series:
      - series: 'latchkey_memory_resident_when_full_bytes{instance="above"}'
        values: '1100x1'
      - series: 'latchkey_memory_limit_bytes{instance="above"}'
        values: '1000x1'
      - series: 'latchkey_memory_resident_when_full_bytes{instance="fits"}'
        values: '990x1'
      - series: 'latchkey_memory_limit_bytes{instance="fits"}'
        values: '1000x1'
    promql_expr_test:
      - expr: 'count by (instance) (ALERTS{alertname="LatchkeyCeilingAboveLimit",alertstate="firing"})'
        eval_time: 5m
        exp_samples:
          - { labels: '{instance="above"}', value: 1 }

  - name: LatchkeyNearMemoryLimit
    interval: 1m
    input_series:
      - series: 'latchkey_memory_resident_bytes{instance="near"}'
        values: '950x10'
      - series: 'latchkey_memory_limit_bytes{instance="near"}'
        values: '1000x10'
      - series: 'latchkey_memory_resident_bytes{instance="fits"}'
        values: '890x10'
      - series: 'latchkey_memory_limit_bytes{instance="fits"}'
        values: '1000x10'
    promql_expr_test:
      - expr: 'count by (instance) (ALERTS{alertname="LatchkeyNearMemoryLimit",alertstate="firing"})'
        eval_time: 10m
        exp_samples:
          - { labels: '{instance="near"}', value: 1 }

  - name: LatchkeySwapping
    interval: 1m
    input_series:
      - series: 'latchkey_memory_swapped_bytes{instance="swapped"}'
        values: '4096x15'
      - series: 'latchkey_memory_swapped_bytes{instance="resident"}'
        values: '0x15'
    promql_expr_test:
      - expr: 'count by (instance) (ALERTS{alertname="LatchkeySwapping",alertstate="firing"})'
        eval_time: 15m
        exp_samples:
          - { labels: '{instance="swapped"}', value: 1 }

  - name: LatchkeyNearCeiling
    interval: 1m
    input_series:
      - series: 'latchkey_memory_used_bytes{instance="replica"}'
        values: '999x20'
      - series: 'latchkey_memory_ceiling_bytes{instance="replica"}'
        values: '1000x20'
      - series: 'latchkey_primary{instance="replica"}'
        values: '0x20'
      - series: 'latchkey_memory_used_bytes{instance="full"}'
        values: '950x20'
      - series: 'latchkey_memory_ceiling_bytes{instance="full"}'
        values: '1000x20'
      - series: 'latchkey_evicted_keys_total{instance="full"}'
        values: '0x20'
      - series: 'latchkey_memory_used_bytes{instance="cache"}'
        values: '999x20'
      - series: 'latchkey_memory_ceiling_bytes{instance="cache"}'
        values: '1000x20'
      - series: 'latchkey_evicted_keys_total{instance="cache"}'
        values: '0+50x20'
      - series: 'latchkey_memory_used_bytes{instance="roomy"}'
        values: '800x20'
      - series: 'latchkey_memory_ceiling_bytes{instance="roomy"}'
        values: '1000x20'
      - series: 'latchkey_evicted_keys_total{instance="roomy"}'
        values: '0x20'
    promql_expr_test:
      - expr: 'count by (instance) (ALERTS{alertname="LatchkeyNearCeiling",alertstate="firing"})'
        eval_time: 20m
        exp_samples:
          - { labels: '{instance="full"}', value: 1 }

  - name: LatchkeyPermanentShareRising
    interval: 5m
    input_series:
      - series: 'latchkey_namespace_permanent_ratio{instance="leaking",namespace="session:"}'
        values: '0.02+0.01x18'
      - series: 'latchkey_namespace_permanent_bytes{instance="leaking",namespace="session:"}'
        values: '2000+1000x18'
      - series: 'latchkey_namespace_keys{instance="leaking",namespace="session:"}'
        values: '1000x18'
      - series: 'latchkey_namespace_info{instance="leaking",namespace="session:",owner="accounts",kind="timed"}'
        values: '1x18'
      - series: 'latchkey_namespace_permanent_ratio{instance="steady",namespace="session:"}'
        values: '0.3x18'
      - series: 'latchkey_namespace_permanent_bytes{instance="steady",namespace="session:"}'
        values: '2000+1000x18'
      - series: 'latchkey_namespace_keys{instance="steady",namespace="session:"}'
        values: '1000+500x18'
      - series: 'latchkey_namespace_permanent_ratio{instance="timed-keys-expiring",namespace="session:"}'
        values: '0.1+0.02x18'
      - series: 'latchkey_namespace_permanent_bytes{instance="timed-keys-expiring",namespace="session:"}'
        values: '2000x18'
      - series: 'latchkey_namespace_keys{instance="timed-keys-expiring",namespace="session:"}'
        values: '1000-40x18'
      - series: 'latchkey_namespace_permanent_ratio{instance="filling-from-empty",namespace="session:"}'
        values: '0x10 0.3x7'
      - series: 'latchkey_namespace_permanent_bytes{instance="filling-from-empty",namespace="session:"}'
        values: '0x10 2000x7'
      - series: 'latchkey_namespace_keys{instance="filling-from-empty",namespace="session:"}'
        values: '0x10 1000x7'
      - series: 'latchkey_namespace_permanent_ratio{instance="declared-permanent",namespace="session:"}'
        values: '0.02+0.01x18'
      - series: 'latchkey_namespace_permanent_bytes{instance="declared-permanent",namespace="session:"}'
        values: '2000+1000x18'
      - series: 'latchkey_namespace_keys{instance="declared-permanent",namespace="session:"}'
        values: '1000x18'
      - series: 'latchkey_namespace_info{instance="declared-permanent",namespace="session:",owner="accounts",kind="permanent"}'
        values: '1x18'
    promql_expr_test:
      - expr: 'count by (instance) (ALERTS{alertname="LatchkeyPermanentShareRising",alertstate="firing"})'
        eval_time: 90m
        exp_samples:
          - { labels: '{instance="leaking"}', value: 1 }
    alert_rule_test:
      - alertname: LatchkeyPermanentShareRising
        eval_time: 90m
        exp_alerts:
          - exp_labels: { instance: leaking, namespace: 'session:', severity: warning }
            exp_annotations:
              summary: 'The share of session: that has no lifetime has risen by 12% of its keys. Run latchkey audit.'

  - name: LatchkeyPermanentShareRising, over a day
    interval: 5m
    input_series:
      - series: 'latchkey_namespace_permanent_ratio{instance="slow-leak",namespace="session:"}'
        values: '0.02+0.0001x294'
      - series: 'latchkey_namespace_permanent_bytes{instance="slow-leak",namespace="session:"}'
        values: '2000+10x294'
      - series: 'latchkey_namespace_keys{instance="slow-leak",namespace="session:"}'
        values: '1000x294'
      - series: 'latchkey_namespace_permanent_ratio{instance="drifting",namespace="session:"}'
        values: '0.02+0.00005x294'
      - series: 'latchkey_namespace_permanent_bytes{instance="drifting",namespace="session:"}'
        values: '2000+5x294'
      - series: 'latchkey_namespace_keys{instance="drifting",namespace="session:"}'
        values: '1000x294'
    promql_expr_test:
      - expr: 'count by (instance) (ALERTS{alertname="LatchkeyPermanentShareRising",alertstate="firing"})'
        eval_time: 1470m
        exp_samples:
          - { labels: '{instance="slow-leak"}', value: 1 }

  - name: LatchkeyPermanentEntriesCrowding
    interval: 1m
    input_series:
      - series: 'latchkey_namespace_permanent_bytes{instance="crowded",namespace="session:"}'
        values: '300x20'
      - series: 'latchkey_namespace_permanent_bytes{instance="crowded",namespace="config:"}'
        values: '300x20'
      - series: 'latchkey_memory_ceiling_bytes{instance="crowded"}'
        values: '1000x20'
      - series: 'latchkey_timed_keys{instance="crowded"}'
        values: '50x20'
      - series: 'latchkey_evicted_keys_total{instance="crowded"}'
        values: '0+9x20'
      - series: 'latchkey_namespace_permanent_bytes{instance="mostly-timed",namespace="session:"}'
        values: '300x20'
      - series: 'latchkey_memory_ceiling_bytes{instance="mostly-timed"}'
        values: '1000x20'
      - series: 'latchkey_timed_keys{instance="mostly-timed"}'
        values: '50x20'
      - series: 'latchkey_evicted_keys_total{instance="mostly-timed"}'
        values: '0+9x20'
      - series: 'latchkey_namespace_permanent_bytes{instance="not-evicting",namespace="session:"}'
        values: '600x20'
      - series: 'latchkey_memory_ceiling_bytes{instance="not-evicting"}'
        values: '1000x20'
      - series: 'latchkey_timed_keys{instance="not-evicting"}'
        values: '50x20'
      - series: 'latchkey_evicted_keys_total{instance="not-evicting"}'
        values: '0x20'
      - series: 'latchkey_namespace_permanent_bytes{instance="no-lifetimes",namespace="session:"}'
        values: '900x20'
      - series: 'latchkey_memory_ceiling_bytes{instance="no-lifetimes"}'
        values: '1000x20'
      - series: 'latchkey_timed_keys{instance="no-lifetimes"}'
        values: '0x20'
      - series: 'latchkey_evicted_keys_total{instance="no-lifetimes"}'
        values: '0+9x20'
    promql_expr_test:
      - expr: 'count by (instance) (ALERTS{alertname="LatchkeyPermanentEntriesCrowding",alertstate="firing"})'
        eval_time: 20m
        exp_samples:
          - { labels: '{instance="crowded"}', value: 1 }

  - name: LatchkeyNamespaceOverDeclared
    interval: 1m
    input_series:
      - series: 'latchkey_namespace_over_expected_keys{instance="keys",namespace="session:"}'
        values: '1x35'
      - series: 'latchkey_namespace_over_max_size{instance="keys",namespace="session:"}'
        values: '0x35'
      - series: 'latchkey_namespace_over_expected_keys{instance="bytes",namespace="session:"}'
        values: '0x35'
      - series: 'latchkey_namespace_over_max_size{instance="bytes",namespace="session:"}'
        values: '1x35'
      - series: 'latchkey_namespace_over_expected_keys{instance="within",namespace="session:"}'
        values: '0x35'
      - series: 'latchkey_namespace_over_max_size{instance="within",namespace="session:"}'
        values: '0x35'
    promql_expr_test:
      - expr: 'count by (instance) (ALERTS{alertname="LatchkeyNamespaceOverDeclared",alertstate="firing"})'
        eval_time: 35m
        exp_samples:
          - { labels: '{instance="keys"}', value: 1 }
          - { labels: '{instance="bytes"}', value: 1 }

  - name: LatchkeyMissRateDoubled
    interval: 1m
    input_series:
      - series: 'latchkey_keyspace_hits_total{instance="worse"}'
        values: '0+9800x80'
      - series: 'latchkey_keyspace_misses_total{instance="worse"}'
        values: '0+200x60 12600+600x19'
      - series: 'latchkey_keyspace_hits_total{instance="always-poor"}'
        values: '0+5000x80'
      - series: 'latchkey_keyspace_misses_total{instance="always-poor"}'
        values: '0+5000x80'
      - series: 'latchkey_keyspace_hits_total{instance="nearly-idle"}'
        values: '0+98x80'
      - series: 'latchkey_keyspace_misses_total{instance="nearly-idle"}'
        values: '0+2x60 126+6x19'
    promql_expr_test:
      - expr: 'count by (instance) (ALERTS{alertname="LatchkeyMissRateDoubled",alertstate="firing"})'
        eval_time: 80m
        exp_samples:
          - { labels: '{instance="worse"}', value: 1 }

  - name: LatchkeyLossWindowExceeded
    interval: 1m
    input_series:
      - series: 'latchkey_oldest_unsafe_write_seconds{instance="slow-log"}'
        values: '5x5'
      - series: 'latchkey_loss_window_seconds{instance="slow-log"}'
        values: '1x5'
      - series: 'latchkey_snapshot_duration_seconds{instance="slow-log"}'
        values: '30x5'
      - series: 'latchkey_oldest_unsafe_write_seconds{instance="late-snapshot"}'
        values: '100x5'
      - series: 'latchkey_loss_window_seconds{instance="late-snapshot"}'
        values: '60x5'
      - series: 'latchkey_snapshot_duration_seconds{instance="late-snapshot"}'
        values: '30x5'
      - series: 'latchkey_oldest_unsafe_write_seconds{instance="keeping-up"}'
        values: '1.2x5'
      - series: 'latchkey_loss_window_seconds{instance="keeping-up"}'
        values: '1x5'
      - series: 'latchkey_snapshot_duration_seconds{instance="keeping-up"}'
        values: '0x5'
      - series: 'latchkey_oldest_unsafe_write_seconds{instance="mid-snapshot"}'
        values: '85x5'
      - series: 'latchkey_loss_window_seconds{instance="mid-snapshot"}'
        values: '60x5'
      - series: 'latchkey_snapshot_duration_seconds{instance="mid-snapshot"}'
        values: '30x5'
      - series: 'latchkey_oldest_unsafe_write_seconds{instance="no-persistence"}'
        values: '9000x5'
      - series: 'latchkey_loss_window_seconds{instance="no-persistence"}'
        values: 'Inf Inf Inf Inf Inf Inf'
      - series: 'latchkey_snapshot_duration_seconds{instance="no-persistence"}'
        values: '0x5'
    promql_expr_test:
      - expr: 'count by (instance) (ALERTS{alertname="LatchkeyLossWindowExceeded",alertstate="firing"})'
        eval_time: 5m
        exp_samples:
          - { labels: '{instance="slow-log"}', value: 1 }
          - { labels: '{instance="late-snapshot"}', value: 1 }

  - name: LatchkeyDiskFailed
    interval: 5m
    input_series:
      - series: 'latchkey_disk_failed{instance="failed"}'
        values: '0 1'
      - series: 'latchkey_disk_failed{instance="mended"}'
        values: '1 0'
    promql_expr_test:
      - expr: 'count by (instance) (ALERTS{alertname="LatchkeyDiskFailed",alertstate="firing"})'
        eval_time: 5m
        exp_samples:
          - { labels: '{instance="failed"}', value: 1 }

  - name: LatchkeySnapshotsFailing
    interval: 1m
    input_series:
      - series: 'latchkey_snapshot_failures_total{instance="failing"}'
        values: '0+1x10'
      - series: 'latchkey_snapshots_total{instance="failing"}'
        values: '3x10'
      - series: 'latchkey_snapshot_failures_total{instance="recovered"}'
        values: '0 1x9'
      - series: 'latchkey_snapshots_total{instance="recovered"}'
        values: '3 3 4x8'
    promql_expr_test:
      - expr: 'count by (instance) (ALERTS{alertname="LatchkeySnapshotsFailing",alertstate="firing"})'
        eval_time: 10m
        exp_samples:
          - { labels: '{instance="failing"}', value: 1 }

  - name: LatchkeyLeaseNotHeld
    interval: 1m
    input_series:
      - series: 'latchkey_lease_held{instance="cut-off"}'
        values: '1 0x10'
      - series: 'latchkey_lease_held{instance="blip"}'
        values: '1x9 0'
    promql_expr_test:
      - expr: 'count by (instance) (ALERTS{alertname="LatchkeyLeaseNotHeld",alertstate="firing"})'
        eval_time: 10m
        exp_samples:
          - { labels: '{instance="cut-off"}', value: 1 }

  - name: LatchkeyNoPrimary
    interval: 1m
    input_series:
      - series: 'latchkey_primary{instance="waiting"}'
        values: '0x10'
      - series: 'latchkey_primary{instance="electing"}'
        values: '1x9 0'
      - series: 'latchkey_primary{instance="replica"}'
        values: '0x10'
      - series: 'latchkey_replication_link_up{instance="replica"}'
        values: '0x10'
      - series: 'latchkey_primary{instance="loading"}'
        values: '0x10'
      - series: 'latchkey_loading{instance="loading"}'
        values: '1x10'
    promql_expr_test:
      - expr: 'count by (instance) (ALERTS{alertname="LatchkeyNoPrimary",alertstate="firing"})'
        eval_time: 10m
        exp_samples:
          - { labels: '{instance="waiting"}', value: 1 }

  - name: LatchkeyTooFewReplicas
    interval: 1m
    input_series:
      - series: 'latchkey_replicas_lacking{instance="short"}'
        values: '0 1x10'
      - series: 'latchkey_replicas_lacking{instance="blip"}'
        values: '0x9 1'
    promql_expr_test:
      - expr: 'count by (instance) (ALERTS{alertname="LatchkeyTooFewReplicas",alertstate="firing"})'
        eval_time: 10m
        exp_samples:
          - { labels: '{instance="short"}', value: 1 }

  - name: LatchkeyReplicaLinkDown
    interval: 1m
    input_series:
      - series: 'latchkey_replication_link_up{instance="down"}'
        values: '1 0x10'
      - series: 'latchkey_replication_link_up{instance="resuming"}'
        values: '1x8 0 0'
    promql_expr_test:
      - expr: 'count by (instance) (ALERTS{alertname="LatchkeyReplicaLinkDown",alertstate="firing"})'
        eval_time: 10m
        exp_samples:
          - { labels: '{instance="down"}', value: 1 }

  - name: LatchkeyReplicaBehind
    interval: 1m
    input_series:
      - series: 'latchkey_replica_lag_seconds{instance="behind",replica="ws://b:7379"}'
        values: '8x10'
      - series: 'latchkey_replica_lag_seconds{instance="close",replica="ws://b:7379"}'
        values: '2x10'
    promql_expr_test:
      - expr: 'count by (instance) (ALERTS{alertname="LatchkeyReplicaBehind",alertstate="firing"})'
        eval_time: 10m
        exp_samples:
          - { labels: '{instance="behind"}', value: 1 }

  - name: LatchkeyLastReplicaGone
    interval: 1m
    input_series:
      - series: 'latchkey_primary{instance="bereft"}'
        values: '1x20'
      - series: 'latchkey_replicas{instance="bereft"}'
        values: '1x5 0x15'
      - series: 'latchkey_primary{instance="promoted"}'
        values: '0x5 1x15'
      - series: 'latchkey_replicas{instance="promoted"}'
        values: '0x20'
      - series: 'latchkey_replication_link_up{instance="promoted"}'
        values: '1x5 stale'
      - series: 'latchkey_primary{instance="alone"}'
        values: '1x20'
      - series: 'latchkey_replicas{instance="alone"}'
        values: '0x20'
      - series: 'latchkey_primary{instance="demoted"}'
        values: '1x5 0x15'
      - series: 'latchkey_replicas{instance="demoted"}'
        values: '1x5 0x15'
      - series: 'latchkey_primary{instance="one-left"}'
        values: '1x20'
      - series: 'latchkey_replicas{instance="one-left"}'
        values: '2x5 1x15'
    promql_expr_test:
      - expr: 'count by (instance) (ALERTS{alertname="LatchkeyLastReplicaGone",alertstate="firing"})'
        eval_time: 20m
        exp_samples:
          - { labels: '{instance="bereft"}', value: 1 }
          - { labels: '{instance="promoted"}', value: 1 }

  - name: LatchkeyChangesDiscarded
    interval: 1m
    input_series:
      - series: 'latchkey_discarded_changes_total{instance="just-now"}'
        values: '0x65 3x5'
      - series: 'latchkey_discarded_changes_total{instance="long-ago"}'
        values: '0 3x70'
    promql_expr_test:
      - expr: 'count by (instance) (ALERTS{alertname="LatchkeyChangesDiscarded",alertstate="firing"})'
        eval_time: 70m
        exp_samples:
          - { labels: '{instance="just-now"}', value: 1 }

  - name: LatchkeyQueueBehind
    interval: 1m
    input_series:
      - series: 'latchkey_queue_ready_age_seconds{instance="replica",queue="mail"}'
        values: '0+60x15'
      - series: 'latchkey_primary{instance="replica"}'
        values: '0x20'
      - series: 'latchkey_queue_ready_age_seconds{instance="stalled",queue="mail"}'
        values: '0+60x15'
      - series: 'latchkey_queue_ready_age_seconds{instance="busy",queue="mail"}'
        values: '200x15'
    promql_expr_test:
      - expr: 'count by (instance) (ALERTS{alertname="LatchkeyQueueBehind",alertstate="firing"})'
        eval_time: 15m
        exp_samples:
          - { labels: '{instance="stalled"}', value: 1 }

  - name: LatchkeyDeadLetters
    interval: 1m
    input_series:
      - series: 'latchkey_queue_jobs{instance="replica",queue="mail",state="dead"}'
        values: '2x20'
      - series: 'latchkey_primary{instance="replica"}'
        values: '0x20'
      - series: 'latchkey_queue_jobs{instance="dead",queue="mail",state="dead"}'
        values: '2x20'
      - series: 'latchkey_queue_jobs{instance="replayed",queue="mail",state="dead"}'
        values: '2x9 0x10'
      - series: 'latchkey_queue_jobs{instance="replayed",queue="mail",state="waiting"}'
        values: '9x20'
    promql_expr_test:
      - expr: 'count by (instance) (ALERTS{alertname="LatchkeyDeadLetters",alertstate="firing"})'
        eval_time: 20m
        exp_samples:
          - { labels: '{instance="dead"}', value: 1 }

  - name: LatchkeyQueuesUnlisted
    interval: 1m
    input_series:
      - series: 'latchkey_unlisted_queues{instance="many"}'
        values: '7x35'
      - series: 'latchkey_unlisted_queues{instance="few"}'
        values: '0x35'
    promql_expr_test:
      - expr: 'count by (instance) (ALERTS{alertname="LatchkeyQueuesUnlisted",alertstate="firing"})'
        eval_time: 35m
        exp_samples:
          - { labels: '{instance="many"}', value: 1 }

  - name: LatchkeyQueueTimeHigh
    interval: 1m
    input_series:
      - series: 'latchkey_queue_seconds_bucket{instance="slow",family="strings",le="0.01"}'
        values: '0+950x15'
      - series: 'latchkey_queue_seconds_bucket{instance="slow",family="strings",le="1"}'
        values: '0+1000x15'
      - series: 'latchkey_queue_seconds_bucket{instance="slow",family="strings",le="+Inf"}'
        values: '0+1000x15'
      - series: 'latchkey_queue_seconds_bucket{instance="rare-outliers",family="strings",le="0.01"}'
        values: '0+995x15'
      - series: 'latchkey_queue_seconds_bucket{instance="rare-outliers",family="strings",le="1"}'
        values: '0+1000x15'
      - series: 'latchkey_queue_seconds_bucket{instance="rare-outliers",family="strings",le="+Inf"}'
        values: '0+1000x15'
    promql_expr_test:
      - expr: 'count by (instance) (ALERTS{alertname="LatchkeyQueueTimeHigh",alertstate="firing"})'
        eval_time: 15m
        exp_samples:
          - { labels: '{instance="slow"}', value: 1 }

  - name: LatchkeyLockWaitHigh
    interval: 1m
    input_series:
      - series: 'latchkey_lock_wait_seconds_bucket{instance="slow",family="strings",le="0.01"}'
        values: '0+950x15'
      - series: 'latchkey_lock_wait_seconds_bucket{instance="slow",family="strings",le="1"}'
        values: '0+1000x15'
      - series: 'latchkey_lock_wait_seconds_bucket{instance="slow",family="strings",le="+Inf"}'
        values: '0+1000x15'
      - series: 'latchkey_lock_wait_seconds_bucket{instance="rare-outliers",family="strings",le="0.01"}'
        values: '0+995x15'
      - series: 'latchkey_lock_wait_seconds_bucket{instance="rare-outliers",family="strings",le="1"}'
        values: '0+1000x15'
      - series: 'latchkey_lock_wait_seconds_bucket{instance="rare-outliers",family="strings",le="+Inf"}'
        values: '0+1000x15'
    promql_expr_test:
      - expr: 'count by (instance) (ALERTS{alertname="LatchkeyLockWaitHigh",alertstate="firing"})'
        eval_time: 15m
        exp_samples:
          - { labels: '{instance="slow"}', value: 1 }

  - name: LatchkeySyncWaitHigh
    interval: 1m
    input_series:
      - series: 'latchkey_sync_wait_seconds_bucket{instance="slow",family="strings",le="0.01"}'
        values: '0+950x15'
      - series: 'latchkey_sync_wait_seconds_bucket{instance="slow",family="strings",le="1"}'
        values: '0+1000x15'
      - series: 'latchkey_sync_wait_seconds_bucket{instance="slow",family="strings",le="+Inf"}'
        values: '0+1000x15'
      - series: 'latchkey_sync_wait_seconds_bucket{instance="rare-outliers",family="strings",le="0.01"}'
        values: '0+995x15'
      - series: 'latchkey_sync_wait_seconds_bucket{instance="rare-outliers",family="strings",le="1"}'
        values: '0+1000x15'
      - series: 'latchkey_sync_wait_seconds_bucket{instance="rare-outliers",family="strings",le="+Inf"}'
        values: '0+1000x15'
    promql_expr_test:
      - expr: 'count by (instance) (ALERTS{alertname="LatchkeySyncWaitHigh",alertstate="firing"})'
        eval_time: 15m
        exp_samples:
          - { labels: '{instance="slow"}', value: 1 }

  - name: LatchkeyLockHeld
    interval: 5m
    input_series:
      - series: 'latchkey_oldest_lock_hold_seconds{instance="held"}'
        values: '0 8'
      - series: 'latchkey_oldest_lock_hold_seconds{instance="brief"}'
        values: '0 0.3'
    promql_expr_test:
      - expr: 'count by (instance) (ALERTS{alertname="LatchkeyLockHeld",alertstate="firing"})'
        eval_time: 5m
        exp_samples:
          - { labels: '{instance="held"}', value: 1 }

  - name: LatchkeyWorkerSaturated
    interval: 1m
    input_series:
      - series: 'latchkey_worker_busy_seconds_total{instance="saturated",worker="0"}'
        values: '0+58x25'
      - series: 'latchkey_worker_busy_seconds_total{instance="busy",worker="0"}'
        values: '0+48x25'
    promql_expr_test:
      - expr: 'count by (instance) (ALERTS{alertname="LatchkeyWorkerSaturated",alertstate="firing"})'
        eval_time: 25m
        exp_samples:
          - { labels: '{instance="saturated"}', value: 1 }
