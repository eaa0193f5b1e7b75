//! One call of a command, and what the command may use during it.

use holdfast_core::syntax::Words;
use holdfast_core::{ClientId, Engine, Error, Host, KeyRef, Millis, Notice, Turn};

use crate::binding::{Args, Context, Flags, Reply};
use crate::callbacks::note_lock_applied;
use crate::host::{OpenKey, Server, engine};

pub struct Call<'s, 'a> {
    server: &'s mut Server<'a>,
}

impl<'s, 'a> Call<'s, 'a> {
    pub fn new(server: &'s mut Server<'a>) -> Self {
        Self { server }
    }

    pub fn context(&self) -> Context<'a> {
        self.server.context()
    }

    pub fn args(&self) -> Args<'a> {
        self.server.args()
    }

    pub fn reply(&self) -> Reply<'a> {
        Reply(self.context())
    }

    /// The arguments after the command's name.
    pub fn words(&self) -> impl Words<'a> + use<'a> {
        let args = self.args();
        (1..args.len()).map(move |position| args.get(position).bytes())
    }

    /// Names the key that is the command's first argument.
    pub fn first_key(&mut self, bytes: &'a [u8]) -> KeyRef<'a> {
        self.server.set_first_key(bytes);
        self.key(bytes)
    }

    pub fn key<'k>(&self, bytes: &'k [u8]) -> KeyRef<'k> {
        let db = self.context().db();
        KeyRef { db, bytes }
    }

    /// `None` in a script, whose commands come from no connection.
    pub fn client(&self) -> Option<ClientId> {
        match self.server.rerun() {
            Some(rerun) => Some(rerun.client),
            None => {
                (!self.server.has_any(Flags::LUA)).then(|| ClientId(self.context().client_id()))
            }
        }
    }

    pub fn may_block(&self) -> bool {
        self.server.may_block()
    }

    pub fn is_rerun(&self) -> bool {
        self.server.rerun().is_some()
    }

    /// What is left of a `WAIT`, after the time for which the request was put off.
    pub fn wait_left(&self, wait: Millis) -> Millis {
        let waited = self.server.rerun().map_or(0, |rerun| rerun.waited.0);
        Millis(wait.0.saturating_sub(waited))
    }

    pub fn is_on_cluster_node(&self) -> bool {
        self.server.has_any(Flags::CLUSTER)
    }

    pub fn is_in_transaction_or_script(&self) -> bool {
        self.context().flags().intersects(Flags::MULTI | Flags::LUA)
    }

    /// The command was decided elsewhere: it comes from the AOF, a primary, or the source of a slot.
    pub fn is_replay(&self) -> bool {
        self.server.has_any(Flags::LOADING)
            || self.server.has_any(Flags::SLAVE | Flags::CLUSTER)
                && self.context().flags().contains(Flags::REPLICATED)
    }

    /// The server lets a writable replica's clients write, but a lock taken there would exclude nobody.
    pub fn require_primary(&self) -> Result<(), Error> {
        if self.server.has_any(Flags::SLAVE) {
            return Err(Error::Replica);
        }
        Ok(())
    }

    /// A turn that only a primary may take.
    #[inline(always)]
    pub fn decide<T>(
        &mut self,
        work: impl FnOnce(&mut Turn<'_, Server<'a>>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.require_primary()?;
        self.read(work)
    }

    /// A turn that a replica may take too.
    #[inline]
    pub fn read<T>(&mut self, work: impl FnOnce(&mut Turn<'_, Server<'a>>) -> T) -> T {
        engine::with(self.context(), |engine| work(&mut engine.turn(self.server)))
    }

    /// Applies what a primary decided. If the key holds another type here, the primary had dropped that
    /// value without saying so, as it does with expired keys when it reloads its data.
    pub fn replay<T>(
        &mut self,
        name: KeyRef<'_>,
        work: impl FnOnce(&mut Engine, &mut OpenKey<'a>) -> T,
    ) -> T {
        let context = self.context();
        if self.server.has_any(Flags::SLAVE) {
            note_lock_applied(context);
        } else if !self.server.has_any(Flags::LOADING) {
            engine::notify(context, Notice::Imported(name.into()));
        }
        engine::with(context, |engine| {
            work(engine, &mut self.server.open_any_type(name))
        })
    }
}
