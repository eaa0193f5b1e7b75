//! Running the command, and watching it.

use std::ffi::OsStr;
use std::fs;
use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, Stdio};

use holdfast_testkit::{wait_for, wait_until};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tempfile::TempDir;

pub const HOLDFAST: &str = env!("CARGO_BIN_EXE_holdfast");

/// A process in a directory of its own, where its output goes too. Dropping it kills it.
pub struct Process {
    child: Child,
    dir: TempDir,
}

#[derive(Debug)]
pub struct Finished {
    /// The exit code, or the negative number of a fatal signal.
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

/// Runs `holdfast` to its end.
pub fn holdfast(url: &str, words: &str) -> Finished {
    Process::start(url, HOLDFAST, words.split_whitespace()).finish()
}

/// Starts `holdfast run OPTIONS -- sh -c SCRIPT`.
pub fn run(url: &str, options: &str, script: &str) -> Process {
    let words = ["run"].into_iter().chain(options.split_whitespace());
    Process::start(url, HOLDFAST, words.chain(["--", "sh", "-c", script]))
}

/// Whether the process is running or stopped. A container may leave an orphan's zombie for ever.
pub fn is_alive(pid: &str) -> bool {
    state(pid).is_some_and(|state| state != 'Z')
}

pub fn state(pid: &str) -> Option<char> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    stat.rsplit_once(") ")?.1.chars().next()
}

impl Process {
    pub fn start(
        url: &str,
        program: &str,
        words: impl IntoIterator<Item = impl AsRef<OsStr>>,
    ) -> Self {
        let dir = TempDir::new().unwrap();
        let file = |name| fs::File::create(dir.path().join(name)).unwrap();
        // A test runner in the background ignores SIGINT, and its children would too.
        let mut command = Command::new("env");
        command.args(["--default-signal", program]).args(words);
        command.env("REDIS_URL", url).env("HOLDFAST", HOLDFAST);
        command.current_dir(&dir).stdin(Stdio::piped());
        command.stdout(file("stdout")).stderr(file("stderr"));
        let child = command.spawn().unwrap();
        Self { child, dir }
    }

    pub fn read(&self, file: &str) -> String {
        fs::read_to_string(self.dir.path().join(file)).unwrap_or_default()
    }

    /// Waits until the job has written a line to `file`.
    #[track_caller]
    pub fn line_in(&self, file: &str) -> String {
        wait_for(&format!("{file} has a line"), || {
            self.read(file).strip_suffix('\n').map(str::to_owned)
        })
    }

    #[track_caller]
    pub fn wait_for_output(&self, text: &str) {
        let what = format!("{text:?} is printed");
        wait_until(&what, || self.read("stdout").contains(text));
    }

    pub fn type_in(&mut self, text: &str) {
        let input = self.child.stdin.as_mut().unwrap();
        input.write_all(text.as_bytes()).unwrap();
    }

    pub fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.child.id() as i32), signal).unwrap();
    }

    #[track_caller]
    pub fn finish(&mut self) -> Finished {
        let status = wait_for("the process has ended", || self.child.try_wait().unwrap());
        Finished {
            code: status.code().or(status.signal().map(|s| -s)).unwrap(),
            stdout: self.read("stdout"),
            stderr: self.read("stderr"),
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
        if std::thread::panicking() {
            eprintln!("{}{}", self.read("stdout"), self.read("stderr"));
        }
    }
}

impl Finished {
    /// Asserts the exit code, and that one line on stderr names the cause.
    #[track_caller]
    pub fn assert_fails(&self, code: i32, cause: &str) {
        assert_eq!(self.code, code, "{self:?}");
        assert_eq!(self.stderr.lines().count(), 1, "{self:?}");
        assert!(self.stderr.contains(cause), "{self:?}");
    }

    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("{self:?}"))
    }
}
