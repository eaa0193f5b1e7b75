//! A primary of version 0.2.0 in majority mode sends this to its replicas. It takes a quick
//! acknowledgement to mean that the replica has lost no lease, which this version does not track.

use std::thread;
use std::time::Duration;

use holdfast_core::Error;

use super::call::Call;
use super::command::Command;
use crate::binding::{Arg, Flags, Keys, Spec};

const TOO_LATE: Duration = Duration::from_millis(100);

pub struct Vouch;

impl Command for Vouch {
    const SPEC: Spec = Spec {
        name: c"lock.vouch",
        summary: c"Internal: delays a replica of a primary of version 0.2.0.",
        since: c"0.2.0",
        complexity: c"O(1)",
        arity: 2,
        // A refusal would be quick, so nothing may deny it. It refuses every client by itself.
        flags: c"admin no-auth allow-loading allow-stale no-slowlog",
        acl: "admin dangerous slow",
        keys: Keys::None,
        args: &[Arg::integer(c"grace-ms")],
    };

    fn run(call: &mut Call<'_, '_>) -> Result<(), Error> {
        if !call.context().flags().contains(Flags::REPLICATED) {
            return Err(Error::Internal);
        }
        thread::sleep(TOO_LATE);
        call.reply().ok();
        Ok(())
    }
}
