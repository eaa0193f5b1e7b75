//! The bound on a client's requests that wait at the server.

use std::collections::{BTreeMap, HashMap};

const AT_SERVER: usize = 8;

/// A queue for each key. All are in order of arrival, so two waiters cannot block each other.
#[derive(Default)]
pub struct Waiters<T> {
    /// No queue is empty.
    queues: HashMap<Vec<u8>, BTreeMap<u64, T>>,
    arrivals: u64,
}

impl<T: Clone> Waiters<T> {
    /// Returns the waiter's number.
    pub fn join(&mut self, keys: &[Vec<u8>], waker: &T) -> u64 {
        self.arrivals += 1;
        for key in keys {
            let queue = self.queues.entry(key.clone()).or_default();
            queue.insert(self.arrivals, waker.clone());
        }
        self.arrivals
    }

    pub fn may_send(&self, keys: &[Vec<u8>], number: u64) -> bool {
        let is_near_head = |key| {
            self.queues[key]
                .keys()
                .take(AT_SERVER)
                .any(|&n| n == number)
        };
        keys.iter().all(is_near_head)
    }

    /// Returns the wakers of those whose turn may have come.
    pub fn leave(&mut self, keys: &[Vec<u8>], number: u64) -> Vec<T> {
        let leave = |key: &Vec<u8>| {
            let queue = self.queues.get_mut(key)?;
            queue.remove(&number);
            let next = queue.values().nth(AT_SERVER - 1).cloned();
            if queue.is_empty() {
                self.queues.remove(key);
            }
            next
        };
        keys.iter().filter_map(leave).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn eight_wait_at_the_server_for_any_key_and_the_rest_follow_in_order() {
        let (both, mut waiters) = ([b"a".to_vec(), b"b".to_vec()], Waiters::default());
        let (a, b) = both.split_at(1);
        let early: Vec<_> = (0..8).map(|_| waiters.join(b, &"early")).collect();
        let (ninth, tenth) = (waiters.join(&both, &"ninth"), waiters.join(b, &"tenth"));
        let other = waiters.join(a, &"other");
        assert!(waiters.may_send(b, early[7]) && waiters.may_send(a, other));
        assert!(!waiters.may_send(&both, ninth));

        assert_eq!(waiters.leave(b, early[3]), ["ninth"]);
        assert!(waiters.may_send(&both, ninth) && !waiters.may_send(b, tenth));
        assert_eq!(waiters.leave(&both, ninth), ["tenth"]);
        waiters.leave(a, other);
        assert_eq!(waiters.queues.len(), 1);
    }
}
