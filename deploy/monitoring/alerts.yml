# Alerts for Holdfast. Put the address of your copy of the manual before each runbook_url.
#
# A short failover fires nothing: 15s is two scrapes in a row, and an alert on a rate waits for longer than its window.

groups:
  - name: holdfast
    rules:
      - alert: HoldfastNodeDown
        expr: up{job="holdfast"} == 0 or redis_up{job="holdfast"} == 0
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} does not answer"
          runbook_url: docs/monitoring.md#holdfastnodedown

      - alert: HoldfastNoMetrics
        expr: redis_up{job="holdfast"} == 1 unless on (instance) holdfast_grants_total
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} lacks the module, or its exporter lacks the script"
          runbook_url: docs/monitoring.md#holdfastnometrics

      - alert: HoldfastNoPrimary
        # It looks back, because a target that was discovered leaves no sample once it is gone.
        expr: count by (group) (max_over_time(up{job="holdfast"}[10m])) unless on (group) holdfast_primary == 1
        for: 15s
        labels: { severity: critical }
        annotations:
          summary: "Group {{ $labels.group }} has no primary"
          runbook_url: docs/monitoring.md#holdfastnoprimary

      - alert: HoldfastTwoPrimaries
        expr: sum by (group) (holdfast_primary) > 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "Group {{ $labels.group }} has {{ $value }} primaries"
          runbook_url: docs/monitoring.md#holdfasttwoprimaries

      - alert: HoldfastCannotGrant
        expr: holdfast_can_grant == 0 and on (instance) holdfast_primary == 1
        for: 15s
        labels: { severity: critical }
        annotations:
          summary: >-
            {{ $labels.instance }} grants no lock:
            {{ range printf "holdfast_cannot_grant{instance=%q}" $labels.instance | query }}{{ .Labels.reason }}{{ end }}
          runbook_url: docs/monitoring.md#holdfastcannotgrant

      - alert: HoldfastNoSpareNode
        expr: holdfast_failures_tolerated == 0 and holdfast_members > 1 and holdfast_can_grant == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Group {{ $labels.group }} stops granting if one more node fails"
          runbook_url: docs/monitoring.md#holdfastnosparenode

      - alert: HoldfastReplicaNotJoined
        expr: holdfast_warning{reason=~"replica-not-joined|cannot-follow"}
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "A replica cannot join group {{ $labels.group }}: {{ $labels.instance }} says {{ $labels.reason }}"
          runbook_url: docs/monitoring.md#holdfastreplicanotjoined

      - alert: HoldfastQuorumErrors
        expr: >-
          rate(holdfast_noquorum_errors_total[5m]) + rate(holdfast_unconfirmed_errors_total[5m])
          > 0.01 * rate(holdfast_confirm_seconds_count[5m])
        for: 7m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} fails to confirm over 1% of its writes"
          runbook_url: docs/monitoring.md#holdfastquorumerrors

      - alert: HoldfastSlowConfirmations
        expr: histogram_quantile(0.99, rate(holdfast_confirm_seconds_bucket[5m])) > 0.1
        for: 7m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} takes over 100 ms to confirm 1% of its writes"
          runbook_url: docs/monitoring.md#holdfastslowconfirmations

      - alert: HoldfastLocksDestroyed
        expr: increase(holdfast_destroyed_total[15m]) > 0
        labels: { severity: critical }
        annotations:
          summary: "Other commands have destroyed held locks on {{ $labels.instance }}"
          runbook_url: docs/monitoring.md#holdfastlocksdestroyed

      - alert: HoldfastBurstOfLapses
        # The second half keeps a steady trickle from firing it.
        expr: >-
          max by (group) (increase(holdfast_lapses_total[5m])) >= 5
          and max by (group) (increase(holdfast_lapses_total[5m]))
          > 0.5 * max by (group) (increase(holdfast_lapses_total[60m]))
        labels: { severity: warning }
        annotations:
          summary: "Five or more leases in group {{ $labels.group }} have just run out unreleased"
          runbook_url: docs/monitoring.md#holdfastburstoflapses

      - alert: HoldfastLeasesLapsing
        expr: >-
          rate(holdfast_lapses_total[5m]) > 0.01 * rate(holdfast_grants_total[5m])
          and on (instance) holdfast_primary == 1
        for: 7m
        labels: { severity: warning }
        annotations:
          summary: "Over 1% of the grants on {{ $labels.instance }} end without a release"
          runbook_url: docs/monitoring.md#holdfastleaseslapsing

      - alert: HoldfastLocksLost
        expr: rate(holdfast_notheld_total[5m]) > 0.01 * rate(holdfast_grants_total[5m])
        for: 7m
        labels: { severity: warning }
        annotations:
          summary: "Over 1% of the holders on {{ $labels.instance }} find their lock gone"
          runbook_url: docs/monitoring.md#holdfastlockslost

      - alert: HoldfastWaitsTimingOut
        expr: rate(holdfast_timeouts_total[5m]) > 0.05 * rate(holdfast_grants_total[5m])
        for: 7m
        labels: { severity: warning }
        annotations:
          summary: "Over 5 waits on {{ $labels.instance }} run out for each 100 grants"
          runbook_url: docs/monitoring.md#holdfastwaitstimingout

      - alert: HoldfastDeadlocks
        expr: rate(holdfast_deadlocks_total[5m]) > 0
        for: 7m
        labels: { severity: warning }
        annotations:
          summary: "Owners on {{ $labels.instance }} keep deadlocking"
          runbook_url: docs/monitoring.md#holdfastdeadlocks

      - alert: HoldfastTooManyWaiters
        expr: holdfast_waiters + holdfast_observers > 0.5 * holdfast_max_clients
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "Waiters take over half of the connections that {{ $labels.instance }} allows"
          runbook_url: docs/monitoring.md#holdfasttoomanywaiters

      - alert: HoldfastClockStepped
        expr: increase(holdfast_clock_steps_total[15m]) > 0
        labels: { severity: warning }
        annotations:
          summary: "The clock of {{ $labels.instance }} stepped"
          runbook_url: docs/monitoring.md#holdfastclockstepped

      - alert: HoldfastFloorAhead
        expr: holdfast_floor_lead_seconds > 60
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "The token floor of {{ $labels.instance }} is over a minute ahead of its clock"
          runbook_url: docs/monitoring.md#holdfastfloorahead

      - alert: HoldfastPanicked
        expr: increase(holdfast_panics_total[15m]) > 0
        labels: { severity: warning }
        annotations:
          summary: "The module on {{ $labels.instance }} met a bug"
          runbook_url: docs/monitoring.md#holdfastpanicked
