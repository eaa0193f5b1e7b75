//! A wrong numkeys in LOCK.MACQUIRE, which the server reads before the module does.

use std::fs;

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
    let address_space = peak_address_space_kb(&server);
    for numkeys in WRONG {
        assert_mentions(&admin.call(request(numkeys)).expect_error("ERR"), "numkeys");
        let reply = c.call(request(numkeys));
        assert!(matches!(reply.error_code(), Some("ERR" | "NOPERM")));
        c.call(format!("ACL DRYRUN app {}", request(numkeys)));
        c.call(format!(
            "EVAL redis.pcall(unpack(ARGV)) 0 {}",
            request(numkeys)
        ));
        // Some servers read only the low 32 bits, and so find two keys.
        if numkeys != "4294967298" {
            c.call(format!("COMMAND GETKEYS {}", request(numkeys)))
                .expect_error("ERR");
        }
    }
    assert_eq!(admin.call("DBSIZE"), 0);
    // Left to themselves, some servers allocate 16 GB for so many keys, and abort if they cannot.
    assert!(peak_address_space_kb(&server) - address_space < 4 << 20);
}

fn peak_address_space_kb(server: &Server) -> u64 {
    let status = fs::read_to_string(format!("/proc/{}/status", server.pid())).unwrap();
    let mut words = status.split_whitespace().skip_while(|&it| it != "VmPeak:");
    words.nth(1).unwrap().parse().unwrap()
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
