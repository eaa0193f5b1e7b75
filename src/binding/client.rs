//! Who is at the other end of a connection.

use std::ffi::CStr;
use std::{mem, ptr};

use redis_module::RedisValue;
use redis_module::raw::RedisModuleClientInfo;

use super::api::{OK, api};
use super::context::Context;
use super::string::Str;

pub struct Peer {
    /// The ACL user.
    pub user: Vec<u8>,
    pub host: Vec<u8>,
    pub port: u16,
}

/// `None` if the id is not a connection's, as when another module runs a command.
pub fn peer(context: Context<'_>, id: u64) -> Option<Peer> {
    // SAFETY: zero is valid for every field, and the server fills in the version that is asked for and
    // ends the address with a zero. The name is ours to free, and is copied first.
    unsafe {
        // The name comes first. Only a connection has one, and Valkey 9.1 crashes if it is asked for the
        // address of a running client that is none.
        let name = api!(RedisModule_GetClientUserNameById)(context.detached().raw(), id);
        if name.is_null() {
            return None;
        }
        let user = Str::new(name).bytes().to_vec();
        api!(RedisModule_FreeString)(ptr::null_mut(), name);
        let mut info = RedisModuleClientInfo {
            version: 1,
            ..mem::zeroed()
        };
        if api!(RedisModule_GetClientInfoById)((&raw mut info).cast(), id) != OK {
            return None;
        }
        let host = CStr::from_ptr(info.addr.as_ptr()).to_bytes().to_vec();
        let port = info.port;
        Some(Peer { user, host, port })
    }
}

/// Whether the ACL lets the running command's client send this command. Only a connection may.
///
/// The API's own checks leave out Valkey's databases, or take the key from one selector and the command
/// from another.
pub fn may_send(context: Context<'_>, command: &[&[u8]]) -> bool {
    peer(context, context.client_id()).is_some_and(|peer| {
        let words = [&[b"DRYRUN", &peer.user[..]], command].concat();
        context.call("ACL", &words) == Some(RedisValue::SimpleString("OK".into()))
    })
}
