//! Who is at the other end of a connection.

use std::ffi::CStr;
use std::{mem, ptr};

use redis_module::raw::{REDISMODULE_CMD_KEY_ACCESS, RedisModuleClientInfo};

use super::api::{OK, api};
use super::context::Context;
use super::string::{OwnedStr, Str};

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

/// Whether the running command's client may read this key. Only a connection may.
pub fn may_read(context: Context<'_>, key: Str<'_>) -> bool {
    let Some(peer) = peer(context, context.client_id()) else {
        return false;
    };
    let (name, access) = (OwnedStr::new(&peer.user), REDISMODULE_CMD_KEY_ACCESS as i32);
    // SAFETY: both strings are valid, and the user is ours to free.
    unsafe {
        let user = api!(RedisModule_GetModuleUserFromUserName)(name.as_str().raw());
        if user.is_null() {
            return false;
        }
        let verdict = api!(RedisModule_ACLCheckKeyPermissions)(user, key.raw(), access);
        api!(RedisModule_FreeModuleUser)(user);
        verdict == OK
    }
}
