//! The history's folder, in the server's `dir`.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{self, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::UNIX_EPOCH;

use holdfast_core::UnixMs;
use holdfast_core::journal::history::{self, Archive, Chapter};
use rustix::fs::statvfs;

use super::files::require_allowed_size;
use crate::binding::log;
use crate::settings;

static ARCHIVE: OnceLock<Archive<Folder>> = OnceLock::new();

/// Only for a server that has the journal's files, and so is the only one to use this name.
pub(super) fn open(port: i64) {
    // It stays where it is if `dir` is changed later.
    if let Ok(path) = path::absolute(format!("holdfast-{port}-history")) {
        ARCHIVE.get_or_init(|| Archive::open(Folder(path)));
    }
}

/// `None` if the server has no folder. Its history then reaches back only to the last fold.
pub(super) fn get() -> Option<&'static Archive<Folder>> {
    ARCHIVE.get()
}

pub(super) fn add(chapter: Chapter) {
    static IS_FAILING: AtomicBool = AtomicBool::new(false);
    let failure = get().and_then(|archive| archive.add(chapter).err());
    let was_failing = IS_FAILING.swap(failure.is_some(), Relaxed);
    if let Some(why) = failure.filter(|_| !was_failing) {
        log::warning(&format!("The history of locks cannot be written: {why}"));
    }
}

pub(super) struct Folder(PathBuf);

impl history::Folder for Folder {
    fn list(&self) -> Vec<(String, u64)> {
        let describe = |file: fs::DirEntry| {
            let name = file.file_name().into_string().ok()?;
            Some((name, file.metadata().ok()?.len()))
        };
        let files = fs::read_dir(&self.0).into_iter().flatten().flatten();
        files.filter_map(describe).collect()
    }

    fn read(&self, name: &str) -> io::Result<Vec<u8>> {
        fs::read(self.0.join(name))
    }

    fn write(&self, name: &str, bytes: &[u8]) -> io::Result<()> {
        require_allowed_size(bytes.len())?;
        (DirBuilder::new().recursive(true).mode(0o700)).create(&self.0)?;
        let mut options = File::options();
        options.write(true).create(true).truncate(true).mode(0o600);
        options.open(self.0.join(name))?.write_all(bytes)
    }

    fn remove(&self, name: &str) {
        _ = fs::remove_file(self.0.join(name));
    }

    /// The journal must not run out of room for the history's sake.
    fn limit(&self, bytes: u64) -> u64 {
        let disk = self.0.parent().and_then(|dir| statvfs(dir).ok());
        // Some file systems give no size at all.
        let disk = disk.filter(|it| it.f_blocks > 0);
        let free = disk.map_or(u64::MAX, |it| it.f_bavail.saturating_mul(it.f_frsize));
        settings::history_bytes().min(free.saturating_add(bytes) / 2)
    }

    fn now(&self) -> UnixMs {
        UnixMs(UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64)
    }
}
