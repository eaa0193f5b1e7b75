//! A server's wall clock, stepped by libfaketime. Its monotonic clock stays true.

use std::env::consts::ARCH;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, thread};

use tempfile::TempDir;

use crate::Builder;

/// The offset from the true time that some servers see. It must outlive them.
pub struct FakeClock {
    dir: TempDir,
}

impl FakeClock {
    pub fn new(offset_seconds: i64) -> Self {
        let dir = TempDir::with_prefix("holdfast-clock-").expect("a temporary directory");
        let clock = Self { dir };
        clock.set(offset_seconds);
        clock
    }

    /// Steps the clock to this many seconds from the true time.
    pub fn set(&self, offset_seconds: i64) {
        // A rename, so that a server never reads half a number.
        let draft = self.dir.path().join("draft");
        fs::write(&draft, format!("{offset_seconds:+}\n"))
            .and_then(|()| fs::rename(&draft, self.file()))
            .expect("the clock's directory is writable");
        // Valkey 9.1 sees a step a moment late: a command sent at once can still get the old time.
        thread::sleep(Duration::from_millis(5));
    }

    /// Makes a server read this clock.
    #[track_caller]
    pub fn drive(&self, server: Builder) -> Builder {
        let library = format!("/usr/lib/{ARCH}-linux-gnu/faketime/libfaketimeMT.so.1");
        assert!(
            Path::new(&library).exists(),
            "{library} is missing: install the package libfaketime"
        );
        // libfaketime allocates as it starts, and a shared jemalloc reads the clock as it starts.
        // Naming libc puts its allocator first, which breaks that circle.
        server
            .env("LD_PRELOAD", format!("{library} libc.so.6"))
            .env("FAKETIME_TIMESTAMP_FILE", self.file())
            .env("FAKETIME_NO_CACHE", "1")
            .env("FAKETIME_DONT_FAKE_MONOTONIC", "1")
    }

    fn file(&self) -> PathBuf {
        self.dir.path().join("offset")
    }
}
