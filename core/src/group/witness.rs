//! The third voter of a Cluster's pair: a node of another shard, which keeps only a promise and lists.

use std::collections::BTreeMap;

use super::message::BusMessage;
use crate::journal::{Epoch, File, Id, Journal, Lists, Mark, Name, Position, Ward, seal};
use crate::rule::Rule;
use crate::units::{Millis, Monotonic};

/// More than a Cluster has shards. Forgetting a ward is safe, since its id goes with it.
const MOST_WARDS: usize = 1_000;
const ASK_AGAIN_AFTER: Millis = Millis(250);
const SILENT_AFTER: Millis = Millis(1_000);

/// Both sides: what this node asks of its witnesses, and what it answers other shards.
#[derive(Default)]
pub(super) struct Witnessing {
    heard: BTreeMap<Name, (Monotonic, Ward)>,
    /// When each was last asked, and for which epoch and lists.
    asked: BTreeMap<Name, (Monotonic, Epoch, Option<Position>)>,
    /// Each may go once the journal has synced its mark.
    outbox: BTreeMap<(Name, Id), (Mark, Vec<u8>)>,
}

impl Witnessing {
    /// It may be called at every poll, and repeats a question only now and then.
    pub fn ask(
        &mut self,
        witness: &Name,
        (group, epoch): (Id, Epoch),
        lists: Option<(Position, &Lists)>,
        now: Monotonic,
    ) {
        let position = lists.map(|(position, _)| position);
        if (self.asked.get(witness))
            .is_none_or(|&it| now >= it.0 + ASK_AGAIN_AFTER || (it.1, it.2) != (epoch, position))
        {
            self.asked.insert(witness.clone(), (now, epoch, position));
            let lists = lists.map(|(position, lists)| (position, lists.clone()));
            let bytes = seal(&BusMessage::Ask(group, epoch, lists));
            self.outbox.insert((witness.clone(), group), (0, bytes));
        }
    }

    /// `fresh_id` is used if this node has no ward for the sender's group.
    pub fn hear<F: File>(
        &mut self,
        journal: &mut Journal<F>,
        (sender, message): (Name, BusMessage),
        fresh_id: Id,
        now: Monotonic,
    ) {
        match message {
            BusMessage::Ask(group, epoch, lists) => {
                let ward = testify(journal, group, epoch, lists, fresh_id);
                let bytes = seal(&BusMessage::Testimony(ward));
                let mark = Some(journal.needed()).filter(|_| Rule::SyncTestimony.holds());
                (self.outbox).insert((sender, group), (mark.unwrap_or(0), bytes));
            }
            BusMessage::Testimony(ward) if self.asked.contains_key(&sender) => {
                self.heard.insert(sender, (now, ward));
            }
            BusMessage::Testimony(_) => {}
        }
    }

    pub fn take_outgoing<F: File>(&mut self, journal: &Journal<F>) -> Vec<(Name, Vec<u8>)> {
        let ready = self.outbox.extract_if(.., |_, it| journal.has_synced(it.0));
        ready.map(|((to, _), (_, bytes))| (to, bytes)).collect()
    }

    pub fn is_idle(&self) -> bool {
        self.outbox.is_empty()
    }

    /// What each witness last said of the group, and when.
    pub fn testimonies(&self, group: Id) -> impl Iterator<Item = (&Name, Monotonic, &Ward)> {
        let heard = self.heard.iter().filter(move |(_, it)| it.1.group == group);
        heard.map(|(name, (at, ward))| (name, *at, ward))
    }

    pub fn present(&self, group: Id, now: Monotonic) -> impl Iterator<Item = (&Name, &Ward)> {
        let testimonies = self.testimonies(group);
        testimonies
            .filter_map(move |(name, at, it)| (now < at + SILENT_AFTER).then_some((name, it)))
    }

    pub fn forget_witnesses(&mut self) {
        self.heard.clear();
        self.asked.clear();
    }
}

fn testify<F: File>(
    journal: &mut Journal<F>,
    group: Id,
    epoch: Epoch,
    lists: Option<(Position, Lists)>,
    fresh_id: Id,
) -> Ward {
    let wards = &mut journal.meta.wards;
    let index = wards.iter().position(|ward| ward.group == group);
    let mut ward = index.map(|index| wards[index].clone()).unwrap_or(Ward {
        group,
        voter: if Rule::WitnessKeepsItsIds.holds() {
            fresh_id
        } else {
            group
        },
        promise: epoch,
        lists: None,
    });
    if epoch >= ward.promise || !Rule::RefuseOlderEpochs.holds() {
        let position = |lists: &Option<(Position, _)>| lists.as_ref().map(|it| it.0);
        ward.promise = epoch;
        if position(&lists) > position(&ward.lists) {
            ward.lists = lists;
        }
    }
    if index.is_none_or(|index| wards[index] != ward) {
        wards.retain(|it| it.group != group);
        wards.push(ward.clone());
        wards.drain(..wards.len().saturating_sub(MOST_WARDS));
        journal.save_meta();
    }
    ward
}
