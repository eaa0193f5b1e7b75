//! The journal's two files, in the server's `dir`.

use std::fs::{self, File};
use std::io;
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use holdfast_core::journal::{self, Machine};
use rustix::fs::{FlockOperation, MemfdFlags, fcntl_lock, fstatfs, memfd_create};
use rustix::io::Errno;
use rustix::process::{Resource, getrlimit};
use uuid::Uuid;
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

use crate::binding::mapping::{self, Mapping};

/// The numbers by which `statfs` names ext4 and tmpfs.
const OVERWRITE_IN_PLACE: [u32; 2] = [0xef53, 0x0102_1994];

pub struct JournalFile {
    file: Arc<File>,
    mapping: Mapping,
    /// Elsewhere an overwrite may need room, and on a full disk a write to the mapping would end the server with SIGBUS.
    overwrites_in_place: bool,
}

pub struct Handle(Arc<File>);

pub fn names(port: i64) -> [String; 2] {
    ['a', 'b'].map(|letter| format!("holdfast-{port}-{letter}.journal"))
}

/// In the working directory, which is `dir`. They stay there if `dir` is changed later.
pub fn open(names: &[String; 2]) -> io::Result<([JournalFile; 2], Machine)> {
    let open = |name| {
        let mut options = File::options();
        let file = options
            .read(true)
            .write(true)
            .create(true)
            .mode(0o600)
            .open(name)?;
        // Unlike flock, this is not kept by a child that outlives the server.
        match fcntl_lock(&file, FlockOperation::NonBlockingLockExclusive) {
            Err(Errno::AGAIN | Errno::ACCESS) => {
                Err(io::Error::other("another server is using it"))
            }
            locked => Ok(locked.map(|()| file)?),
        }
    };
    let files = [open(&names[0])?, open(&names[1])?];
    File::open(".")?.sync_all()?;
    describe(files)
}

/// They end with the process.
pub fn in_memory() -> io::Result<([JournalFile; 2], Machine)> {
    let create = || memfd_create("holdfast", MemfdFlags::CLOEXEC).map(File::from);
    describe([create()?, create()?])
}

fn describe(files: [File; 2]) -> io::Result<([JournalFile; 2], Machine)> {
    let mut identity = Xxh3::new();
    for file in &files {
        let metadata = file.metadata()?;
        let born = metadata.created().unwrap_or(UNIX_EPOCH);
        let born = born.duration_since(UNIX_EPOCH).unwrap_or_default();
        identity.update(&metadata.ino().to_le_bytes());
        identity.update(&born.as_nanos().to_le_bytes());
    }
    // Without a boot id, every start is taken for a reboot.
    let boot = fs::read("/proc/sys/kernel/random/boot_id");
    let machine = Machine {
        boot: xxh3_64(&boot.unwrap_or_else(|_| Uuid::new_v4().into())),
        files: identity.digest(),
    };
    let [first, second] = files.map(|file| {
        io::Result::Ok(JournalFile {
            mapping: Mapping::of(&file)?,
            overwrites_in_place: OVERWRITE_IN_PLACE.contains(&(fstatfs(&file)?.f_type as u32)),
            file: Arc::new(file),
        })
    });
    Ok(([first?, second?], machine))
}

/// Writing past the process's limit would end the server with SIGXFSZ.
pub(super) fn require_allowed_size(len: usize) -> io::Result<()> {
    match getrlimit(Resource::Fsize).current {
        Some(most) if len as u64 > most => Err(Errno::FBIG.into()),
        _ => Ok(()),
    }
}

impl JournalFile {
    fn grow(&mut self, len: usize) -> io::Result<()> {
        require_allowed_size(len)?;
        // A hole would end it with SIGBUS on a full disk, and not every file system has fallocate.
        static ZEROS: [u8; 1 << 16] = [0; _];
        let old = self.mapping.bytes().len();
        let written = (old..len).step_by(ZEROS.len()).try_for_each(|start| {
            let zeros = &ZEROS[..ZEROS.len().min(len - start)];
            self.file.write_all_at(zeros, start as u64)
        });
        let grown = written.and_then(|()| self.mapping.resize(&self.file, len));
        grown.inspect_err(|_| _ = self.file.set_len(old as u64))
    }

    fn shrink(&mut self, len: usize) -> io::Result<()> {
        self.mapping.resize(&self.file, len)?;
        self.file.set_len(len as u64)
    }
}

impl journal::File for JournalFile {
    type Handle = Handle;

    #[inline]
    fn bytes(&self) -> &[u8] {
        self.mapping.bytes()
    }

    #[inline]
    fn write<const N: usize>(&mut self, mut start: usize, parts: [&[u8]; N]) -> Result<(), String> {
        if !self.overwrites_in_place {
            let written = self.file.write_all_at(&parts.concat(), start as u64);
            return written.map_err(|why| why.to_string());
        }
        for part in parts {
            self.mapping.bytes_mut()[start..][..part.len()].copy_from_slice(part);
            start += part.len();
        }
        Ok(())
    }

    fn resize(&mut self, len: usize) -> Result<(), String> {
        let grows = len > self.mapping.bytes().len();
        let resized = if grows {
            self.grow(len)
        } else {
            self.shrink(len)
        };
        resized.map_err(|why| why.to_string())
    }

    fn handle(&self) -> Handle {
        Handle(self.file.clone())
    }
}

impl journal::Handle for Handle {
    fn sync(&self) -> Result<(), String> {
        self.0.sync_data().map_err(|why| why.to_string())
    }

    fn read<T>(&self, range: Range<usize>, look: impl FnOnce(&[u8]) -> T) -> Result<T, String> {
        mapping::read(&self.0, range, look).map_err(|why| why.to_string())
    }
}
