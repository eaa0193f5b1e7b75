//! A server's journal files, and what a power loss or a lost disk does to its directory.

use std::fs::{self, File};
use std::ops::RangeInclusive;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use crate::Server;
use crate::tls::TLS_DIR;

// The words of a journal file's header, as in docs/dev/formats.md.
const STATE: u64 = 1;
const BOOT: u64 = 3;
const WRITTEN: u64 = 4;
const SYNCED: u64 = 5;

impl Server {
    /// Those of the two files that exist.
    pub fn journal_files(&self) -> Vec<PathBuf> {
        let path = |half| (self.dir()).join(format!("holdfast-{}-{half}.journal", self.port()));
        let files = ['a', 'b'].map(path).into_iter();
        files.filter(|file| file.exists()).collect()
    }

    pub fn history_folder(&self) -> PathBuf {
        self.dir().join(format!("holdfast-{}-history", self.port()))
    }

    /// Kills the server, and loses a random part of what its journal had not synced. It stays down
    /// until [`restart`](Self::restart), and then finds that the machine has booted again.
    pub fn lose_power(&mut self) {
        self.lose_power_at(rand::random_range);
    }

    /// Like [`lose_power`](Self::lose_power). `tear` is given the lengths from the synced to the
    /// written one, and returns the length that survives: `|lengths| *lengths.start()`.
    pub fn lose_power_at(&mut self, mut tear: impl FnMut(RangeInclusive<u64>) -> u64) {
        self.kill();
        for path in self.journal_files() {
            tear_file(&path, &mut tear).expect("the journal is writable");
        }
    }

    /// Kills the server, and empties its directory but for its configuration and log. It stays down
    /// until [`restart`](Self::restart). A Cluster's node then needs [`readmit`](crate::Cluster::readmit).
    pub fn lose_disk(&mut self) {
        self.kill();
        let kept = [
            self.config_file(),
            self.log_file(),
            self.dir().join(TLS_DIR),
        ];
        let entries = fs::read_dir(self.dir()).expect("the directory is there");
        for path in entries.flatten().map(|entry| entry.path()) {
            // A child that was saving outlives the server, and may rename its file meanwhile.
            if !kept.contains(&path) && fs::remove_file(&path).is_err() {
                _ = fs::remove_dir_all(&path);
            }
        }
    }
}

/// Writes in place, because a file with another inode is a copy.
fn tear_file(path: &Path, tear: impl FnOnce(RangeInclusive<u64>) -> u64) -> std::io::Result<()> {
    let file = File::options().read(true).write(true).open(path)?;
    let word = |index: u64| {
        let mut bytes = [0; 8];
        file.read_exact_at(&mut bytes, index * 8).map(|()| bytes)
    };
    if !word(STATE).is_ok_and(|state| &state == b"live    ") {
        return Ok(());
    }
    let written = u64::from_le_bytes(word(WRITTEN)?);
    let synced = u64::from_le_bytes(word(SYNCED)?);
    let kept = tear(synced.min(written)..=written);
    file.write_all_at(&rand::random::<[u8; 8]>(), BOOT * 8)?;
    file.write_all_at(&vec![0; written.saturating_sub(kept) as usize], kept)
}
