//! A journal whose frames have been changed, and given the right checksums again.

use holdfast_core::Clocks;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::edits;
use super::support::disk::Disk;
use super::support::lone::Lone;

const HEADER_BYTES: usize = 48;

/// It is refused and left alone, or a server can run on it and start again. Item 0 is the header.
pub fn journals(input: &[u8]) -> bool {
    let disk = Disk::blank();
    Lone::start(&disk).unwrap().take_some_locks();
    let mut files = disk.contents();
    let live = files.iter_mut().find(|it| it[8..].starts_with(b"live"));
    edit(live.unwrap(), input);

    let disk = Disk::holding(files.clone(), disk.machine);
    let Ok(mut server) = Lone::open(&disk, 1) else {
        assert!(disk.contents() == files, "a refused file changed");
        return false;
    };
    server.host.node.recover(server.host.monotonic);
    for round in 0..12 {
        server.run(100);
        _ = server.acquire(b'b', &format!("{round} 9000 SHARED"));
        let (wall, monotonic) = (server.host.wall, server.host.monotonic);
        server.host.node.status(monotonic);
        if round == 6 {
            server.host.node.force(Clocks { wall, monotonic });
        }
    }
    drop(server);
    Lone::open(&disk, 2).expect("it opens what it wrote");
    true
}

fn edit(file: &mut Vec<u8>, input: &[u8]) {
    let frames = file.split_off(HEADER_BYTES);
    let (mut rest, mut chain) = (&frames[..], u64::from_le_bytes(file.as_chunks().0[2]));
    for number in 1.. {
        let len = usize::from(u16::from_le_bytes([rest[0], rest[1]]));
        if len == 0 {
            break;
        }
        let mut body = rest[6..6 + len].to_vec();
        rest = &rest[6 + len + 4..];
        edits::apply(input, number, &mut body);
        let frame = [&(body.len() as u64).to_le_bytes()[..6], &body].concat();
        chain = xxh3_64_with_seed(&body, chain);
        file.extend([&frame[..], &chain.to_le_bytes()[..4]].concat());
    }
    // The lengths that have been written and synced.
    let len = (file.len() as u64).to_le_bytes();
    file.as_chunks_mut().0[4..6].fill(len);
    let frames = file.split_off(HEADER_BYTES);
    edits::apply(input, 0, file);
    file.extend(frames);
}
