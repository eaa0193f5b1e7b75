//! Real servers for Holdfast's tests and benchmarks, and connections that read like a prompt.
//!
//! ```no_run
//! use holdfast_testkit::Server;
//!
//! let server = Server::start();
//! let mut c = server.connect();
//! let token = c.call("LOCK.ACQUIRE k A 9000").grant().token;
//! c.call("LOCK.RENEW k B 9000").expect_error("NOTHELD");
//! assert_eq!(c.call(format!("LOCK.RELEASE k A TOKEN {token}")), 0);
//! ```
//!
//! | Variable | Effect |
//! |---|---|
//! | `HOLDFAST_SERVER` | The server binary; by default `redis-server` on the PATH. |
//! | `HOLDFAST_MODULE` | The module; by default the release build, which is then built. |
//! | `HOLDFAST_SERVER_ARGS` | Words added to every server's command line: `--io-threads 4`. |
//! | `HOLDFAST_SERVER_WRAPPER` | Words put before every server's command line: `valgrind -q`. |
//!
//! Whatever goes wrong panics, unless the method's name starts with `try_`.

mod builder;
mod clock;
mod cluster;
mod connection;
mod disk;
mod group;
mod lock;
mod paths;
mod port;
mod proxy;
mod reply;
mod resp;
mod sentinel;
mod server;
mod setup;
mod slot_move;
mod tls;
mod users;
mod wait;

pub use builder::Builder;
pub use clock::{FakeClock, true_ms};
pub use cluster::Cluster;
pub use connection::{Connection, Request};
pub use group::{Status, is_formed, start_group, wait_for_members};
pub use lock::{Grant, Holder, LockInfo, Waiter};
pub use paths::{
    NEWEST_RELEASE, RELEASES, build_debug_module, build_test_module, installed_server, module_path,
    project_root, released_driver, released_module, server_binary,
};
pub use port::Port;
pub use proxy::{Direction, Loss, Proxy, source_address};
pub use reply::Reply;
pub use sentinel::SentinelGroup;
pub use server::{Flavour, Server};
pub use setup::{Deployed, Setup};
pub use slot_move::SlotMove;
pub use tls::unrelated_authority;
pub use users::{password_of, user_line};
pub use wait::{PATIENCE, wait_for, wait_until, wait_until_within};
