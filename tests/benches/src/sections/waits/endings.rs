//! The ways in which a wait can end on one server. Each leaves no key, and returns its waits.

use std::net::{Ipv4Addr, TcpListener};

use holdfast_testkit::Reply;

use super::crowd::{Crowd, SIZE};
use crate::recipe::new_grant;

const HOLD: &str = "LOCK.ACQUIRE k# H# $long";
const WAIT: &str = "LOCK.ACQUIRE k# W# $long WAIT $long";
const RELEASE: &str = "LOCK.RELEASE k# H#";

pub const ENDINGS: [fn(&mut Crowd) -> usize; 21] = [
    |crowd| granted_after(crowd, RELEASE),
    |crowd| granted_after(crowd, "LOCK.BREAK k# ALL"),
    |crowd| granted_after(crowd, "DEL k#"),
    |crowd| granted_after(crowd, "PEXPIRE k# 1"),
    granted_after_a_flush,
    granted_at_a_lapse,
    granted_when_the_holder_hangs_up,
    granted_after_a_downgrade,
    granted_several_keys,
    granted_to_two_requests,
    granted_after_a_resend,
    granted_while_hanging_up,
    timed_out,
    cancelled,
    hung_up,
    killed,
    demoted,
    overwritten,
    found_itself_a_holder,
    lost_a_key_that_it_held,
    survived_a_deadlock,
];

fn park_behind_holders(crowd: &mut Crowd) {
    crowd.run(HOLD);
    crowd.park(WAIT);
}

fn nil(reply: &Reply) {
    assert_eq!(*reply, Reply::Nil);
}

fn granted_after(crowd: &mut Crowd, cause: &str) -> usize {
    park_behind_holders(crowd);
    crowd.run(cause);
    crowd.expect_grants()
}

fn granted_after_a_flush(crowd: &mut Crowd) -> usize {
    park_behind_holders(crowd);
    crowd.admin.ok("FLUSHALL");
    crowd.expect_grants()
}

fn granted_at_a_lapse(crowd: &mut Crowd) -> usize {
    crowd.run("LOCK.ACQUIRE k# H# 50");
    crowd.send(WAIT);
    // A member that came after the lapse did not wait.
    let mut waits = 0;
    crowd.expect(|reply| waits += usize::from(reply.grant().waited_ms > 0));
    crowd.run("LOCK.RELEASE k# W#");
    waits
}

fn granted_when_the_holder_hangs_up(crowd: &mut Crowd) -> usize {
    crowd.run("LOCK.ACQUIRE k# H# $long EPHEMERAL 0");
    crowd.park("LOCK.ACQUIRE k# W# $long WAIT $long EPHEMERAL 0");
    crowd.admin = crowd.server.connect();
    crowd.expect_grants()
}

fn granted_after_a_downgrade(crowd: &mut Crowd) -> usize {
    crowd.run(HOLD);
    crowd.park("LOCK.ACQUIRE k# W# $long WAIT $long SHARED");
    crowd.run("LOCK.DOWNGRADE k# H#");
    crowd.run(RELEASE);
    crowd.expect_grants()
}

fn granted_several_keys(crowd: &mut Crowd) -> usize {
    crowd.run(HOLD);
    crowd.park("LOCK.MACQUIRE 2 k# other# W# $long WAIT $long");
    crowd.run(RELEASE);
    crowd.expect(Reply::grants);
    crowd.run("LOCK.RELEASE k# W#");
    crowd.run("LOCK.RELEASE other# W#");
    SIZE
}

fn granted_to_two_requests(crowd: &mut Crowd) -> usize {
    crowd.run(HOLD);
    crowd.park_in_twos("LOCK.ACQUIRE k# W# $long WAIT $long HOLDS 1");
    crowd.run(RELEASE);
    crowd.expect(new_grant);
    crowd.run("LOCK.BREAK k# ALL");
    SIZE
}

