//! One call of a command: from the server's callback to [`Command::run`], and what that may use.

use std::marker::PhantomData;

use holdfast_core::syntax::Words;
use holdfast_core::{ClientId, Engine, Error, Host, KeyRef, Token, Turn};
use redis_module::raw::{self, RedisModuleCtx, RedisModuleString};
use redis_module::{Context, RedisValue};

use super::argv::Argv;
use super::key::OpenKey;
use super::server::Server;
use super::{OK, Reply, Spec, blocking, state};
use crate::commands::Answer;

pub trait Command {
    const SPEC: Spec;

    /// Replies, unless it fails or parks the client.
    fn run(call: &mut Call<'_>) -> Result<(), Error>;
}

pub(super) unsafe extern "C" fn dispatch<C: Command>(
    ctx: *mut RedisModuleCtx,
    argv: *mut *mut RedisModuleString,
    argc: i32,
) -> i32 {
    // SAFETY: these are the server's own.
    let argv = unsafe { Argv::new(argv, argc) };
    let run = || {
        let result = C::run(&mut Call {
            server: Server::new(ctx),
            argv,
            running: PhantomData,
        });
        result.unwrap_or_else(|error| Reply(ctx).error(&error));
    };
    state::catch_panic(run).unwrap_or_else(|| Reply(ctx).panicked());
    OK
}

pub struct Call<'a> {
    server: Server,
    argv: Argv,
    running: PhantomData<&'a [u8]>,
}

impl<'a> Call<'a> {
    #[inline(always)]
    pub fn words(&self) -> impl Words<'a> + use<'a> {
        let argv = self.argv;
        (1..argv.len()).map(move |position| argv.bytes(position))
    }

