# docs/monitoring.md says what to do about each. They take one job to be one cluster.
groups:
  - name: shoal
    rules:
      - alert: ShoalNoLeader
        # The second half keeps the job's name when every master is gone, and the third covers one that was never seen.
        expr: |
          max by (job) (shoal_master_leader) == 0
          or (max by (job) (present_over_time(shoal_master_leader[1h])) unless max by (job) (shoal_master_leader))
          or absent_over_time(shoal_master_leader[1h])
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: No master leads, so no shuffle can be created or committed.

      - alert: ShoalDataLost
        expr: sum by (job) (increase(shoal_master_maps_lost_total[15m])) > 0
        labels: { severity: critical }
        annotations:
          summary: Every copy of some map output is gone, and those maps must run again.

      - alert: ShoalDataUnreadable
        expr: max by (job, state) (shoal_master_shuffles_at_risk{state=~"unreadable|lost"}) > 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: 'Shuffles that are {{ $labels.state }}: {{ $value }}.'

      - alert: ShoalWorkerLost
        expr: max by (job) (shoal_master_workers_missed) > 0
        labels: { severity: warning }
        annotations:
          summary: 'Lost workers whose data is not healed: {{ $value }}.'

      - alert: ShoalOneCopyLeft
        expr: max by (job) (shoal_master_locations_short) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: 'Locations that lack a copy, so that one more failure loses data: {{ $value }}.'

      - alert: ShoalDiskFailed
        expr: shoal_worker_directory_health{state="failed"} == 1
        labels: { severity: critical }
        annotations:
          summary: '{{ $labels.dir }} on {{ $labels.instance }} has failed.'

      - alert: ShoalDiskFull
        expr: shoal_worker_directory_health{state="full"} == 1
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.dir }} on {{ $labels.instance }} is full, and takes no new data.'

      - alert: ShoalBackPressure
        # The first rate is how many pushes wait for room, on average.
        expr: |
          rate(shoal_worker_pool_wait_seconds_sum[2m]) > 1
          or sum without (reason) (rate(shoal_worker_push_refusals_total{reason="busy"}[2m])) > 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.instance }} has held writers back for ten minutes: its disks do not keep up.'

      - alert: ShoalFallbacks
        expr: sum by (job, cause) (increase(shoal_master_fallbacks_total[15m])) > 0
        labels: { severity: warning }
        annotations:
          summary: "Jobs have used their engine's own shuffle in place of Shoal: {{ $labels.cause }}."
