//! Only debug builds have this command. It lets tests show that the server outlives a panic.

use std::sync::atomic::Ordering::Relaxed;

use holdfast_core::Error;

use super::call::Call;
use super::command::Command;
use crate::binding::{Keys, ReadKey, Spec};
use crate::callbacks::PANIC_IN_SAVES;
use crate::host::{LOCK_TYPE, PROBE};

pub struct Panic;

impl Command for Panic {
    const SPEC: Spec = Spec {
        name: c"lock.panic",
        summary: c"Internal: panics in a turn, in every later save, or by misusing an open key.",
        since: c"0.1.0",
        complexity: c"O(1)",
        arity: -1,
        flags: c"write admin",
        acl: "write admin dangerous fast",
        keys: Keys::None,
        args: &[],
    };

    fn run(call: &mut Call<'_, '_>) -> Result<(), Error> {
        match Vec::from_iter(call.words())[..] {
            [b"SAVES"] => PANIC_IN_SAVES.store(true, Relaxed),
            [misuse, name] => {
                let (context, key) = (call.context(), call.args().get(2));
                let _open = ReadKey::open(context, key, &LOCK_TYPE);
                match misuse {
                    b"OPEN" => _ = ReadKey::open(context, key, &LOCK_TYPE),
                    b"DEL" => _ = context.call("DEL", &[name]),
                    b"PROBE" => _ = PROBE.call(context, &[key]),
                    _ => context.notify(c"panic", key),
                }
            }
            _ => call.read(|_| panic!("LOCK.PANIC was called")),
        }
        call.reply().ok();
        Ok(())
    }
}
