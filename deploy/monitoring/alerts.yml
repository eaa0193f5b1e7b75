# Alerts for Holdfast. Each description says what to do. On Valkey, the server's log names keys and owners only
# with `hide-user-data-from-log no`.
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
          description: >-
            The node or its exporter is down, the node is loading its data, or the exporter's user is refused. The
            exporter's log says which. Bring the node back, or replace it.

      - alert: HoldfastNoMetrics
        expr: redis_up{job="holdfast"} == 1 unless on (instance) holdfast_grants_total
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} lacks the module, or its exporter lacks the script"
          description: >-
            Check that MODULE LIST shows "lock". A replica without the module never joins the group. If the module is
            there, check the exporter's --script and the job's metric_relabel_configs.

      - alert: HoldfastNoPrimary
        # It looks back, because a target that was discovered leaves no sample once it is gone.
        expr: count by (group) (max_over_time(up{job="holdfast"}[10m])) unless on (group) holdfast_primary == 1
        for: 15s
        labels: { severity: critical }
        annotations:
          summary: "Group {{ $labels.group }} has no primary"
          description: >-
            Find out why Sentinel or the Cluster has not failed over. Either needs a majority of its voters.

      - alert: HoldfastTwoPrimaries
        expr: sum by (group) (holdfast_primary) > 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "Group {{ $labels.group }} has {{ $value }} primaries"
          description: >-
            Ask Sentinel or the Cluster which node is the primary, and make the other its replica. Only one of them can
            grant, unless lock.quorum-nodes is 1. If they are different shards, give them different group labels.

      - alert: HoldfastCannotGrant
        expr: holdfast_can_grant == 0 and on (instance) holdfast_primary == 1
        for: 15s
        labels: { severity: critical }
        annotations:
          summary: >-
            {{ $labels.instance }} grants no lock:
            {{ range printf "holdfast_cannot_grant{instance=%q}" $labels.instance | query }}{{ .Labels.reason }}{{ end }}
          description: >-
            Run holdfast doctor, which gives the cause and its cure.

      - alert: HoldfastNoSpareNode
        expr: holdfast_failures_tolerated == 0 and holdfast_members > 1 and holdfast_can_grant == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Group {{ $labels.group }} stops granting if one more node fails"
          description: >-
            Bring the missing node back, or replace it. Restart no other node until then. Outside a Cluster, a group of
            two always fires this alert, so add a third node or silence it.

      - alert: HoldfastReplicaNotJoined
        expr: holdfast_warning{reason=~"replica-not-joined|cannot-follow"}
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "A replica cannot join group {{ $labels.group }}: {{ $labels.instance }} says {{ $labels.reason }}"
          description: >-
            The replica copies the keys, but would refuse every grant if it were promoted. Its lock_warning_text in INFO
            says why. Most often, the replication user lacks +lock.follow.

      - alert: HoldfastQuorumErrors
        expr: >-
          rate(holdfast_noquorum_errors_total[5m]) + rate(holdfast_unconfirmed_errors_total[5m])
          > 0.01 * rate(holdfast_confirm_seconds_count[5m])
        for: 7m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} fails to confirm over 1% of its writes"
          description: >-
            Clients get NOQUORUM or UNCONFIRMED. Look in the primary's INFO lock and log for a replica that is silent or
            keeps reconnecting.

      - alert: HoldfastSlowConfirmations
        expr: histogram_quantile(0.99, rate(holdfast_confirm_seconds_bucket[5m])) > 0.1
        for: 7m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} takes over 100 ms to confirm 1% of its writes"
          description: >-
            Every acquire, renewal and release waits this long, and fails at lock.quorum-timeout-ms. Check the nodes'
            CPU, disks and network.

      - alert: HoldfastLocksDestroyed
        expr: increase(holdfast_destroyed_total[15m]) > 0
        labels: { severity: critical }
        annotations:
          summary: "Other commands have destroyed held locks on {{ $labels.instance }}"
          description: >-
            DEL, SET, a flush or eviction removed held locks, so two holders may be at work. The server's log names the
            keys, and holdfast history KEY names the holders. Take the right to write those keys away from whoever did
            it.

      - alert: HoldfastBurstOfLapses
        # The second half keeps a steady trickle from firing it.
        expr: >-
          max by (group) (increase(holdfast_lapses_total[5m])) >= 5
          and max by (group) (increase(holdfast_lapses_total[5m]))
          > 0.5 * max by (group) (increase(holdfast_lapses_total[60m]))
        labels: { severity: warning }
        annotations:
          summary: "Five or more leases in group {{ $labels.group }} have just run out unreleased"
          description: >-
            Several holders have crashed, paused or lost their connection. The server's log names the keys and owners.

      - alert: HoldfastLeasesLapsing
        expr: >-
          rate(holdfast_lapses_total[5m]) > 0.01 * rate(holdfast_grants_total[5m])
          and on (instance) holdfast_primary == 1
        for: 7m
        labels: { severity: warning }
        annotations:
          summary: "Over 1% of the grants on {{ $labels.instance }} end without a release"
          description: >-
            Holders keep crashing, never release, or pause for longer than their leases. The server's log names them.

      - alert: HoldfastLocksLost
        expr: rate(holdfast_notheld_total[5m]) > 0.01 * rate(holdfast_grants_total[5m])
        for: 7m
        labels: { severity: warning }
        annotations:
          summary: "Over 1% of the holders on {{ $labels.instance }} find their lock gone"
          description: >-
            Work may be running without its lock. holdfast history KEY says how each grant ended. If it was released,
            look for clients that release twice.

      - alert: HoldfastWaitsTimingOut
        expr: rate(holdfast_timeouts_total[5m]) > 0.05 * rate(holdfast_grants_total[5m])
        for: 7m
        labels: { severity: warning }
        annotations:
          summary: "Over 5 waits on {{ $labels.instance }} run out for each 100 grants"
          description: >-
            holdfast top shows the contended keys and the longest holds. Stop a stuck holder, and then run holdfast
            break KEY.

      - alert: HoldfastDeadlocks
        expr: rate(holdfast_deadlocks_total[5m]) > 0
        for: 7m
        labels: { severity: warning }
        annotations:
          summary: "Owners on {{ $labels.instance }} keep deadlocking"
          description: >-
            Owners take keys in differing orders. Take the keys in one order, or together with LOCK.MACQUIRE.

      - alert: HoldfastTooManyWaiters
        expr: holdfast_waiters + holdfast_observers > 0.5 * holdfast_max_clients
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "Waiters take over half of the connections that {{ $labels.instance }} allows"
          description: >-
            Each waiter takes a connection, and at maxclients a holder cannot connect to release. Raise maxclients, and
            find the queue with holdfast top.

      - alert: HoldfastClockStepped
        expr: increase(holdfast_clock_steps_total[15m]) > 0
        labels: { severity: warning }
        annotations:
          summary: "The clock of {{ $labels.instance }} stepped"
          description: >-
            Locks were kept, and each lease has its true length. Ephemeral grants became ordinary ones. Have NTP slew
            the clock instead of stepping it.

      - alert: HoldfastFloorAhead
        expr: holdfast_floor_lead_seconds > 60
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "The token floor of {{ $labels.instance }} is over a minute ahead of its clock"
          description: >-
            Locks still work, but a server that lacks this floor would issue lower tokens. Follow
            docs/operations.md#a-floor-far-ahead-of-the-clock

      - alert: HoldfastPanicked
        expr: increase(holdfast_panics_total[15m]) > 0
        labels: { severity: warning }
        annotations:
          summary: "The module on {{ $labels.instance }} met a bug"
          description: >-
            The module answered with an error, and went on. Please report the message in the server's log.
