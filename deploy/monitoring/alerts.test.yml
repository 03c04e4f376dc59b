# promtool test rules deploy/monitoring/alerts.test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: a takeover is no alert, and a lost quorum is
    interval: 1m
    input_series:
      - { series: 'shoal_master_leader{job="shoal",instance="m1"}', values: '1 0 0 0 0 0 0 0' }
      - { series: 'shoal_master_leader{job="shoal",instance="m2"}', values: '0 0 1 1 1 0 0 0' }
    alert_rule_test:
      - { eval_time: 1m, alertname: ShoalNoLeader }
      - { eval_time: 4m, alertname: ShoalNoLeader }
      - eval_time: 7m
        alertname: ShoalNoLeader
        exp_alerts: &no-leader
          - exp_labels: { job: shoal, severity: critical }
            exp_annotations: &no-leader-text
              summary: No master leads, so no shuffle can be created or committed.

  - name: a cluster whose only master is gone, beside a sound one
    interval: 1m
    input_series:
      - { series: 'shoal_master_leader{job="shoal",instance="m1"}', values: '1 1 stale' }
      - { series: 'shoal_master_leader{job="other",instance="m9"}', values: '1x10' }
    alert_rule_test:
      - { eval_time: 1m, alertname: ShoalNoLeader }
      - { eval_time: 4m, alertname: ShoalNoLeader, exp_alerts: *no-leader }

  - name: no master was ever scraped
    interval: 1m
    input_series: []
    alert_rule_test:
      - eval_time: 2m
        alertname: ShoalNoLeader
        exp_alerts: [{ exp_labels: { severity: critical }, exp_annotations: *no-leader-text }]

  - name: data is lost, and a restart of the master is no loss
    interval: 1m
    input_series:
      - { series: 'shoal_master_maps_lost_total{job="shoal",instance="m1"}', values: '0x4 3x24 0x10' }
    alert_rule_test:
      - { eval_time: 4m, alertname: ShoalDataLost }
      - eval_time: 6m
        alertname: ShoalDataLost
        exp_alerts:
          - exp_labels: { job: shoal, severity: critical }
            exp_annotations:
              summary: Every copy of some map output is gone, and those maps must run again.
      - { eval_time: 33m, alertname: ShoalDataLost }

  - name: a worker is lost, and then its data is healed
    interval: 1m
    input_series:
      - { series: 'shoal_master_workers_missed{job="shoal"}', values: '0 0 1 0' }
    alert_rule_test:
      - { eval_time: 1m, alertname: ShoalWorkerLost }
      - eval_time: 2m
        alertname: ShoalWorkerLost
        exp_alerts:
          - exp_labels: { job: shoal, severity: warning }
            exp_annotations: { summary: 'Lost workers whose data is not healed: 1.' }
      - { eval_time: 3m, alertname: ShoalWorkerLost }

  - name: a quick restart is no alert, and data that stays unreadable is
    interval: 1m
    input_series:
      - { series: 'shoal_master_shuffles_at_risk{job="shoal",state="unreadable"}', values: '2 0 2 2' }
      - { series: 'shoal_master_shuffles_at_risk{job="shoal",state="one-copy"}', values: '5x3' }
    alert_rule_test:
      - { eval_time: 1m, alertname: ShoalDataUnreadable }
      - eval_time: 3m
        alertname: ShoalDataUnreadable
        exp_alerts:
          - exp_labels: { job: shoal, state: unreadable, severity: critical }
            exp_annotations: { summary: 'Shuffles that are unreadable: 2.' }

  - name: a repair that ends is no alert, and one that does not is
    interval: 1m
    input_series:
      - { series: 'shoal_master_locations_short{job="shoal"}', values: '9x5 0 4x15' }
    alert_rule_test:
      - { eval_time: 5m, alertname: ShoalOneCopyLeft }
      - { eval_time: 15m, alertname: ShoalOneCopyLeft }
      - eval_time: 18m
        alertname: ShoalOneCopyLeft
        exp_alerts:
          - exp_labels: { job: shoal, severity: warning }
            exp_annotations:
              { summary: 'Locations that lack a copy, so that one more failure loses data: 4.' }

  - name: one disk fails, and another fills
    interval: 1m
    input_series:
      - { series: 'shoal_worker_directory_health{instance="w1",dir="/a",state="healthy"}', values: '1 0 0' }
      - { series: 'shoal_worker_directory_health{instance="w1",dir="/a",state="failed"}', values: '0 1 1' }
      - { series: 'shoal_worker_directory_health{instance="w1",dir="/b",state="full"}', values: '0 1 1' }
    alert_rule_test:
      - { eval_time: 0m, alertname: ShoalDiskFailed }
      - { eval_time: 1m, alertname: ShoalDiskFull }
      - eval_time: 1m
        alertname: ShoalDiskFailed
        exp_alerts:
          - exp_labels: { instance: w1, dir: /a, state: failed, severity: critical }
            exp_annotations: { summary: /a on w1 has failed. }
      - eval_time: 2m
        alertname: ShoalDiskFull
        exp_alerts:
          - exp_labels: { instance: w1, dir: /b, state: full, severity: warning }
            exp_annotations: { summary: '/b on w1 is full, and takes no new data.' }

  - name: back-pressure that lasts, by waits or by refusals, and a burst that does not
    interval: 1m
    input_series:
      - { series: 'shoal_worker_pool_wait_seconds_sum{instance="w1"}', values: '0+180x20' }
      - { series: 'shoal_worker_push_refusals_total{instance="w2",reason="busy"}', values: '0+600x20' }
      - { series: 'shoal_worker_pool_wait_seconds_sum{instance="w3"}', values: '0+180x4 720x15' }
      - { series: 'shoal_worker_push_refusals_total{instance="w3",reason="closed"}', values: '0+600x20' }
    alert_rule_test:
      - { eval_time: 8m, alertname: ShoalBackPressure }
      - eval_time: 15m
        alertname: ShoalBackPressure
        exp_alerts:
          - exp_labels: { instance: w1, severity: warning }
            exp_annotations:
              { summary: 'w1 has held writers back for ten minutes: its disks do not keep up.' }
          - exp_labels: { instance: w2, severity: warning }
            exp_annotations:
              { summary: 'w2 has held writers back for ten minutes: its disks do not keep up.' }

  - name: shuffles fall back for one cause, and then no more
    interval: 1m
    input_series:
      - { series: 'shoal_master_fallbacks_total{job="shoal",cause="no_capacity"}', values: '0 0 3x30' }
      - { series: 'shoal_master_fallbacks_total{job="shoal",cause="over_limit"}', values: '0x32' }
    alert_rule_test:
      - { eval_time: 1m, alertname: ShoalFallbacks }
      - eval_time: 3m
        alertname: ShoalFallbacks
        exp_alerts:
          - exp_labels: { job: shoal, cause: no_capacity, severity: warning }
            exp_annotations:
              summary: "Jobs have used their engine's own shuffle in place of Shoal: no_capacity."
      - { eval_time: 20m, alertname: ShoalFallbacks }
