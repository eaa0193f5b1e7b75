//! What is sent. Each command states the hold count and names any token, so it is safe to repeat.

use std::time::Duration;

use redis::{Cmd, cmd};

use super::terms::{Mode, Terms};

/// Whose request it is, and for which keys.
#[derive(Clone, Debug, PartialEq)]
pub struct Subject {
    pub keys: Vec<Vec<u8>>,
    pub owner: Vec<u8>,
}

/// What a holder asks of each of its keys.
#[derive(Clone, Copy)]
pub enum Change {
    Renew {
        lease: Duration,
    },
    /// A renewal that binds an ephemeral grant to the connection that carries it.
    Bind {
        lease: Duration,
        linger: Duration,
    },
    Enter {
        lease: Duration,
        holds: u32,
        mode: Mode,
        weight: Option<u32>,
    },
    Downgrade,
    Release {
        holds: u32,
        after: Duration,
    },
}

impl Subject {
    pub fn acquire(&self, terms: &Terms, wait: Duration) -> Cmd {
        let mut command = Cmd::new();
        match self.keys.len() {
            1 => command.arg("LOCK.ACQUIRE"),
            count => command.arg("LOCK.MACQUIRE").arg(count),
        };
        for key in &self.keys {
            command.arg(key);
        }
        command.arg(&self.owner).arg(millis(terms.lease()));
        add_mode(command.arg(("HOLDS", 1)), terms.mode, terms.weight);
        if !wait.is_zero() {
            command.arg(("WAIT", millis(wait)));
            command.arg(terms.detect.then_some("DETECT"));
        }
        command.arg(terms.linger.map(|linger| ("EPHEMERAL", millis(linger))));
        command
    }

    /// Ends the owner's wait, or frees a grant that it never heard of.
    pub fn withdraw(&self) -> Vec<Cmd> {
        let release = |key| self.command("LOCK.RELEASE", key).arg(("HOLDS", 0)).take();
        self.keys.iter().map(Vec::as_slice).map(release).collect()
    }

    /// Asks whether the owner is still in the queue.
    pub fn find_waiter(&self) -> Cmd {
        let mut command = cmd("LOCK.INFO");
        command
            .arg(&self.keys[0])
            .arg("OWNER")
            .arg(&self.owner)
            .take()
    }

    pub fn change(&self, tokens: &[u64], change: Change) -> Vec<Cmd> {
        let name = match change {
            Change::Renew { .. } => "LOCK.RENEW",
            Change::Bind { .. } | Change::Enter { .. } => "LOCK.ACQUIRE",
            Change::Downgrade => "LOCK.DOWNGRADE",
            Change::Release { .. } => "LOCK.RELEASE",
        };
        let for_key = |(key, token): (&Vec<u8>, &u64)| {
            let mut command = self.command(name, key);
            match change {
                Change::Renew { lease } => command.arg(millis(lease)),
                // It adds no hold, and SHARED is the loosest mode, so it fits every holder.
                Change::Bind { lease, linger } => command.arg((
                    millis(lease),
                    "HOLDS",
                    1,
                    "SHARED",
                    "EPHEMERAL",
                    millis(linger),
                )),
                Change::Enter {
                    lease,
                    holds,
                    mode,
                    weight,
                } => add_mode(command.arg((millis(lease), "HOLDS", holds)), mode, weight),
                Change::Downgrade => &mut command,
                Change::Release { holds, after } => {
                    let after = (!after.is_zero()).then(|| ("AFTER", millis(after)));
                    command.arg(("HOLDS", holds)).arg(after)
                }
            };
            command.arg(("TOKEN", token)).take()
        };
        self.keys.iter().zip(tokens).map(for_key).collect()
    }

    fn command(&self, name: &str, key: &[u8]) -> Cmd {
        cmd(name).arg(key).arg(&self.owner).take()
    }
}

fn add_mode(command: &mut Cmd, mode: Mode, weight: Option<u32>) -> &mut Cmd {
    match mode {
        Mode::Exclusive => command,
        Mode::Shared => command.arg("SHARED"),
        Mode::Semaphore(permits) => {
            command.arg(("SHARED", "LIMIT", permits));
            command.arg(weight.map(|weight| ("WEIGHT", weight)))
        }
    }
}

/// How many of these commands go out together. They must fit one packet, since Valkey 9.1.0 never
/// answers a command of which it had read only a part when the connection blocked.
pub fn batch_len(commands: &[Cmd]) -> usize {
    const PACKET_BYTES: usize = 1200;
    const ASKING_BYTES: usize = 16;
    if commands.len() < 2 {
        return 1;
    }
    let sizes = commands.iter().map(|it| it.get_packed_command().len());
    (PACKET_BYTES / (sizes.fold(0, usize::max) + ASKING_BYTES)).max(1)
}

/// Whole milliseconds, rounded up.
pub fn millis(duration: Duration) -> u128 {
    duration.as_nanos().div_ceil(1_000_000)
}
