//! The rules that safety rests on, by name. The model takes each away in turn, and must then fail.

macro_rules! rules {
    ($($(#[$comment:meta])* $rule:ident,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Rule {
            $($(#[$comment])* $rule,)*
        }

        #[cfg(feature = "removable-rules")]
        impl Rule {
            pub const ALL: &[Self] = &[$(Self::$rule,)*];
        }
    };
}

rules! {
    /// A reply waits until most members of every list have its entry.
    ConfirmByMostMembers,
    /// So does one that changed nothing, since a later primary may have made the grant that it denies.
    ConfirmDenials,
    /// A node follows no epoch below its promise.
    RefuseOlderEpochs,
    /// A promise is synced before anybody hears of it.
    SyncPromises,
    /// A recovery hears from most voters of the newest lists.
    HearMostVoters,
    AdoptHighestJournal,
    /// An entry that the synced bound does not cover counts only once it is synced itself.
    SyncBeyondBound,
    /// A start after a power loss stores its gap, so that the next start still knows of it.
    RecordGaps,
    /// A file counts until the one that replaces it has been synced.
    RetireAfterSync,
    /// The AOF fills a gap only if it has had every lock since the journal said so.
    ClearAofFlag,
    PauseAfterGap,
    RaiseFloorAfterGap,
    /// A grant that came through a gap may have been released, so a re-entry must name its token.
    DoubtAfterGap,
    /// A recovery moves the deadlines from the journal's clock to the primary's.
    ShiftDeadlines,
    RecoverAfterClockStep,
    /// A lock in the keyspace that the adopted table lacks counts for nothing.
    VoidOtherValues,
    /// Locks that came by replication may never have been confirmed, so no recovery adds them.
    AddNoReplicatedLocks,
    /// The old list stays beside the new one until the voters of both know of the change.
    ChangeListsJointly,
    /// The old list stays until most members of the new one have all the entries so far.
    WaitForMostNewMembers,
    /// A primary takes back only its own change of list, since an earlier one may have been finished.
    KeepInheritedChange,
    SyncLists,
    OnlyReplicaVotesInPair,
    /// A table never takes a follower back to before what it has acknowledged.
    SendNoOlderTable,
    /// A replica that was linked to a primary of an unknown group trusts no journal of its own.
    NeverFoundAfterLinking,
    /// A group that has not been used gives way to an older one.
    YieldWhileUnused,
    /// A node takes a new id in each group that it joins, even one that it has been in.
    JoinUnderNewId,
    /// A witness syncs what it is told before it answers.
    SyncTestimony,
    /// A witness answers only under an id that its own file holds.
    WitnessKeepsItsIds,
    /// With `lock.quorum-nodes`, a new group needs most of that many nodes.
    FoundWithMostNodes,
    /// Their primary first listens for an old member, as one without that setting does.
    ListenBeforeFounding,
    /// With `lock.grace-ms` too, every count also needs most of that many members.
    CountMostOfAllNodes,
    /// With `lock.grace-ms` too, a new group's nodes have first been out of any other for a whole lease.
    WaitBeforeFounding,
}

#[cfg(feature = "removable-rules")]
thread_local! {
    /// The rule that this thread does without.
    pub static REMOVED_RULE: std::cell::Cell<Option<Rule>> = const { std::cell::Cell::new(None) };
}

impl Rule {
    #[inline(always)]
    pub(crate) fn holds(self) -> bool {
        // A release keeps every rule, even if it is built beside the model and so has the feature.
        #[cfg(feature = "removable-rules")]
        if cfg!(debug_assertions) && REMOVED_RULE.get() == Some(self) {
            return false;
        }
        true
    }
}
