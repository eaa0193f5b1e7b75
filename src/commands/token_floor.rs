use holdfast_core::{Error, Token, syntax};

use super::call::Call;
use super::command::Command;
use crate::binding::{Arg, Keys, Spec, server};
use crate::callbacks::append_floor_soon;
use crate::host::engine;

pub struct TokenFloor;

impl Command for TokenFloor {
    const SPEC: Spec = Spec {
        name: c"lock.tokenfloor",
        summary: c"Returns the floor that every later token will exceed, or raises it.",
        since: c"0.1.0",
        complexity: c"O(1)",
        arity: -1,
        flags: c"write admin fast",
        acl: "write admin dangerous fast",
        keys: Keys::None,
        args: &[Arg::integer(c"token").optional()],
    };

    fn run(call: &mut Call<'_, '_>) -> Result<(), Error> {
        let context = call.context();
        // An AOF may hold a floor that grants have carried past what a client can set.
        let max = if call.is_replay() {
            Token::MAX
        } else {
            call.require_primary().map(|()| Token::MAX_FLOOR)?
        };
        if let Some(floor) = syntax::token_floor(call.words(), max)? {
            call.read(|turn| turn.raise_floor(floor));
            call.args().replicate();
            // A replay of the AOF may drop it from a transaction, if the default user may not run it.
            if call.is_in_transaction_or_script() && !server::is_loading(context) {
                append_floor_soon(context);
            }
        }
        call.reply().integer(engine::floor(context).0);
        Ok(())
    }
}
