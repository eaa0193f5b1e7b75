//! A server's wall clock, moved by the library in `clock.c`. Its monotonic clock stays true.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;
use std::time::UNIX_EPOCH;

use tempfile::TempDir;

use crate::{Builder, Server, project_root, wait_until};

const LIBRARY: &str = "clock.so";
const OFFSET: &str = "offset";

/// The offset from the true time that some servers see. It must outlive them.
pub struct FakeClock {
    dir: TempDir,
    offset: File,
}

impl FakeClock {
    pub fn new(offset_seconds: i64) -> Self {
        let dir = TempDir::with_prefix("holdfast-clock-").expect("a temporary directory");
        static COMPILED: LazyLock<Vec<u8>> = LazyLock::new(compile);
        fs::write(dir.path().join(LIBRARY), &*COMPILED).expect("the directory is writable");
        let offset = File::create(dir.path().join(OFFSET)).expect("the directory is writable");
        let clock = Self { dir, offset };
        clock.shift_ms(offset_seconds * 1000);
        clock
    }

    /// Makes a server read this clock.
    pub fn drive(&self, server: Builder) -> Builder {
        // That thread sleeps until a time on the wall clock, so it would spin on a slow one.
        let server = server.config("jemalloc-bg-thread no");
        let variables = self.environment().into_iter();
        variables.fold(server, |server, (name, value)| server.env(name, value))
    }

    /// The variables that make a program read this clock, if it asks the C library for the time.
    pub fn environment(&self) -> [(&'static str, PathBuf); 2] {
        [("LD_PRELOAD", LIBRARY), ("HOLDFAST_CLOCK_FILE", OFFSET)]
            .map(|(name, file)| (name, self.dir.path().join(file)))
    }

    /// Steps the clock to this many seconds from the true time, and waits until `server` shows it.
    #[track_caller]
    pub fn set(&self, server: &Server, offset_seconds: i64) {
        self.set_ms(server, offset_seconds * 1000);
    }

    /// [`set`](Self::set) in milliseconds.
    #[track_caller]
    pub fn set_ms(&self, server: &Server, offset_ms: i64) {
        self.shift_ms(offset_ms);
        // Valkey 9.1 reads the wall clock only now and then.
        wait_until("the server sees the step", || {
            let before = true_ms();
            // Sentinel closes a node's connections when it changes the node's role.
            let Ok(time) = server.connect().try_call("TIME") else {
                return false;
            };
            let time = time.texts();
            let part = |index: usize| time[index].parse::<i64>().expect("TIME gives numbers");
            let shown = part(0) * 1000 + part(1) / 1000;
            (before - 1..=true_ms() + 1).contains(&(shown - offset_ms))
        });
    }

    /// Steps the clock to this many milliseconds from the true time.
    pub fn shift_ms(&self, offset_ms: i64) {
        let written = self.offset.write_all_at(&offset_ms.to_ne_bytes(), 0);
        written.expect("the clock's file is writable");
    }
}

fn compile() -> Vec<u8> {
    let dir = TempDir::with_prefix("holdfast-clock-").expect("a temporary directory");
    let library = dir.path().join(LIBRARY);
    let built = Command::new("cc")
        .args(["-shared", "-fPIC", "-Wall", "-Werror", "-o"])
        .arg(&library)
        .arg(project_root().join("tests/testkit/src/clock.c"))
        .status();
    assert!(built.expect("cc runs").success(), "clock.c did not build");
    fs::read(library).expect("cc wrote the library")
}

/// The machine's Unix time, which no [`FakeClock`] shifts.
pub fn true_ms() -> i64 {
    let since_epoch = UNIX_EPOCH.elapsed().expect("it is past 1970");
    since_epoch.as_millis() as i64
}
