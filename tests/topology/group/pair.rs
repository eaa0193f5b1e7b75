//! Two nodes: both hold the journal, and only the replica votes.

use holdfast_testkit::wait_for_members;

use super::rig::*;
use crate::support::*;

#[test]
fn only_the_replica_votes_and_the_primary_warns_that_it_cannot_do_without_it() {
    let pair = Group::of(2);
    let line = |node| member(&pair[0], &id_of(&pair[node])).unwrap();
    assert_mentions(&line(0), "votes=0");
    assert_mentions(&line(1), "votes=1");
    assert_eq!(info(&pair[0], "failures_tolerated"), "0");
    assert_eq!(info(&pair[0], "warning"), "no-failure-tolerated");
    assert_mentions(&info(&pair[0], "warning_text"), "one more replica");
    wait_for_log(&pair[0], "no-failure-tolerated");
}

#[test]
fn the_promoted_replica_goes_on_alone_and_the_old_primary_cannot() {
    let mut pair = Group::of(2);
    let token = hold(&pair[0], "k");
    pair.stall_links();
    pair.promote(1);
    assert_kept(&pair[1], "k", token);
    wait_for_members(&pair[1], 1);
    let later = hold(&pair[1], "later");

    assert_refuses(&pair[0], "too-few-replicas");
    pair[0].restart();
    assert_refuses(&pair[0], "too-few-replicas");

    pair.follow(0, 1);
    pair.wait_until_formed(1, &[0]);
    pair[1].kill();
    pair.promote(0);
    assert_kept(&pair[0], "later", later);
}

#[test]
fn a_dead_replica_stops_grants_until_it_returns_and_the_refusal_names_it_and_the_cure() {
    let mut pair = Group::of(2);
    let token = hold(&pair[0], "k");
    pair[1].kill();
    set_timeout(&pair[0], SHORT_TIMEOUT);
    wait_for_reason(&pair[0], "too-few-replicas");
    let in_info = info(&pair[0], "cannot_grant_text");
    let in_error = assert_refuses(&pair[0], "too-few-replicas");
    for text in [in_info, in_error, pair[0].log()] {
        assert_mentions(&text, &format!(":{}", pair[1].port()));
        assert_mentions(&text, "LOCK.RECOVER FORCE");
    }
    pair[1].restart();
    assert_kept(&pair[0], "k", token);
}

#[test]
fn a_replica_that_stops_cleanly_stops_no_grant_and_is_no_member_until_it_returns() {
    let mut pair = Group::of(2);
    pair[1].shut_down();
    wait_for_members(&pair[0], 1);
    let token = hold(&pair[0], "k");
    pair[1].restart();
    pair.wait_until_formed(0, &[1]);
    assert_kept(pair.fail_over(), "k", token);
}

#[test]
fn a_replica_that_has_left_cannot_go_on_alone() {
    let mut pair = Group::of(2);
    pair[1].shut_down();
    wait_for_members(&pair[0], 1);
    let token = hold(&pair[0], "k");
    pair[0].kill();
    pair.hand_over(1);
    pair[1].restart();
    assert_refuses(&pair[1], "too-few-replicas");
    pair[0].restart();
    assert_kept(&pair[1], "k", token);
}

#[test]
fn either_node_or_both_can_be_killed_and_restarted() {
    let mut pair = Group::of(2);
    let token = hold(&pair[0], "k");
    for nodes in [&[0][..], &[1], &[0, 1]] {
        nodes.iter().for_each(|&node| pair[node].kill());
        nodes.iter().for_each(|&node| pair[node].restart());
        assert_kept(&pair[0], "k", token);
    }
}

#[test]
fn the_two_swap_roles_again_and_again() {
    let mut pair = Group::of(2);
    let mut token = hold(&pair[0], "k");
    for primary in [1, 0, 1] {
        pair.hand_over(primary);
        assert_kept(&pair[primary], "k", token);
        pair.wait_until_formed(primary, &[1 - primary]);
        assert_eq!(pair[primary].connect().call("LOCK.RELEASE k A"), 0);
        token = hold(&pair[primary], "k");
    }
}

#[test]
fn a_newcomer_does_not_stand_in_for_a_dead_replica_until_force() {
    let mut pair = Group::of(2);
    let token = hold(&pair[0], "k");
    pair[1].kill();
    let new = pair.add(node(), 0);
    wait_for_info(&pair[new], "following", "1");
    assert_refuses(&pair[0], "too-few-replicas");
    force(&pair[0], "too-few-replicas");
    assert_kept(&pair[0], "k", token);
    pair.wait_until_formed(0, &[new]);
}
