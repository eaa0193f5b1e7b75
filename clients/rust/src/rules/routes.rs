//! Which server to ask.

use std::collections::HashMap;

use redis::cluster_routing::Slot;

pub struct Routes<N> {
    /// The servers or Sentinels to ask. It is never empty. One that fails goes to the back.
    contacts: Vec<N>,
    knows_members: bool,
    /// What MOVED replies have taught.
    slots: HashMap<Slot, N>,
    /// What a Sentinel said last, until that server fails.
    primary: Option<N>,
}

impl<N: Clone + PartialEq> Routes<N> {
    pub fn new(contacts: Vec<N>) -> Self {
        Self {
            contacts,
            knows_members: false,
            slots: HashMap::new(),
            primary: None,
        }
    }

    pub fn contacts(&self) -> &[N] {
        &self.contacts
    }

    /// The server that most likely has `key`.
    pub fn node_for(&self, key: &[u8]) -> &N {
        (self.slots.get(&Slot::for_key(key))).unwrap_or(&self.contacts[0])
    }

    pub fn primary(&self) -> Option<&N> {
        self.primary.as_ref()
    }

    pub fn set_primary(&mut self, node: N) {
        self.primary = Some(node);
    }

    pub fn knows_members(&self) -> bool {
        self.knows_members
    }

    /// Notes a cluster's members, which can tell of a failover when another is dead.
    pub fn add_members(&mut self, members: impl IntoIterator<Item = N>) {
        self.knows_members = true;
        for member in members {
            if !self.contacts.contains(&member) {
                self.contacts.push(member);
            }
        }
    }

    pub fn slot_moved(&mut self, key: &[u8], to: N) {
        self.knows_members &= self.contacts.contains(&to);
        self.slots.insert(Slot::for_key(key), to);
    }

    /// Forgets what leads to `node`, so that the next call asks somebody else.
    pub fn distrust(&mut self, node: &N) {
        self.primary.take_if(|primary| primary == node);
        self.slots.retain(|_, owner| owner != node);
        self.contacts.sort_by_key(|contact| contact == node);
    }
}

/// The host and port in a redirection. An empty host is that of the server that sent it.
pub fn redirection(address: &str) -> Option<(&str, u16)> {
    let (host, port) = address.rsplit_once(':')?;
    Some((host, port.parse().ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_node_that_fails_loses_its_slots_its_role_and_its_turn() {
        let mut routes = Routes::new(vec!["a"]);
        routes.add_members(["b", "a", "c"]);
        routes.slot_moved(b"{k}1", "c");
        routes.set_primary("c");
        routes.distrust(&"a");
        assert_eq!(
            [routes.node_for(b"{k}2"), routes.node_for(b"j")],
            [&"c", &"b"]
        );
        assert_eq!(routes.primary(), Some(&"c"));
        routes.distrust(&"c");
        assert_eq!((routes.node_for(b"{k}2"), routes.primary()), (&"b", None));
        assert_eq!(routes.contacts(), ["b", "a", "c"]);
    }

    #[test]
    fn a_move_to_a_stranger_means_that_the_members_have_changed() {
        let mut routes = Routes::new(vec!["a"]);
        routes.add_members(["b"]);
        routes.slot_moved(b"k", "b");
        assert!(routes.knows_members());
        routes.slot_moved(b"k", "z");
        assert!(!routes.knows_members());
    }

    #[test]
    fn a_redirection_may_have_no_host_or_one_with_colons() {
        assert_eq!(redirection(":7000"), Some(("", 7000)));
        assert_eq!(redirection("::1:7000"), Some(("::1", 7000)));
        assert_eq!(redirection("host"), None);
    }
}
