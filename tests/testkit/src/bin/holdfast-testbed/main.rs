//! The testkit's servers and proxy, for tests that are not written in Rust.
//!
//! Each line of the input is an [`Order`](orders::Order), as JSON: `{"op":"server"}`. Each gets one
//! line in reply, which has `error` if it failed. When the input ends, everything is stopped.

mod orders;
mod testbed;

use std::io::{self, BufRead};
use std::panic::{self, AssertUnwindSafe};

use serde_json::json;

fn main() -> io::Result<()> {
    let mut testbed = testbed::Testbed::default();
    for line in io::stdin().lock().lines() {
        let line = line?;
        let obey = || testbed.obey(serde_json::from_str(&line).expect("the order is valid"));
        let reply = panic::catch_unwind(AssertUnwindSafe(obey)).unwrap_or_else(|cause| {
            let text = cause.downcast_ref::<String>().map(String::as_str);
            json!({ "error": text.or(cause.downcast_ref::<&str>().copied()) })
        });
        println!("{reply}");
    }
    Ok(())
}
