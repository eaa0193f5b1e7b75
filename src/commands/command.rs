//! What a command is, and the steps that all commands share.

use std::marker::PhantomData;

use holdfast_core::Error;

use super::call::Call;
use crate::binding::{Args, Handler, Reply, Spec};
use crate::host::{engine, with_server};

pub trait Command {
    const SPEC: Spec;

    /// Replies, unless it fails or parks the client.
    fn run(call: &mut Call<'_, '_>) -> Result<(), Error>;
}

/// The handler of a command that uses the engine.
pub struct WithEngine<C>(PhantomData<C>);

impl<C: Command> Handler for WithEngine<C> {
    const SPEC: Spec = C::SPEC;

    #[inline]
    fn handle(args: Args<'_>) {
        let context = args.context();
        if engine::is_busy(context) {
            return Reply(context).error("ERR a lock command cannot run inside another one");
        }
        with_server(context, Some(args), |server| {
            if let Err(error) = C::run(&mut Call::new(server)) {
                Reply(context).error(error);
            }
        });
    }
}
