//! Messages to the same module on other nodes of a Cluster. They can be lost.

use std::ffi::{CString, c_char};
use std::slice;

use redis_module::raw::{self, RedisModuleCtx};

use super::api::api;
use super::context::Context;
use super::load::Registry;
use super::log::catch_panic;

const KIND: u8 = 1;
const ID_BYTES: usize = raw::REDISMODULE_NODE_ID_LEN as usize;

pub trait Receiver {
    fn receive(context: Context<'_>, sender: &[u8], message: &[u8]);
}

impl Registry<'_> {
    /// Does nothing outside a Cluster.
    pub fn bus_receiver<R: Receiver>(&self) {
        let ctx = self.context().raw();
        // SAFETY: the context is that of the load.
        unsafe {
            api!(RedisModule_RegisterClusterMessageReceiver)(ctx, KIND, Some(on_message::<R>))
        };
    }
}

pub fn send(context: Context<'_>, node_id: &str, message: &[u8]) {
    let Some(id) = CString::new(node_id)
        .ok()
        .filter(|_| node_id.len() == ID_BYTES)
    else {
        return;
    };
    let (start, len) = (message.as_ptr().cast(), message.len() as u32);
    // SAFETY: the id has the length that the server reads, and the server copies the message.
    unsafe { api!(RedisModule_SendClusterMessage)(context.raw(), id.as_ptr(), KIND, start, len) };
}

unsafe extern "C" fn on_message<R: Receiver>(
    ctx: *mut RedisModuleCtx,
    sender: *const c_char,
    _kind: u8,
    message: *const u8,
    len: u32,
) {
    // SAFETY: these are this callback's, and an id has that many bytes.
    let (context, sender, message) = unsafe {
        let sender = slice::from_raw_parts(sender.cast(), ID_BYTES);
        (
            Context::new(ctx),
            sender,
            slice::from_raw_parts(message, len as usize),
        )
    };
    catch_panic(|| R::receive(context, sender, message));
}
