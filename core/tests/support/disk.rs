//! A journal's two files in memory, on a disk that does no more than a real one must.

use std::mem;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use holdfast_core::group::{Facts, Node};
use holdfast_core::journal::{File, Handle, Machine, Unusable};
use holdfast_core::{Monotonic, UnixUs};

pub const START: UnixUs = UnixUs(1_800_000_000_000_000);

/// Smaller than a real one, so that most frames can tear. A header fits in one.
const SECTOR: usize = 64;

#[derive(Default)]
pub struct Inode {
    /// What a process that opens the file finds. An open file has it meanwhile.
    pub bytes: Vec<u8>,
    /// The file as it was last synced, and then at some later moments.
    versions: Vec<Arc<[u8]>>,
    /// How many versions came before those.
    dropped: usize,
    pub is_full: bool,
    /// On a full disk that copies on write, so many more parts can be overwritten.
    pub parts_left: Option<usize>,
    pub fails_syncs: bool,
}

#[derive(Clone)]
pub struct Disk {
    inodes: [Arc<Mutex<Inode>>; 2],
    pub machine: Machine,
}

fn lock(inode: &Mutex<Inode>) -> MutexGuard<'_, Inode> {
    inode.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Disk {
    pub fn blank() -> Self {
        Self::holding(Default::default(), Machine { boot: 1, files: 1 })
    }

    pub fn holding(files: [Vec<u8>; 2], machine: Machine) -> Self {
        let inodes = files.map(|bytes| {
            Arc::new(Mutex::new(Inode {
                versions: vec![bytes[..].into()],
                bytes,
                ..Inode::default()
            }))
        });
        Self { inodes, machine }
    }

    pub fn inodes(&self) -> [MutexGuard<'_, Inode>; 2] {
        self.inodes.each_ref().map(|inode| lock(inode))
    }

    pub fn edit(&self, mut edit: impl FnMut(&mut Inode)) {
        self.inodes().iter_mut().for_each(|inode| edit(inode));
    }

    /// No node may have the files open.
    pub fn contents(&self) -> [Vec<u8>; 2] {
        self.inodes().map(|inode| inode.bytes.clone())
    }

    /// Dropping the node, and its jobs, is kill -9.
    pub fn open(
        &self,
        facts: Facts,
        seed: u64,
        now: Monotonic,
    ) -> Result<Node<MemoryFile>, Unusable> {
        let files = self.inodes.clone().map(|inode| {
            let bytes = mem::take(&mut lock(&inode).bytes);
            MemoryFile { bytes, inode }
        });
        Node::open(files, self.machine, facts, seed, now)
    }

    /// For each file's length and each sector, `pick` chooses among so many versions. 0 is the synced one.
    pub fn lose_power(&mut self, mut pick: impl FnMut(usize) -> usize) {
        self.machine.boot += 1;
        for mut inode in self.inodes() {
            let mut versions = mem::take(&mut inode.versions);
            versions.push(inode.bytes[..].into());
            inode.bytes = vec![0; versions[pick(versions.len())].len()];
            for (index, sector) in inode.bytes.chunks_mut(SECTOR).enumerate() {
                let chosen = &versions[pick(versions.len())];
                // A version that had been cut short never wrote this sector.
                let offset = index * SECTOR;
                for version in [&versions[0], chosen] {
                    let kept = version.get(offset..).unwrap_or_default();
                    let len = kept.len().min(sector.len());
                    sector[..len].copy_from_slice(&kept[..len]);
                }
            }
            inode.versions = vec![inode.bytes[..].into()];
        }
    }
}

pub struct MemoryFile {
    bytes: Vec<u8>,
    inode: Arc<Mutex<Inode>>,
}

impl Drop for MemoryFile {
    fn drop(&mut self) {
        lock(&self.inode).bytes = mem::take(&mut self.bytes);
    }
}

impl File for MemoryFile {
    type Handle = Version;

    /// The files then grow, and are rewritten, after a few entries.
    const SPARE_BYTES: usize = 1024;

    fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    fn write<const N: usize>(&mut self, mut start: usize, parts: [&[u8]; N]) -> Result<(), String> {
        for part in parts {
            if let Some(left) = &mut lock(&self.inode).parts_left {
                *left = left.checked_sub(1).ok_or("the disk is full")?;
            }
            self.bytes[start..][..part.len()].copy_from_slice(part);
            start += part.len();
        }
        Ok(())
    }

    fn resize(&mut self, len: usize) -> Result<(), String> {
        if len > self.bytes.len() && lock(&self.inode).is_full {
            return Err("the disk is full".into());
        }
        self.bytes.resize(len, 0);
        Ok(())
    }

    fn handle(&self) -> Version {
        let (mut inode, bytes) = (lock(&self.inode), Arc::<[u8]>::from(&self.bytes[..]));
        inode.versions.push(bytes.clone());
        Version {
            number: inode.dropped + inode.versions.len() - 1,
            bytes,
            inode: self.inode.clone(),
        }
    }
}

/// A sync saves only what the file held when its job was handed out.
pub struct Version {
    number: usize,
    bytes: Arc<[u8]>,
    inode: Arc<Mutex<Inode>>,
}

impl Handle for Version {
    fn sync(&self) -> Result<(), String> {
        let mut inode = lock(&self.inode);
        if inode.fails_syncs {
            return Err("the disk has failed".into());
        }
        let older = self.number.saturating_sub(inode.dropped);
        inode.versions.drain(..older);
        inode.dropped += older;
        Ok(())
    }

    fn read<T>(&self, range: Range<usize>, look: impl FnOnce(&[u8]) -> T) -> Result<T, String> {
        Ok(look(&self.bytes[range]))
    }
}

/// As the module does on the server's thread. Returns whether the node has then settled.
pub fn sync_now(node: &mut Node<MemoryFile>, now: Monotonic) -> bool {
    while !node.is_settled() {
        let Some(job) = node.next_sync(now) else {
            return false;
        };
        node.finish(job.run(None));
    }
    true
}

/// Runs the jobs that are due, and those that they lead to.
pub fn run_jobs(node: &mut Node<MemoryFile>, now: Monotonic) {
    while let Some(job) = node.next_sync(now).or_else(|| node.next_rewrite(now)) {
        node.finish(job.run(None));
    }
}
