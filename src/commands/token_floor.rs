use holdfast_core::{Error, Token, syntax};

use crate::host::{Arg, Call, Command, Keys, Spec};

pub struct TokenFloor;

impl Command for TokenFloor {
    const SPEC: Spec = Spec {
        name: c"lock.tokenfloor",
        summary: c"Returns the floor that every later token will exceed, or raises it.",
        complexity: c"O(1)",
        arity: -1,
        flags: c"write admin fast",
        acl: "write admin dangerous fast",
        keys: Keys::None,
        args: &[Arg::integer(c"token").optional()],
    };

    fn run(call: &mut Call<'_>) -> Result<(), Error> {
        // An AOF may hold a floor that grants have carried past what a client can set.
        let max = if call.is_replay() {
            Token::MAX
        } else {
            call.require_primary().map(|()| Token::MAX_FLOOR)?
        };
        let floor = call.token_floor(syntax::token_floor(call.words(), max)?);
        call.reply().integer(floor.0);
        Ok(())
    }
}
