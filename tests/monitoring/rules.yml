# For `promtool test rules`: the alerts at their real thresholds and durations, with a sample each minute.
# The node "bad" is just past a threshold, and "fine" is just short of it.

rule_files: [../../deploy/monitoring/alerts.yml]
evaluation_interval: 1m

tests:
  - name: a failover and a single crash fire nothing
    interval: 1m
    input_series:
      - { series: 'up{job="holdfast", group="g", instance="old"}', values: 1x30 }
      - { series: 'redis_up{job="holdfast", group="g", instance="old"}', values: 1x9 0 0 1x18 }
      - { series: 'holdfast_grants_total{group="g", instance="old"}', values: 0+60x9 stale _ 0x18 }
      - { series: 'holdfast_primary{group="g", instance="old"}', values: 1x9 stale _ 1 0x17 }
      - { series: 'holdfast_primary{group="g", instance="new"}', values: 0x10 1x19 }
      - { series: 'holdfast_can_grant{group="g", instance="new"}', values: 0x11 1x18 }
      - { series: 'holdfast_members{group="g", instance="new"}', values: 3x30 }
      - { series: 'holdfast_failures_tolerated{group="g", instance="new"}', values: 0x11 0 0 1x16 }
      - { series: 'holdfast_warning{group="g", instance="new", reason="replica-not-joined"}', values: _x12 1 stale }
      - { series: 'holdfast_grants_total{group="g", instance="new"}', values: 0x11 0+60x18 }
      - { series: 'holdfast_confirm_seconds_count{group="g", instance="new"}', values: 0x11 0+60x18 }
      - { series: 'holdfast_noquorum_errors_total{group="g", instance="new"}', values: 0x10 900x19 }
      - { series: 'holdfast_unconfirmed_errors_total{group="g", instance="new"}', values: 0x30 }
      - { series: 'holdfast_lapses_total{group="g", instance="new"}', values: 0x11 3x18 }
      - { series: 'holdfast_notheld_total{group="g", instance="new"}', values: 0x11 900x18 }
      - { series: 'holdfast_timeouts_total{group="g", instance="new"}', values: 0x11 900x18 }
      - { series: 'holdfast_deadlocks_total{group="g", instance="new"}', values: 0x11 1x18 }
    promql_expr_test:
      - expr: max_over_time(ALERTS{alertstate="firing"}[30m])
        eval_time: 30m
        exp_samples: []
      - expr: count(max_over_time(ALERTS{alertstate="pending"}[30m]))
        eval_time: 30m
        exp_samples: [{ labels: "{}", value: 11 }]

  - name: nodes and groups
    interval: 1m
    input_series:
      - { series: 'up{job="holdfast", group="none", instance="bad"}', values: 0x10 }
      - { series: 'up{job="another", group="none", instance="fine"}', values: 0x10 }
      - { series: 'redis_up{job="holdfast", group="two", instance="bare"}', values: 1x10 }
      - { series: 'holdfast_primary{group="two", instance="bare"}', values: 1x10 }
      - { series: 'holdfast_primary{group="two", instance="stuck"}', values: 1x10 }
      - { series: 'holdfast_can_grant{group="two", instance="stuck"}', values: 0x10 }
      - { series: 'holdfast_cannot_grant{group="two", instance="stuck", reason="grace"}', values: 1x4 stale }
      - { series: 'holdfast_cannot_grant{group="two", instance="stuck", reason="recovering"}', values: _x5 1x5 }
      - { series: 'holdfast_primary{group="two", instance="replica"}', values: 0x10 }
      - { series: 'holdfast_can_grant{group="two", instance="replica"}', values: 0x10 }
    promql_expr_test:
      - expr: &firing count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 2m
        exp_samples:
          - { labels: '{alertname="HoldfastNodeDown", instance="bad"}', value: 1 }
          - { labels: '{alertname="HoldfastNoMetrics", instance="bare"}', value: 1 }
          - { labels: '{alertname="HoldfastNoPrimary"}', value: 1 }
          - { labels: '{alertname="HoldfastTwoPrimaries"}', value: 1 }
          - { labels: '{alertname="HoldfastCannotGrant", instance="stuck"}', value: 1 }
    alert_rule_test:
      # A change of reason does not start the alert afresh.
      - alertname: HoldfastCannotGrant
        eval_time: 5m
        exp_alerts:
          - exp_labels: { severity: critical, group: two, instance: stuck }
            exp_annotations:
              summary: "stuck grants no lock: recovering"
              description: Run holdfast doctor, which gives the cause and its cure.

  - name: rates
    interval: 1m
    input_series:
      - { series: 'holdfast_primary{group="a", instance="bad"}', values: 1x10 }
      - { series: 'holdfast_primary{group="b", instance="fine"}', values: 1x10 }
      - { series: 'holdfast_primary{group="a", instance="replica"}', values: 0x10 }
      - { series: 'holdfast_grants_total{instance="bad"}', values: 0+1000x10 }
      - { series: 'holdfast_grants_total{instance="fine"}', values: 0+1000x10 }
      - { series: 'holdfast_grants_total{instance="replica"}', values: 0x10 }
      - { series: 'holdfast_lapses_total{instance="bad"}', values: 0+11x10 }
      - { series: 'holdfast_lapses_total{instance="fine"}', values: 0+9x10 }
      - { series: 'holdfast_lapses_total{instance="replica"}', values: 0+11x10 }
      - { series: 'holdfast_notheld_total{instance="bad"}', values: 0+11x10 }
      - { series: 'holdfast_notheld_total{instance="fine"}', values: 0+9x10 }
      - { series: 'holdfast_timeouts_total{instance="bad"}', values: 0+51x10 }
      - { series: 'holdfast_timeouts_total{instance="fine"}', values: 0+49x10 }
      - { series: 'holdfast_deadlocks_total{instance="bad"}', values: 0+1x10 }
      - { series: 'holdfast_deadlocks_total{instance="fine"}', values: 7x10 }
      - { series: 'holdfast_confirm_seconds_count{instance="bad"}', values: 0+1000x10 }
      - { series: 'holdfast_confirm_seconds_count{instance="fine"}', values: 0+1000x10 }
      - { series: 'holdfast_noquorum_errors_total{instance="bad"}', values: 0+6x10 }
      - { series: 'holdfast_noquorum_errors_total{instance="fine"}', values: 0+5x10 }
      - { series: 'holdfast_unconfirmed_errors_total{instance="bad"}', values: 0+5x10 }
      - { series: 'holdfast_unconfirmed_errors_total{instance="fine"}', values: 0+4x10 }
      - { series: 'holdfast_confirm_seconds_bucket{instance="bad", le="0.1"}', values: 0+989x10 }
      - { series: 'holdfast_confirm_seconds_bucket{instance="bad", le="0.25"}', values: 0+1000x10 }
      - { series: 'holdfast_confirm_seconds_bucket{instance="bad", le="+Inf"}', values: 0+1000x10 }
      - { series: 'holdfast_confirm_seconds_bucket{instance="fine", le="0.1"}', values: 0+991x10 }
      - { series: 'holdfast_confirm_seconds_bucket{instance="fine", le="0.25"}', values: 0+1000x10 }
      - { series: 'holdfast_confirm_seconds_bucket{instance="fine", le="+Inf"}', values: 0+1000x10 }
    promql_expr_test:
      # In a server's first minutes, any trickle of lapses is a burst.
      - expr: &steady count by (alertname, instance) (ALERTS{alertstate="firing", alertname!="HoldfastBurstOfLapses"})
        eval_time: 7m
        exp_samples: []
      - expr: *steady
        eval_time: 8m
        exp_samples:
          - { labels: '{alertname="HoldfastLeasesLapsing", instance="bad"}', value: 1 }
          - { labels: '{alertname="HoldfastLocksLost", instance="bad"}', value: 1 }
          - { labels: '{alertname="HoldfastWaitsTimingOut", instance="bad"}', value: 1 }
          - { labels: '{alertname="HoldfastDeadlocks", instance="bad"}', value: 1 }
          - { labels: '{alertname="HoldfastQuorumErrors", instance="bad"}', value: 1 }
          - { labels: '{alertname="HoldfastSlowConfirmations", instance="bad"}', value: 1 }

  - name: levels
    interval: 1m
    input_series:
      - { series: 'holdfast_primary{group="a", instance="bad"}', values: 1x10 }
      - { series: 'holdfast_primary{group="b", instance="fine"}', values: 1x10 }
      - { series: 'holdfast_members{instance="bad"}', values: 2x10 }
      - { series: 'holdfast_failures_tolerated{instance="bad"}', values: 0x10 }
      - { series: 'holdfast_can_grant{instance="bad"}', values: 1x10 }
      - { series: 'holdfast_warning{instance="bad", reason="cannot-follow"}', values: 1x10 }
      # A lone server never has a node to spare.
      - { series: 'holdfast_members{instance="fine"}', values: 1x10 }
      - { series: 'holdfast_failures_tolerated{instance="fine"}', values: 0x10 }
      - { series: 'holdfast_can_grant{instance="fine"}', values: 1x10 }
      - { series: 'holdfast_warning{instance="fine", reason="no-failure-tolerated"}', values: 1x10 }
      - { series: 'holdfast_max_clients{instance="bad"}', values: 100x10 }
      - { series: 'holdfast_waiters{instance="bad"}', values: 30x10 }
      - { series: 'holdfast_observers{instance="bad"}', values: 21x10 }
      - { series: 'holdfast_max_clients{instance="fine"}', values: 100x10 }
      - { series: 'holdfast_waiters{instance="fine"}', values: 30x10 }
      - { series: 'holdfast_observers{instance="fine"}', values: 20x10 }
      - { series: 'holdfast_floor_lead_seconds{instance="bad"}', values: 61x10 }
      - { series: 'holdfast_floor_lead_seconds{instance="fine"}', values: 60x10 }
    promql_expr_test:
      - expr: *firing
        eval_time: 5m
        exp_samples:
          - { labels: '{alertname="HoldfastNoSpareNode", instance="bad"}', value: 1 }
          - { labels: '{alertname="HoldfastReplicaNotJoined", instance="bad"}', value: 1 }
          - { labels: '{alertname="HoldfastTooManyWaiters", instance="bad"}', value: 1 }
          - { labels: '{alertname="HoldfastFloorAhead", instance="bad"}', value: 1 }

  - name: an event fires at once and for a while, and a reset is no event
    interval: 1m
    input_series:
      - { series: 'holdfast_clock_steps_total{instance="bad"}', values: 0x4 1x20 }
      - { series: 'holdfast_panics_total{instance="bad"}', values: 0x4 1x20 }
      - { series: 'holdfast_destroyed_total{instance="bad"}', values: 0x4 1x20 }
      - { series: 'holdfast_destroyed_total{instance="fine"}', values: 3x4 0x20 }
      - { series: 'holdfast_clock_steps_total{instance="fine"}', values: 3x4 0x20 }
      - { series: 'holdfast_panics_total{instance="fine"}', values: 3x4 0x20 }
    promql_expr_test:
      - expr: *firing
        eval_time: 5m
        exp_samples:
          - { labels: '{alertname="HoldfastClockStepped", instance="bad"}', value: 1 }
          - { labels: '{alertname="HoldfastLocksDestroyed", instance="bad"}', value: 1 }
          - { labels: '{alertname="HoldfastPanicked", instance="bad"}', value: 1 }
      - { expr: *firing, eval_time: 21m, exp_samples: [] }

  - name: a burst of lapses fires at once, and a trickle or a few do not
    interval: 1m
    input_series:
      - { series: 'holdfast_lapses_total{group="bad"}', values: 0x59 5x10 }
      - { series: 'holdfast_lapses_total{group="few"}', values: 0x59 3x10 }
      - { series: 'holdfast_lapses_total{group="trickle", instance="old"}', values: 0+20x57 1140x12 }
      - { series: 'holdfast_lapses_total{group="trickle", instance="new"}', values: 0x57 20+20x12 }
    promql_expr_test:
      - expr: count by (alertname, group) (ALERTS{alertstate="firing"})
        eval_time: 60m
        exp_samples: [{ labels: '{alertname="HoldfastBurstOfLapses", group="bad"}', value: 1 }]
      - { expr: *firing, eval_time: 66m, exp_samples: [] }

  - name: a group whose targets have all gone has no primary
    interval: 1m
    input_series:
      - { series: 'up{job="holdfast", group="g", instance="gone"}', values: 1x4 stale }
      - { series: 'holdfast_primary{group="g", instance="gone"}', values: 1x4 stale }
    promql_expr_test:
      - { expr: *firing, eval_time: 5m, exp_samples: [] }
      - expr: *firing
        eval_time: 6m
        exp_samples: [{ labels: '{alertname="HoldfastNoPrimary"}', value: 1 }]
