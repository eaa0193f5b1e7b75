//! No damage makes a server forget a lock and go on granting.

use holdfast_core::journal::{Machine, Unusable};
use holdfast_core::{CannotGrant, Grant, Millis};

use crate::support::disk::{Disk, sync_now};
use crate::support::fake::Name;
use crate::support::lone::Lone;

#[derive(Clone, Copy, Debug)]
enum Ending {
    Killed,
    LostPower,
    StoppedAndRebooted,
}

const ENDINGS: [Ending; 3] = [
    Ending::Killed,
    Ending::LostPower,
    Ending::StoppedAndRebooted,
];

#[derive(Debug, PartialEq, Eq)]
enum Verdict {
    Whole,
    Gap,
    Refused(Unusable),
}

struct Journal {
    files: [Vec<u8>; 2],
    machine: Machine,
    grants: Vec<(Name, Grant)>,
}

fn grants_of(server: &Lone) -> Vec<(Name, Grant)> {
    let mut grants = Vec::new();
    for (&name, lock) in &server.host.keyspace.borrow().locks {
        grants.extend(lock.holders().map(|it| {
            (
                name,
                Grant {
                    client: None,
                    ..it.grant
                },
            )
        }));
    }
    grants
}

impl Journal {
    fn after(ending: Ending) -> Self {
        let disk = Disk::blank();
        let mut server = Lone::start(&disk).unwrap();
        server.take_some_locks();
        if let Ending::StoppedAndRebooted = ending {
            server.host.node.close();
            assert!(sync_now(&mut server.host.node, server.host.monotonic));
        }
        let (grants, mut machine) = (grants_of(&server), disk.machine);
        drop(server);
        machine.boot += u64::from(!matches!(ending, Ending::Killed));
        let files = disk.contents();
        Self {
            files,
            machine,
            grants,
        }
    }

    /// Panics unless the files are refused and left alone, or whatever they lack is covered by a gap.
    fn open_after(&self, damage: impl FnOnce(&mut [Vec<u8>; 2]), what: &str) -> Verdict {
        let mut files = self.files.clone();
        damage(&mut files);
        let disk = Disk::holding(files.clone(), self.machine);
        let mut server = match Lone::start(&disk) {
            Ok(server) => server,
            Err(why) => {
                assert!(disk.contents() == files, "{what}: a refused file changed");
                return Verdict::Refused(why);
            }
        };
        let pause = match server.engine.turn(&mut server.host).can_grant() {
            Err(CannotGrant::Grace(left)) => left,
            _ => Millis(0),
        };
        let (kept, grace_until) = (grants_of(&server), server.host.wall.millis() + pause);
        for held @ (_, grant) in &self.grants {
            let is_covered = kept.contains(held) || grant.deadline <= grace_until;
            assert!(
                is_covered && grant.token <= server.engine.floor(),
                "{what}: {held:?} is lost"
            );
        }
        if kept == self.grants {
            Verdict::Whole
        } else {
            Verdict::Gap
        }
    }
}

#[test]
fn every_truncation_is_a_gap_or_is_refused() {
    for ending in ENDINGS {
        let (journal, mut verdicts) = (Journal::after(ending), Vec::new());
        for file in 0..2 {
            for len in 0..=journal.files[file].len() {
                let what = format!("{ending:?}, file {file} cut to {len}");
                verdicts.push(journal.open_after(|files| files[file].truncate(len), &what));
            }
        }
        assert_eq!(verdicts.last(), Some(&Verdict::Whole));
        // Only a power loss can explain a torn tail.
        let may_tear = matches!(ending, Ending::LostPower);
        assert_eq!(verdicts.contains(&Verdict::Gap), may_tear, "{ending:?}");
    }
}

#[test]
fn every_changed_byte_is_a_gap_or_is_refused() {
    for ending in ENDINGS {
        let journal = Journal::after(ending);
        for (file, bytes) in journal.files.iter().enumerate() {
            let used = bytes.iter().rposition(|&byte| byte != 0).unwrap();
            for at in 0..bytes.len().min(used + 16) {
                // A header has no checksum, so there it matters which bit changes.
                let bits = (0..if at < 48 { 8 } else { 1 }).map(|bit| 1 << bit);
                for flips in bits.chain([0xff, bytes[at]]) {
                    let what = format!("{ending:?}, file {file}, byte {at} ^ {flips}");
                    journal.open_after(|files| files[file][at] ^= flips, &what);
                }
            }
        }
    }
}

#[test]
fn a_newer_version_of_either_file_is_refused() {
    for file in 0..2 {
        let verdict = Journal::after(Ending::Killed).open_after(|it| it[file][7] += 1, "newer");
        assert_eq!(verdict, Verdict::Refused(Unusable::Newer));
    }
}
