//! Large structures that are no longer needed, freed a little in each turn.

use std::collections::VecDeque;

/// Each entry frees one of its items when it is advanced.
#[derive(Default)]
pub(crate) struct Garbage(VecDeque<Box<dyn Iterator<Item = ()> + Send>>);

impl Garbage {
    pub fn add(&mut self, items: impl IntoIterator<Item: 'static, IntoIter: Send + 'static>) {
        self.0.push_back(Box::new(items.into_iter().map(drop)));
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn free(&mut self, most: usize) {
        for _ in 0..most {
            let Some(items) = self.0.front_mut() else {
                self.0.shrink_to_fit();
                return;
            };
            if items.next().is_none() {
                self.0.pop_front();
            }
        }
    }
}