    /// Names the key that is the command's first argument.
    #[inline(always)]
    pub fn first_key(&mut self, bytes: &'a [u8]) -> KeyRef<'a> {
        self.server.first_key = (self.argv, bytes);
        self.key(bytes)
    }

    #[inline(always)]
    pub fn key<'k>(&self, bytes: &'k [u8]) -> KeyRef<'k> {
        // SAFETY: the context is that of the running command.
        let db = unsafe { api!(RedisModule_GetSelectedDb)(self.server.ctx) };
        KeyRef { db, bytes }
    }

    /// `None` in a script, whose commands come from no connection.
    #[inline(always)]
    pub fn client(&self) -> Option<ClientId> {
        let in_script = self.server.has_any(raw::REDISMODULE_CTX_FLAGS_LUA);
        (!in_script).then(|| client_id(self.server.ctx))
    }

    /// The command was decided elsewhere: it comes from the AOF, a primary, or the source of a slot.
    #[inline(always)]
    pub fn is_replay(&self) -> bool {
        let follows = raw::REDISMODULE_CTX_FLAGS_SLAVE | raw::REDISMODULE_CTX_FLAGS_CLUSTER;
        self.server.has_any(raw::REDISMODULE_CTX_FLAGS_LOADING)
            || self.server.has_any(follows)
                && self
                    .server
                    .client_has(raw::REDISMODULE_CTX_FLAGS_REPLICATED)
    }

    /// A turn that only a primary may take.
    #[inline(always)]
    pub fn decide<T>(
        &mut self,
        work: impl FnOnce(&mut Turn<'_, Server>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.require_primary()?;
        self.read(work)
    }

    /// A turn that a replica may take too.
    #[inline(always)]
    pub fn read<T>(&mut self, work: impl FnOnce(&mut Turn<'_, Server>) -> T) -> T {
        state::with_engine(|engine| work(&mut engine.turn(&mut self.server)))
    }

    pub fn replay<T>(
        &mut self,
        name: KeyRef<'_>,
        work: impl FnOnce(&mut Engine, &mut OpenKey) -> Result<T, Error>,
    ) -> Result<T, Error> {
        state::with_engine(|engine| work(engine, &mut self.server.open(name)?))
    }

    /// The server lets a writable replica's clients write, but a lock taken there would exclude nobody.
    #[inline(always)]
    pub fn require_primary(&self) -> Result<(), Error> {
        if self.server.has_any(raw::REDISMODULE_CTX_FLAGS_SLAVE) {
            Err(Error::Replica)
        } else {
            Ok(())
        }
    }

    /// Raises the floor if a token is given, and returns the floor.
    pub fn token_floor(&mut self, raise_to: Option<Token>) -> Token {
        state::with_engine(|engine| {
            if let Some(floor) = raise_to {
                engine.raise_floor(floor);
                Context::new(self.server.ctx).replicate_verbatim();
            }
            engine.floor()
        })
    }

    /// Blocks the client until the engine wakes it.
    pub fn park(&mut self, answer: Answer) {
        blocking::park(self.server.ctx, answer);
    }

    #[inline(always)]
    pub fn reply(&self) -> Reply {
        Reply(self.server.ctx)
    }

    /// Answers the server if it is only asking which arguments are keys, and returns whether it was.
    pub fn declare_keys(&self, positions: impl FnOnce() -> std::ops::Range<usize>) -> bool {
        let context = Context::new(self.server.ctx);
        let asked = context.is_keys_position_request();
        if asked {
            for position in positions() {
                // SAFETY: the context is that of the running request.
                unsafe {
                    api!(RedisModule_KeyAtPosWithFlags)(
                        context.ctx,
                        position as i32,
                        super::spec::WRITES_KEY as i32,
                    )
                };
            }
        }
        asked
    }

    /// The checks of `numkeys key...` that the server may not have made.
    pub fn refuse_counted_keys(&self, count: usize) -> Option<&'static std::ffi::CStr> {
        // The server finds no keys after such a number, and so checks none against the ACL.
        if self.argv.bytes(1).starts_with(b"0") {
            return Some(c"ERR numkeys must have no leading zero");
        }
        if super::spec::asks_for_keys() || !self.server.has_any(raw::REDISMODULE_CTX_FLAGS_CLUSTER)
        {
            return None;
        }
        let keys: Vec<_> = (2..2 + count).map(|at| self.argv.string(at)).collect();
        // SAFETY: the strings are the running command's, and these servers have the function.
        let slot = |&key| unsafe { api!(RedisModule_ClusterKeySlot)(key) };
        if keys.iter().any(|key| slot(key) != slot(&keys[0])) {
            return Some(c"CROSSSLOT Keys in request don't hash to the same slot");
        }
        // SAFETY: "v" takes strings and their number. With "E" there is always a reply, which is ours.
        let kind = unsafe {
            let (ctx, probe) = (self.server.ctx, c"lock.probe".as_ptr());
            let reply = api!(RedisModule_Call)(ctx, probe, c"Ev".as_ptr(), keys.as_ptr(), count);
            let kind = api!(RedisModule_CallReplyType)(reply);
            api!(RedisModule_FreeCallReply)(reply);
            kind
        };
        (kind as isize != raw::REDISMODULE_REPLY_STRING)
            .then_some(c"TRYAGAIN Multiple keys request during rehashing of slot")
    }

    /// One step of the server's own SCAN over the keys of our type: the next cursor, and the keys.
    pub fn scan(&self, cursor: u64, pattern: &[u8], count: u64) -> Option<(Vec<u8>, Vec<Vec<u8>>)> {
        let (cursor, count) = (cursor.to_string(), count.to_string());
        let type_name = super::data_type::NAME.to_bytes();
        let args = [
            cursor.as_bytes(),
            b"MATCH",
            pattern,
            b"COUNT",
            count.as_bytes(),
            b"TYPE",
            type_name,
        ];
        let RedisValue::Array(reply) = Context::new(self.server.ctx).call("SCAN", &args).ok()?
        else {
            return None;
        };
        let [cursor, RedisValue::Array(keys)] = <[_; 2]>::try_from(reply).ok()? else {
            return None;
        };
        Some((
            into_bytes(cursor)?,
            keys.into_iter().filter_map(into_bytes).collect(),
        ))
    }
}

/// The crate returns a string reply as text if it is UTF-8, and as bytes if not.
fn into_bytes(value: RedisValue) -> Option<Vec<u8>> {
    match value {
        RedisValue::SimpleString(text) | RedisValue::BulkString(text) => Some(text.into_bytes()),
        RedisValue::StringBuffer(bytes) => Some(bytes),
        _ => None,
    }
}

#[inline(always)]
pub(super) fn client_id(ctx: *mut RedisModuleCtx) -> ClientId {
    // SAFETY: the context is that of the running callback.
    ClientId(unsafe { api!(RedisModule_GetClientId)(ctx) })
}
