//! A command's process group, and its share of the terminal.

use std::ffi::{CStr, CString, OsString};
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::{env, iter};

use nix::errno::Errno;
use nix::spawn::{PosixSpawnAttr, PosixSpawnFileActions, PosixSpawnFlags, posix_spawnp};
use nix::sys::signal::{SigSet, Signal, killpg};
use nix::unistd::{Pid, getpgrp, tcgetpgrp, tcsetpgrp};
use rustix::process::{WaitOptions, WaitStatus, wait};

const TOKEN_VARIABLE: &str = "HOLDFAST_TOKEN";
const THROUGH_SHELL: [&CStr; 4] = [c"/bin/sh", c"-c", cr#"exec "$@""#, c"sh"];

/// Reads a process group, and kills it unless a second line comes before the end of its input.
const DEAD_MAN_SCRIPT: &str = r#"read -r group && { read -r _ || kill -s KILL -- "-$group"; }"#;

/// A shell that kills the job if this process dies, after which nobody would renew the lock.
pub struct DeadMan(Child);

impl DeadMan {
    pub fn start() -> io::Result<Self> {
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", DEAD_MAN_SCRIPT]).process_group(0);
        shell.stdin(Stdio::piped());
        shell.stdout(Stdio::null()).stderr(Stdio::null());
        shell.spawn().map(Self)
    }

    fn tell(&mut self, line: impl std::fmt::Display) {
        if let Some(input) = &mut self.0.stdin {
            // If somebody has killed the shell, the job goes on without this protection.
            let _ = writeln!(input, "{line}");
        }
    }
}

impl Drop for DeadMan {
    fn drop(&mut self) {
        let _ = self.0.wait();
    }
}

/// Dropping a job kills it, unless it has been [dismissed](Self::dismiss).
pub struct Job {
    leader: Pid,
    terminal: Option<File>,
    dead_man: DeadMan,
}

impl Job {
    /// Starts `words` in a new process group. Unlike `std`, this can unblock signals for it alone.
    pub fn start(words: &[OsString], token: u64, mut dead_man: DeadMan) -> io::Result<Self> {
        // The job's orphans come to us. A container may have nobody else to reap them, and the
        // group would never be gone.
        #[cfg(target_os = "linux")]
        nix::sys::prctl::set_child_subreaper(true)?;
        let mut attributes = PosixSpawnAttr::init()?;
        attributes.set_pgroup(Pid::from_raw(0))?;
        attributes.set_sigmask(&SigSet::empty())?;
        // Rust ignores SIGPIPE, which other programs do not expect.
        attributes.set_sigdefault(&Signal::SIGPIPE.into())?;
        attributes.set_flags(
            PosixSpawnFlags::POSIX_SPAWN_SETPGROUP
                | PosixSpawnFlags::POSIX_SPAWN_SETSIGMASK
                | PosixSpawnFlags::POSIX_SPAWN_SETSIGDEF,
        )?;
        let variables = env::vars_os()
            .filter(|(name, _)| name != TOKEN_VARIABLE)
            .chain([(TOKEN_VARIABLE.into(), token.to_string().into())])
            .map(|(name, value)| [name, value].join("=".as_ref()));
        let (words, variables) = (c_strings(words.iter().cloned())?, c_strings(variables)?);
        let files = PosixSpawnFileActions::init()?;
        let spawn =
            |words: &[CString]| posix_spawnp(&words[0], &files, &attributes, words, &variables);
        let leader = match spawn(&words) {
            // As with execvp(3), a script needs no #! line.
            Err(Errno::ENOEXEC) => spawn(&[&THROUGH_SHELL.map(CString::from)[..], &words].concat()),
            outcome => outcome,
        }?;
        dead_man.tell(leader);
        Ok(Self {
            leader,
            terminal: File::open("/dev/tty").ok(),
            dead_man,
        })
    }

    /// Signals whoever is left in the group.
    pub fn signal(&self, signal: Signal) {
        let _ = killpg(self.leader, signal);
    }

    pub fn is_gone(&self) -> bool {
        killpg(self.leader, None).is_err()
    }

    /// Reaps all children, and tells if the command has ended or stopped since the last call.
    pub fn poll(&self) -> Option<WaitStatus> {
        let options = WaitOptions::NOHANG | WaitOptions::UNTRACED;
        iter::from_fn(|| wait(options).ok().flatten())
            .filter(|(pid, _)| pid.as_raw_pid() == self.leader.as_raw())
            .last()
            .map(|(_, status)| status)
    }

    /// Makes the job the terminal's foreground, if we are that now.
    pub fn lend_terminal(&self) -> bool {
        self.pass_terminal(getpgrp(), self.leader)
    }

    pub fn reclaim_terminal(&self) -> bool {
        self.pass_terminal(self.leader, getpgrp())
    }

    fn pass_terminal(&self, from: Pid, to: Pid) -> bool {
        let pass = |terminal| tcgetpgrp(terminal) == Ok(from) && tcsetpgrp(terminal, to).is_ok();
        self.terminal.as_ref().is_some_and(pass)
    }

    /// Leaves alone whatever is still in the group.
    pub fn dismiss(mut self) {
        self.dead_man.tell("");
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        self.reclaim_terminal();
    }
}

fn c_strings(words: impl Iterator<Item = OsString>) -> io::Result<Vec<CString>> {
    let strings = words.map(|word| CString::new(word.into_vec()));
    Ok(strings.collect::<Result<_, _>>()?)
}
