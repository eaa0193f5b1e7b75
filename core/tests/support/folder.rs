//! The history's folder, in memory.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io;
use std::rc::Rc;

use holdfast_core::UnixMs;
use holdfast_core::journal::history::{Archive, Folder, Moment, Story, trade};
use holdfast_core::journal::{Done, Job};
use holdfast_core::syntax::History;

use super::disk::{MemoryFile, START};
use super::fake::{FakeHost, Name, key_ref};

/// Its clones are the same folder.
#[derive(Clone, Default)]
pub struct MemoryFolder(pub Rc<RefCell<BTreeMap<String, Vec<u8>>>>);

impl Folder for MemoryFolder {
    fn list(&self) -> Vec<(String, u64)> {
        let files = self.0.borrow();
        Vec::from_iter((files.iter()).map(|(name, bytes)| (name.clone(), bytes.len() as u64)))
    }

    fn read(&self, name: &str) -> io::Result<Vec<u8>> {
        let bytes = self.0.borrow().get(name).cloned();
        bytes.ok_or(io::ErrorKind::NotFound.into())
    }

    fn write(&self, name: &str, bytes: &[u8]) -> io::Result<()> {
        self.0.borrow_mut().insert(name.into(), bytes.into());
        Ok(())
    }

    fn remove(&self, name: &str) {
        self.0.borrow_mut().remove(name);
    }

    fn limit(&self, _: u64) -> u64 {
        u64::MAX
    }

    fn now(&self) -> UnixMs {
        START.millis()
    }
}

impl MemoryFolder {
    fn archive(&self) -> Archive<Self> {
        Archive::open(self.clone())
    }

    pub fn run(&self, job: Job<MemoryFile>) -> Done<MemoryFile> {
        job.run(Some(&mut |chapter| self.archive().add(chapter).unwrap()))
    }

    /// As much of it as one reply can hold.
    pub fn story(&self, host: &FakeHost, key: Name) -> Story {
        let (_, request) = History::parse([&b"key"[..], b"COUNT", b"1000"].into_iter()).unwrap();
        let search = (host.node.contents()).search(key_ref(&key), request, host.wall.millis());
        let mut search = search.unwrap();
        search.read_all(&self.archive(), || true);
        search.finish()
    }
}

/// A folder, and when its node was last given a table.
type Side<'a> = (&'a MemoryFolder, Moment);

/// The connection breaks after this many calls.
pub fn trade(replica: Side<'_>, primary: Side<'_>, calls: usize) {
    let (own, other) = (replica.0.archive(), primary.0.archive());
    let mut offer = trade::begin(&own, replica.1);
    for _ in 0..calls {
        let reply = trade::answer(&other, Some(primary.1), &offer).unwrap();
        let next = trade::answer(&own, None, &reply.bytes).unwrap();
        if next.is_empty {
            return;
        }
        offer = next.bytes;
    }
}