fn granted_after_a_resend(crowd: &mut Crowd) -> usize {
    let first_waits = time_out(crowd);
    crowd.park(WAIT);
    crowd.run(RELEASE);
    first_waits + crowd.expect_grants()
}

/// The release and the hang-up race, so a grant is never made, or undone, or stands.
fn granted_while_hanging_up(crowd: &mut Crowd) -> usize {
    park_behind_holders(crowd);
    let releases = crowd.admin.send_all(crowd.lines(RELEASE));
    crowd.hang_up();
    (0..releases).for_each(|_| assert_eq!(crowd.admin.receive(), 0));
    crowd.reconnect();
    crowd.run("LOCK.BREAK k# ALL");
    SIZE
}

fn time_out(crowd: &mut Crowd) -> usize {
    crowd.run(HOLD);
    crowd.send("LOCK.ACQUIRE k# W# $long WAIT 2");
    crowd.expect(nil)
}

fn timed_out(crowd: &mut Crowd) -> usize {
    let waits = time_out(crowd);
    crowd.run(RELEASE);
    waits
}

fn cancelled(crowd: &mut Crowd) -> usize {
    park_behind_holders(crowd);
    crowd.run("LOCK.RELEASE k# W#");
    crowd.run(RELEASE);
    crowd.expect(nil)
}

fn hung_up(crowd: &mut Crowd) -> usize {
    park_behind_holders(crowd);
    start_over(crowd)
}

fn killed(crowd: &mut Crowd) -> usize {
    park_behind_holders(crowd);
    assert_eq!(crowd.admin.call("CLIENT KILL TYPE normal"), SIZE as i64);
    start_over(crowd)
}

fn demoted(crowd: &mut Crowd) -> usize {
    park_behind_holders(crowd);
    let silent_primary = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).expect("a free port");
    let port = silent_primary.local_addr().expect("it is bound").port();
    crowd.admin.ok(format!("REPLICAOF 127.0.0.1 {port}"));
    crowd.expect(|reply| reply.expect_error("UNBLOCKED"));
    crowd.admin.ok("REPLICAOF NO ONE");
    start_over(crowd)
}

fn start_over(crowd: &mut Crowd) -> usize {
    crowd.reconnect();
    crowd.run(RELEASE);
    SIZE
}

fn overwritten(crowd: &mut Crowd) -> usize {
    park_behind_holders(crowd);
    crowd.run("SET k# text");
    crowd.expect(|reply| reply.expect_error("WRONGTYPE"));
    crowd.run("DEL k#");
    SIZE
}

fn found_itself_a_holder(crowd: &mut Crowd) -> usize {
    park_behind_holders(crowd);
    crowd.run("LOCK.ACQUIRE other# W# $long");
    crowd.run("RENAME other# k#");
    crowd.expect(|reply| reply.expect_error("TRYAGAIN"));
    crowd.run("LOCK.RELEASE k# W#");
    SIZE
}

fn lost_a_key_that_it_held(crowd: &mut Crowd) -> usize {
    crowd.run(HOLD);
    crowd.run("LOCK.ACQUIRE other# W# $long");
    crowd.park("LOCK.MACQUIRE 2 k# other# W# $long WAIT $long");
    crowd.run("LOCK.BREAK other# ALL");
    crowd.expect(|reply| reply.expect_error("NOTHELD"));
    crowd.run(RELEASE);
    SIZE
}

fn survived_a_deadlock(crowd: &mut Crowd) -> usize {
    crowd.run(HOLD);
    crowd.run("LOCK.ACQUIRE other# W# $long");
    crowd.park("LOCK.ACQUIRE k# W# $long WAIT $long DETECT");
    // Not pipelined: Valkey 9.1 can leave a command unread behind one that blocked.
    for closing_the_cycle in crowd.lines("LOCK.ACQUIRE other# H# $long WAIT $long DETECT") {
        crowd.admin.call(closing_the_cycle).expect_error("DEADLOCK");
    }
    crowd.run("LOCK.RELEASE other# W#");
    crowd.run(RELEASE);
    crowd.expect_grants()
}
