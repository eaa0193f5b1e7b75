//! How a run keeps to what docs/guarantees.md assumes. Nothing else limits the faults.
//!
//! | Assumption | Here |
//! |---|---|
//! | A primary without its file is new, or hears from an old member first | [`World::is_sheltered`] |
//! | With `lock.quorum-nodes` alone, most nodes are never without their files | [`World::may_lose_disk`] |
//! | Fsync works, and no file is overwritten | A disk keeps all that a successful sync covered |
//! | Clocks agree after a reboot | [`World::may_reboot`], [`World::may_step_clocks`] |
//! | Clocks agree across groups | No clock is stepped with `lock.grace-ms` |
//! | No slot moves during a failover | No slot moves |
//! | `FORCE` leaves out only nodes that are gone | It is sent only once the clients have stopped |
//! | With `lock.grace-ms`, at most `lock.quorum-nodes` nodes run | There are that many servers |

use std::collections::BTreeSet;

use holdfast_core::journal::Id;

use crate::plan::Setup;
use crate::server::name_of;
use crate::world::World;

#[derive(Default)]
pub struct Assumptions {
    /// The one that made the first grant.
    group: Option<Id>,
    /// All that have ever been in that group.
    nodes: BTreeSet<Id>,
    /// The servers whose files know nothing of it.
    pub blank: BTreeSet<usize>,
    /// Those of them that an old member has reported to, since they last took a role.
    warned: BTreeSet<usize>,
    /// The servers that have not learnt their group's clock since they rebooted.
    rebooted: BTreeSet<usize>,
    clocks_differ: bool,
    has_covered_a_gap: bool,
}

impl World {
    pub fn note_first_grant(&mut self) {
        self.assumptions.group = self.status(0).group;
        self.assumptions.blank = (1..self.plan.servers).collect();
        self.note_status(0);
    }

    pub fn note_role(&mut self, at: usize) {
        self.assumptions.warned.remove(&at);
    }

    pub fn note_report(&mut self, at: usize, is_from_old_member: bool) {
        (self.assumptions.warned).extend(is_from_old_member.then_some(at));
    }

    /// Redis's own link has come up, and the node has tried to sync that.
    pub fn note_link(&mut self, at: usize) {
        if self.process(at).host.node.is_settled() {
            self.assumptions.blank.remove(&at);
        }
    }

    pub fn note_status(&mut self, at: usize) {
        let (status, is_settled) = (self.status(at), self.process(at).host.node.is_settled());
        let state = &mut self.assumptions;
        if status.group == state.group && status.group.is_some() && is_settled {
            state.nodes.insert(status.node);
            state.blank.remove(&at);
            if status.is_leading || status.is_following {
                state.rebooted.remove(&at);
            }
        }
    }

    /// A blank primary hears nothing until an old member reports to it. `lock.quorum-nodes` lifts this.
    pub fn is_sheltered(&self, at: usize) -> bool {
        matches!(self.plan.setup, Setup::Stock | Setup::Cluster)
            && self.servers[at].primary.is_none()
            && self.assumptions.blank.contains(&at)
            && !self.assumptions.warned.contains(&at)
    }

    pub fn may_lose_disk(&mut self, at: usize) -> bool {
        let (setup, servers) = (self.plan.setup, self.plan.servers);
        let has_files =
            |&other: &usize| other != at && self.is_up(other) && self.is_old_member(other, other);
        setup != Setup::Counted || 2 * (0..servers).filter(has_files).count() >= servers
    }

    /// In a Cluster its list must also name the primary, or it could be from another shard.
    pub fn is_old_member(&mut self, at: usize, primary: usize) -> bool {
        let (status, name) = (self.status(at), name_of(primary));
        self.assumptions.nodes.contains(&status.node)
            && status.members.iter().any(|it| it.id == status.node)
            && (self.plan.setup != Setup::Cluster
                || status.members.iter().any(|it| it.name == name))
    }

    /// Once clocks differ, a server reboots only while all the others know their group's clock, and no
    /// recovery can do without one of them.
    pub fn may_reboot(&mut self) -> bool {
        !self.assumptions.clocks_differ
            || self.assumptions.rebooted.is_empty()
                && (self.settled_status()).is_some_and(|it| it.members.len() >= 3)
    }

    pub fn note_reboot(&mut self, at: usize) {
        self.assumptions.has_covered_a_gap = true;
        if at < self.plan.servers {
            self.assumptions.rebooted.insert(at);
        }
    }

    pub fn may_step_clocks(&mut self) -> bool {
        let may = self.plan.setup != Setup::FixedSize && self.assumptions.rebooted.is_empty();
        self.assumptions.clocks_differ |= may;
        may
    }

    /// A gap raises the floor seconds above the clock. A group that is founded before the clock has
    /// caught up, by nodes that lack that floor, has only the clock to go by.
    pub fn tokens_may_fall_in_a_new_group(&self) -> bool {
        self.plan.setup == Setup::FixedSize && self.assumptions.has_covered_a_gap
    }
}
