//! The rules keep the promises, and each rule is needed.

use holdfast_model::Disruption::{Attach, Close, Demote, Promote, Restart, StepClock};
use holdfast_model::Resync::{Full, Partial};
use holdfast_model::{Bound, Disruption, Findings, Flaw, Sight};

fn assert_safe(bound: Bound) -> Findings {
    let findings = bound.search(1);
    println!("{findings}");
    assert!(findings.broken.is_empty());
    assert!(findings.seen.contains(&Sight::Grant));
    findings
}

#[test]
fn no_one_disruption_breaks_a_promise() {
    assert_safe(Bound::new(3, 2, 1));
}

#[test]
fn no_disruption_after_a_promotion_breaks_a_promise() {
    let findings = assert_safe(Bound {
        script: &[Promote(1)],
        ..Bound::new(3, 2, 1)
    });
    assert_eq!(
        findings.seen,
        [
            Sight::Grant,
            Sight::Shortcut,
            Sight::SlowPath,
            Sight::LockKept
        ]
    );
}

#[test]
fn turning_the_mode_on_node_by_node_pauses_nothing_and_is_safe_across_a_failover() {
    let findings = assert_safe(Bound {
        script: USUAL_FAILOVER,
        starts_off: true,
        ..Bound::new(3, 2, 0)
    });
    assert!(findings.seen.contains(&Sight::Shortcut));
}

const USUAL_FAILOVER: &[Disruption] = &[Promote(1), Attach(2, 1, Partial)];
const LAGGING_PROMOTED: &[Disruption] = &[Promote(1), Attach(2, 1, Full)];
const THERE_AND_BACK: &[Disruption] = &[Promote(1), Attach(2, 1, Partial), Attach(2, 0, Full)];

/// Each test shows that the same runs are safe with the rule, and are not without it.
macro_rules! needed {
    ($($test:ident: $flaw:ident, $nodes:literal nodes, $writes:literal writes, $script:expr;)*) => {$(
        #[test]
        fn $test() {
            let sound = Bound { script: $script, in_a_burst: true, ..Bound::new($nodes, $writes, 0) };
            assert_safe(sound);
            let findings = Bound { flaw: Some(Flaw::$flaw), ..sound }.search(1);
            println!("{findings}");
            assert!(!findings.broken.is_empty());
        }
    )*};
}

needed! {
    a_grant_must_be_confirmed: UnconfirmedGrants, 3 nodes, 2 writes, USUAL_FAILOVER;
    a_renewal_must_be_confirmed: UnconfirmedRenewals, 3 nodes, 3 writes, USUAL_FAILOVER;
    the_offset_must_be_read_after_the_write: EarlyOffset, 3 nodes, 2 writes, USUAL_FAILOVER;
    a_young_link_must_not_count: YoungLinksCount, 3 nodes, 2 writes, LAGGING_PROMOTED;
    a_reconnect_must_restart_the_age: ReconnectKeepsAge, 3 nodes, 2 writes, THERE_AND_BACK;
    a_change_of_role_must_restart_the_age: RoleChangeKeepsAge, 3 nodes, 4 writes,
        &[Promote(1), Attach(2, 1, Partial), Demote(0), Promote(0), Attach(2, 0, Full)];
    an_address_must_count_once: ConnectionsCount, 5 nodes, 2 writes,
        &[Close(0, 3), Close(0, 2), Promote(2), Attach(1, 0, Partial), Attach(3, 2, Partial), Attach(4, 2, Partial)];
    a_clock_step_must_restart_the_age: StepUnnoticed, 3 nodes, 2 writes, &[StepClock(0)];
    an_overdue_write_must_shut_the_gate: OverdueIgnored, 3 nodes, 4 writes, THERE_AND_BACK;
    a_lack_of_links_must_shut_the_gate: LackIgnored, 3 nodes, 4 writes, LAGGING_PROMOTED;
    the_grace_period_must_cover_the_timeout: GraceWithoutTimeout, 3 nodes, 3 writes, THERE_AND_BACK;
    a_start_must_make_a_primary_unclean: StartIsClean, 3 nodes, 2 writes,
        &[Restart(0), Attach(2, 0, Partial)];
    a_start_must_make_a_replica_unclean: StartIsClean, 3 nodes, 2 writes,
        &[Restart(2), Promote(1), Attach(2, 1, Partial)];
    a_full_resync_must_make_a_node_unclean: LoadIsClean, 3 nodes, 2 writes, LAGGING_PROMOTED;
    a_partial_resync_is_no_proof: AnyReplicaVouches, 3 nodes, 2 writes,
        &[Promote(1), Attach(2, 1, Full), Attach(2, 1, Partial)];
    a_vouch_must_follow_the_snapshot: VouchInSnapshot, 3 nodes, 2 writes, LAGGING_PROMOTED;
    tokens_must_follow_the_clock: CountedTokens, 3 nodes, 2 writes, LAGGING_PROMOTED;
}
