//! Each rule is needed: a story that is safe with it breaks a promise without it.

use std::panic;

use holdfast_core::{REMOVED_RULE, Rule};

use crate::judge::Violation;
use crate::stories::*;

/// Some stories need a fault to fall within a moment.
const TRIES: u64 = 20;

fn story_for(rule: Rule) -> fn(u64) {
    use Rule::*;
    match rule {
        ConfirmByMostMembers | OnlyReplicaVotesInPair => a_primary_is_cut_off,
        ConfirmDenials => a_holder_renews_at_a_deposed_primary,
        RefuseOlderEpochs => a_replica_returns_to_its_old_primary,
        SyncPromises => a_replica_loses_power_just_after_it_promised,
        HearMostVoters | AdoptHighestJournal => a_replica_that_lags_is_promoted,
        SyncBeyondBound => power_is_lost_after_a_rare_long_lease,
        RecordGaps | PauseAfterGap | RaiseFloorAfterGap => {
            power_is_lost_and_the_next_start_is_killed
        }
        DoubtAfterGap => power_is_lost_after_a_release,
        RetireAfterSync => power_is_lost_during_each_start,
        ClearAofFlag => power_is_lost_while_the_aof_is_not_synced,
        ShiftDeadlines | RecoverAfterClockStep => the_clock_steps_forward,
        VoidOtherValues => an_old_backup_is_loaded,
        ChangeListsJointly => a_primary_loses_its_replica_and_then_its_witness,
        WaitForMostNewMembers => a_replica_returns_and_is_cut_off_before_it_has_caught_up,
        KeepInheritedChange => only_the_old_primary_knows_that_a_change_of_list_is_finished,
        SyncLists => a_replica_loses_power_just_after_it_was_dropped,
        SendNoOlderTable => a_replica_loses_power_early_in_an_epoch,
        NeverFoundAfterLinking => a_new_replica_is_promoted_before_it_has_joined,
        YieldWhileUnused => a_primary_returns_without_its_disk,
        AddNoReplicatedLocks => a_lone_primary_copies_a_deposed_one_and_is_promoted_again,
        JoinUnderNewId => a_node_returns_from_a_new_group_to_a_primary_that_was_frozen,
        SyncTestimony => the_witness_loses_power,
        WitnessKeepsItsIds => the_witness_loses_its_disk,
        FoundWithMostNodes => a_primary_returns_without_its_disk_and_is_cut_off,
        ListenBeforeFounding => two_nodes_return_without_their_disks_just_before_the_third,
        CountMostOfAllNodes => two_of_five_nodes_are_cut_off_as_two_more_arrive,
        WaitBeforeFounding => a_new_group_is_founded_during_a_lease,
    }
}

fn violation(story: fn(u64), seed: u64, removed: Option<Rule>) -> Option<String> {
    REMOVED_RULE.set(removed);
    let ending = panic::catch_unwind(|| story(seed)).err()?;
    let ending = ending.downcast::<Violation>();
    Some(ending.unwrap_or_else(|other| panic::resume_unwind(other)).0)
}

#[test]
fn every_story_is_safe_with_all_the_rules() {
    for &rule in Rule::ALL {
        for seed in 0..TRIES {
            let found = violation(story_for(rule), seed, None);
            assert_eq!(found, None, "in the story for {rule:?}, with seed {seed}");
        }
    }
}

#[test]
fn a_promise_is_broken_without_any_one_rule() {
    let is_spare = |&&rule: &&Rule| {
        let found = (0..TRIES).find_map(|seed| violation(story_for(rule), seed, Some(rule)));
        println!("Without {rule:?}: {found:?}");
        found.is_none()
    };
    let spare = Vec::from_iter(Rule::ALL.iter().filter(is_spare));
    assert!(spare.is_empty(), "nothing fails without {spare:?}");
}
