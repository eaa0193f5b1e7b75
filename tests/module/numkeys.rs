//! A wrong numkeys in LOCK.MACQUIRE, which the server reads before the module does.

use crate::support::*;

const WRONG: [&str; 12] = [
    "0",
    "-1",
    "5",
    "02",
    "+2",
    "two",
    "2000000000",
    "2147483647",
    "4294967298",
    "9223372036854775807",
    "-9223372036854775808",
    "99999999999999999999",
];

fn request(numkeys: &str) -> String {
    format!("LOCK.MACQUIRE {numkeys} mine theirs A 90000")
}

#[test]
fn a_wrong_numkeys_is_an_error_and_slips_no_key_past_the_acl() {
    let (server, mut admin) = start_with("io-threads 2\nuser app on nopass +@all ~mine");
    let mut c = server.connect();
    c.ok("AUTH app anything");
    c.call(request("2")).expect_error("NOPERM");
    for numkeys in WRONG {
        assert_mentions(&admin.call(request(numkeys)).expect_error("ERR"), "numkeys");
        let reply = c.call(request(numkeys));
        assert!(matches!(reply.error_code(), Some("ERR" | "NOPERM")));
        // Some servers read only the low 32 bits, and so find two keys.
        if numkeys != "4294967298" {
            c.call(format!("COMMAND GETKEYS {}", request(numkeys)))
                .expect_error("ERR");
        }
    }
    assert_eq!(admin.call("DBSIZE"), 0);
    // Left to itself, Redis 7.0 allocates room for that many keys, and aborts if there is none.
    assert!(admin.info_int("used_memory_peak") < 1 << 30);
}

#[test]
fn a_wrong_numkeys_before_auth_is_refused() {
    let server = Server::builder()
        .config("io-threads 2\nrequirepass secret")
        .start();
    let mut c = server.connect();
    for reply in c.pipeline(WRONG.map(request)) {
        reply.expect_error("NOAUTH");
    }
    c.ok("AUTH secret");
    assert_eq!(c.call(request("2")).grants().len(), 2);
}
