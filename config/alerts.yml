# Alert rules for Prometheus. Name this file under rule_files, and scrape the servers as the job "latchkey".
# docs/troubleshooting.md goes from each alert to its remedy. The thresholds are starting points. After a change, run:
#
#   promtool test rules config/alerts.test.yml
#
# With an access file, give the scraper a user. QSTATS lets it see the names of the queues that it may read:
#
#   [user.prometheus]
#   password-hash = "$scrypt$..."
#   commands = ["monitor", "QSTATS"]
#   read = ["jobs:*"]

groups:
  - name: latchkey-availability
    rules:
      - alert: LatchkeyDown
        expr: up{job="latchkey"} == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: '{{ $labels.instance }} cannot be scraped. It is down, stuck, or refusing the scraper.'

      - alert: LatchkeyWritesRefused
        expr: rate(latchkey_namespace_refused_total[5m]) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: 'Writes to {{ $labels.namespace }} keep being refused, for its contract, its quota or the ceiling.'

      - alert: LatchkeySubscribersDropped
        expr: increase(latchkey_slow_subscribers_total[15m]) > 0
        labels: { severity: warning }
        annotations:
          summary: 'Subscribers were closed for falling behind, and have missed broadcasts.'

  - name: latchkey-memory
    rules:
      - alert: LatchkeyCeilingAboveLimit
        expr: latchkey_memory_resident_when_full_bytes > latchkey_memory_limit_bytes
        labels: { severity: warning }
        annotations:
          summary: 'A full server takes {{ $value | humanize1024 }}B, more than its container or host allows. Lower max-memory.'

      - alert: LatchkeyNearMemoryLimit
        expr: latchkey_memory_resident_bytes / latchkey_memory_limit_bytes > 0.9
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: 'The process has {{ $value | humanizePercentage }} of its limit resident, and may be killed.'

      - alert: LatchkeySwapping
        expr: latchkey_memory_swapped_bytes > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: '{{ $value | humanize1024 }}B of the process is in swap.'

      # A cache that evicts is meant to be full, and so are its replicas, which evict nothing themselves.
      - alert: LatchkeyNearCeiling
        expr: |
          latchkey_memory_used_bytes / latchkey_memory_ceiling_bytes > 0.9
          unless increase(latchkey_evicted_keys_total[1h]) > 0
          unless latchkey_primary == 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: 'The store is {{ $value | humanizePercentage }} full, and is evicting nothing.'

      # The hour catches a release that forgets lifetimes, and the day a slow leak. The share also rises when timed
      # entries expire, or while an empty store fills, so the permanent ones must have grown from a fair start.
      - alert: LatchkeyPermanentShareRising
        expr: |
          (
            (
              latchkey_namespace_permanent_ratio - latchkey_namespace_permanent_ratio offset 1h > 0.05
              and latchkey_namespace_permanent_bytes > 1.1 * latchkey_namespace_permanent_bytes offset 1h
              and latchkey_namespace_keys offset 1h >= 100
            ) or (
              latchkey_namespace_permanent_ratio - latchkey_namespace_permanent_ratio offset 1d > 0.02
              and latchkey_namespace_permanent_bytes > 1.1 * latchkey_namespace_permanent_bytes offset 1d
              and latchkey_namespace_keys offset 1d >= 100
            )
          )
          unless ignoring (owner, kind) latchkey_namespace_info{kind="permanent"}
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: 'The share of {{ $labels.namespace }} that has no lifetime has risen by {{ $value | humanizePercentage }} of its keys. Run latchkey audit.'

      - alert: LatchkeyPermanentEntriesCrowding
        expr: |
          sum without (namespace) (latchkey_namespace_permanent_bytes) / latchkey_memory_ceiling_bytes > 0.5
          and latchkey_timed_keys > 0
          and increase(latchkey_evicted_keys_total[15m]) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: 'Keys are being evicted while permanent entries take {{ $value | humanizePercentage }} of the ceiling.'

      - alert: LatchkeyNamespaceOverDeclared
        expr: latchkey_namespace_over_expected_keys == 1 or latchkey_namespace_over_max_size == 1
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.namespace }} has more keys or bytes than the registry declares.'

      # The server's own hit ratio covers its whole life. GETEX, GETDEL, GETSET and SET with GET count as reads, and a read
      # of a key that a cache fill is still loading is a miss.
      - record: latchkey:keyspace_miss_ratio:rate5m
        expr: |
          rate(latchkey_keyspace_misses_total[5m])
          / (rate(latchkey_keyspace_hits_total[5m]) + rate(latchkey_keyspace_misses_total[5m]) > 0)

      # By misses, since the system behind feels 98% falling to 94% as three times the load.
      - alert: LatchkeyMissRateDoubled
        expr: |
          latchkey:keyspace_miss_ratio:rate5m > 2 * avg_over_time(latchkey:keyspace_miss_ratio:rate5m[1h] offset 30m)
          and rate(latchkey_keyspace_misses_total[5m]) > 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: '{{ $value | humanizePercentage }} of reads miss, over twice the share of an hour ago.'

  - name: latchkey-persistence
    rules:
      # Only a window of over a second rests on snapshots, whose own duration comes on top of it.
      - alert: LatchkeyLossWindowExceeded
        expr: |
          latchkey_oldest_unsafe_write_seconds
          > latchkey_loss_window_seconds + 1
            + latchkey_snapshot_duration_seconds * (latchkey_loss_window_seconds > bool 1)
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: 'A write from {{ $value | humanizeDuration }} ago is not yet safe on disk.'

      - alert: LatchkeyDiskFailed
        expr: latchkey_disk_failed == 1
        labels: { severity: critical }
        annotations:
          summary: 'Writes are refused because the disk failed. Free or repair it, then run SAVE.'

      - alert: LatchkeySnapshotsFailing
        expr: increase(latchkey_snapshot_failures_total[15m]) > 0 unless increase(latchkey_snapshots_total[15m]) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: 'Snapshots are failing, so the log is not being compacted.'

  - name: latchkey-replication
    rules:
      - alert: LatchkeyLeaseNotHeld
        expr: latchkey_lease_held == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: 'The primary cannot renew its lease in etcd, and refuses writes.'

      # Only a node that has a primary to follow has a link, up or down.
      - alert: LatchkeyNoPrimary
        expr: latchkey_primary == 0 unless latchkey_replication_link_up unless latchkey_loading == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: 'The node neither leads nor has a primary to follow. Run latchkey cluster status.'

      - alert: LatchkeyTooFewReplicas
        expr: latchkey_replicas_lacking > 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: 'Writes are refused under min-replicas-to-write. Replicas lacking: {{ $value }}.'

      - alert: LatchkeyReplicaLinkDown
        expr: latchkey_replication_link_up == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: 'The replica is cut off from its primary, or is still taking a copy. latchkey doctor says which.'

      # By the primary's figure, which needs only its own clock.
      - alert: LatchkeyReplicaBehind
        expr: latchkey_replica_lag_seconds > 5
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.replica }} is {{ $value | humanizeDuration }} behind.'

      # A primary that had a replica in the last day, or was one.
      - alert: LatchkeyLastReplicaGone
        expr: |
          latchkey_replicas == 0 and latchkey_primary == 1
          and (max_over_time(latchkey_replicas[1d]) > 0 or max_over_time(latchkey_replication_link_up[1d]) == 1)
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: 'The primary has no replica left, so nothing can take over from it.'

      - alert: LatchkeyChangesDiscarded
        expr: increase(latchkey_discarded_changes_total[1h]) > 0
        labels: { severity: warning }
        annotations:
          summary: 'A failover lost writes that may have been acknowledged. The log of this node names their first keys.'

  # A replica has its primary's jobs without their leases, so its figures would repeat an alert or raise a false one.
  - name: latchkey-queues
    rules:
      - alert: LatchkeyQueueBehind
        expr: latchkey_queue_ready_age_seconds > 300 unless ignoring (queue) latchkey_primary == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: 'A job in {{ $labels.queue }} has been ready for {{ $value | humanizeDuration }}.'

      - alert: LatchkeyDeadLetters
        expr: latchkey_queue_jobs{state="dead"} > 0 unless ignoring (queue, state) latchkey_primary == 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: 'Dead letters in {{ $labels.queue }}: {{ $value }}. Read them with QDEAD.'

      - alert: LatchkeyQueuesUnlisted
        expr: latchkey_unlisted_queues > 0
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: 'There are more queues than the metrics can list, so one could fall behind unseen.'

  - name: latchkey-latency
    rules:
      - alert: LatchkeyQueueTimeHigh
        expr: histogram_quantile(0.99, sum without (family) (rate(latchkey_queue_seconds_bucket[5m]))) > 0.05
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: 'One request in 100 waits {{ $value | humanizeDuration }} or more for its worker.'

      - alert: LatchkeyLockWaitHigh
        expr: histogram_quantile(0.99, rate(latchkey_lock_wait_seconds_bucket[5m])) > 0.05
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: 'One {{ $labels.family }} request in 100 waits {{ $value | humanizeDuration }} or more for a lock. See ENTRYLOCKS CONTENDED.'

      - alert: LatchkeySyncWaitHigh
        expr: histogram_quantile(0.99, sum without (family) (rate(latchkey_sync_wait_seconds_bucket[5m]))) > 0.1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: 'One request in 100 waits {{ $value | humanizeDuration }} or more for the disk.'

      - alert: LatchkeyLockHeld
        expr: latchkey_oldest_lock_hold_seconds > 5
        labels: { severity: warning }
        annotations:
          summary: 'A lock has been held for {{ $value | humanizeDuration }}. See ENTRYLOCKS HELD.'

      - alert: LatchkeyWorkerSaturated
        expr: rate(latchkey_worker_busy_seconds_total[5m]) > 0.9
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: 'Worker {{ $labels.worker }} is busy {{ $value | humanizePercentage }} of the time.'
