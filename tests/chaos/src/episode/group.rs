//! The three nodes, and which of them is the primary by their own account.

use std::collections::{BTreeMap, BTreeSet};

use super::member::Member;
use crate::client::TAGS;
use crate::deployment::Deployment;

pub struct Group {
    members: BTreeMap<usize, Member>,
    /// Those that were replicas when they last answered.
    replicas: BTreeSet<usize>,
    /// The node that was promoted last. A deposed one may still think that it is the primary.
    primary: usize,
}

impl Group {
    /// The nodes that serve the first tag, in a deployment that has settled.
    pub fn find(deployment: &dyn Deployment) -> Self {
        let primary = deployment.primary_for(TAGS[0]);
        let replicas = BTreeSet::from_iter(deployment.replicas_of(primary));
        let member = |&node: &usize| (node, Member::new(deployment.nodes()[node].port()));
        Self {
            members: replicas.iter().chain([&primary]).map(member).collect(),
            replicas,
            primary,
        }
    }

    pub fn nodes(&self) -> Vec<usize> {
        self.members.keys().copied().collect()
    }

    pub fn primary(&self) -> usize {
        self.primary
    }

    pub fn others(&self) -> Vec<usize> {
        let nodes = self.nodes().into_iter();
        nodes.filter(|&node| node != self.primary).collect()
    }

    pub fn member(&mut self, node: usize) -> &mut Member {
        self.members
            .get_mut(&node)
            .expect("the node is of this group")
    }

    pub fn primary_member(&mut self) -> &mut Member {
        self.member(self.primary)
    }

    pub fn refresh_roles(&mut self) {
        let mut any_primary = self.primary;
        for (&node, member) in &mut self.members {
            match member.is_replica() {
                Some(true) => {
                    self.replicas.insert(node);
                }
                Some(false) if self.replicas.remove(&node) => self.primary = node,
                Some(false) => any_primary = node,
                None => {}
            }
        }
        if self.replicas.contains(&self.primary) {
            self.primary = any_primary;
        }
    }
}
