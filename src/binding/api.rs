//! The one list of the API functions that the module uses.
//!
//! The list cannot fall behind the code. `api!` does not compile for a function that is not in it.
//! And only these functions are ever looked up, so a wrapper of the `redis_module` crate that needs
//! another one panics in the first test that reaches it.

use std::ffi::{CStr, c_void};
use std::ptr;

use redis_module::raw::{self, RedisModuleCtx};

pub const OK: i32 = raw::REDISMODULE_OK as i32;
pub const ERR: i32 = raw::REDISMODULE_ERR as i32;

macro_rules! functions {
    (required: $($required:ident)*; optional: $($optional:ident)*;) => {
        #[allow(non_upper_case_globals, dead_code)]
        pub mod required {
            $(pub const $required: () = ();)*
        }

        #[allow(non_upper_case_globals)]
        pub mod optional {
            $(pub const $optional: () = ();)*
        }

        /// Looks up every function. The error is the name of a required one that the server lacks.
        ///
        /// # Safety
        /// `ctx` must be the context of the module's load.
        pub unsafe fn look_up_all(ctx: *mut RedisModuleCtx) -> Result<(), &'static str> {
            // SAFETY: a context starts with the look-up function, which is how redismodule.h finds
            // it too. Each target is a function pointer, and nothing else runs yet.
            unsafe {
                raw::RedisModule_GetApi = ptr::read(ctx.cast());
                $(look_up(concat!(stringify!($optional), "\0"), (&raw mut raw::$optional).cast());)*
                $(
                    if !look_up(concat!(stringify!($required), "\0"), (&raw mut raw::$required).cast()) {
                        return Err(stringify!($required));
                    }
                )*
            }
            Ok(())
        }
    };
}

functions! {
    required:
        // These come first, so that a missing one of the rest can be logged.
        RedisModule_Alloc RedisModule_Free RedisModule_Log

        RedisModule_AvoidReplicaTraffic RedisModule_BlockClient RedisModule_Call
        RedisModule_CallReplyArrayElement RedisModule_CallReplyInteger RedisModule_CallReplyLength
        RedisModule_CallReplyStringPtr RedisModule_CallReplyType RedisModule_CloseKey
        RedisModule_CreateCommand RedisModule_CreateDataType RedisModule_CreateString
        RedisModule_CreateTimer RedisModule_DeleteKey RedisModule_DigestAddStringBuffer
        RedisModule_DigestEndSequence RedisModule_EmitAOF RedisModule_EventLoopAddOneShot
        RedisModule_FreeCallReply RedisModule_FreeServerInfo RedisModule_FreeString
        RedisModule_GetAbsExpire RedisModule_GetDbIdFromIO RedisModule_GetKeyNameFromIO
        RedisModule_GetClientId RedisModule_GetCommand RedisModule_GetContextFlags
        RedisModule_GetDbIdFromOptCtx RedisModule_GetDetachedThreadSafeContext
        RedisModule_GetKeyNameFromOptCtx RedisModule_GetSelectedDb RedisModule_GetServerInfo
        RedisModule_GetServerVersion RedisModule_InfoAddFieldULongLong RedisModule_InfoAddSection
        RedisModule_IsIOError RedisModule_IsModuleNameBusy
        RedisModule_KeyType RedisModule_LoadConfigs
        RedisModule_LoadStringBuffer RedisModule_LoadUnsigned RedisModule_ModuleTypeGetType
        RedisModule_ModuleTypeGetValue RedisModule_ModuleTypeSetValue RedisModule_NotifyKeyspaceEvent
        RedisModule_OpenKey RedisModule_RegisterBoolConfig RedisModule_RegisterInfoFunc
        RedisModule_RegisterNumericConfig RedisModule_Replicate RedisModule_ReplicateVerbatim
        RedisModule_ReplyWithArray RedisModule_ReplyWithError RedisModule_ReplyWithLongLong
        RedisModule_ReplyWithMap RedisModule_ReplyWithNull RedisModule_ReplyWithSimpleString
        RedisModule_ReplyWithStringBuffer RedisModule_RetainString RedisModule_SaveStringBuffer
        RedisModule_SaveUnsigned RedisModule_SelectDb RedisModule_ServerInfoGetFieldSigned
        RedisModule_SetAbsExpire RedisModule_SetCommandInfo RedisModule_SetDisconnectCallback
        RedisModule_SetModuleAttribs RedisModule_SetModuleOptions RedisModule_StopTimer
        RedisModule_InfoAddFieldCString RedisModule_ModuleTypeReplaceValue RedisModule_ServerInfoGetFieldC
        RedisModule_StringPtrLen RedisModule_SubscribeToServerEvent RedisModule_UnblockClient RedisModule_GetBlockedClientPrivateData
        RedisModule_GetClientInfoById RedisModule_GetClientUserNameById
        RedisModule_RegisterCommandFilter RedisModule_CommandFilterArgGet
        RedisModule_CommandFilterArgReplace RedisModule_RegisterClusterMessageReceiver
        RedisModule_SendClusterMessage RedisModule_Scan RedisModule_ScanCursorCreate
        RedisModule_ScanCursorDestroy;
    optional:
        RedisModule_AddACLCategory RedisModule_Microseconds
        RedisModule_SetCommandACLCategories;
}

/// A required function, for use inside `unsafe`.
macro_rules! api {
    ($name:ident) => {{
        let () = $crate::binding::api::required::$name;
        // The module does not load unless the server has it.
        ::redis_module::raw::$name.unwrap_unchecked()
    }};
}

/// An optional function, if this server has it. For use inside `unsafe`.
macro_rules! optional_api {
    ($name:ident) => {{
        let () = $crate::binding::api::optional::$name;
        ::redis_module::raw::$name
    }};
}

pub(super) use {api, optional_api};

/// Whether the server has a function of this name.
pub fn exists(name: &CStr) -> bool {
    let mut function: *mut c_void = ptr::null_mut();
    // SAFETY: the target has room for a pointer.
    unsafe { look_up(name.to_bytes_with_nul(), (&raw mut function).cast()) }
}

/// # Safety
/// `name` must end with a zero, and `target` must have room for a pointer.
unsafe fn look_up(name: impl AsRef<[u8]>, target: *mut c_void) -> bool {
    // SAFETY: the caller's promise.
    unsafe {
        raw::RedisModule_GetApi.is_some_and(|get| get(name.as_ref().as_ptr().cast(), target) == OK)
    }
}
