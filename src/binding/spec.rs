//! What the server is told about a command: its flags, keys, ACL categories and documentation.

use std::ffi::CStr;
use std::{mem, ptr};

use redis_module::raw::{self, RedisModuleCommandArg, RedisModuleCommandKeySpec};

use super::api::api;

const WRITES_KEY: u32 =
    raw::REDISMODULE_CMD_KEY_RW | raw::REDISMODULE_CMD_KEY_ACCESS | raw::REDISMODULE_CMD_KEY_UPDATE;
const READS_KEY: u32 = raw::REDISMODULE_CMD_KEY_RO | raw::REDISMODULE_CMD_KEY_ACCESS;

pub struct Spec {
    pub name: &'static CStr,
    pub summary: &'static CStr,
    pub since: &'static CStr,
    pub complexity: &'static CStr,
    /// As the server counts it: the name included, and negative for "at least".
    pub arity: i32,
    pub flags: &'static CStr,
    /// The server does not infer these from the flags. Redis 7.0 cannot be told them.
    pub acl: &'static str,
    pub keys: Keys,
    pub args: &'static [Arg],
}

#[derive(Clone, Copy)]
pub enum Keys {
    None,
    ReadsFirst,
    WritesFirst,
    WritesAll,
    /// The first argument says how many follow it. The command must refuse a count that is not a plain
    /// number, since the server then checks no key against the ACL. A cluster may route it by its first
    /// key alone, so it must check the others.
    WritesCounted,
}

/// An argument, as COMMAND DOCS describes it and redis-cli hints at it.
#[derive(Clone, Copy)]
pub struct Arg {
    name: &'static CStr,
    kind: raw::RedisModuleCommandArgType,
    keyword: Option<&'static CStr>,
    flags: u32,
    parts: &'static [Arg],
}

impl Arg {
    pub const KEY: Self = Self::new(
        c"key",
        raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_KEY,
    );

    const fn new(name: &'static CStr, kind: raw::RedisModuleCommandArgType) -> Self {
        Self {
            name,
            kind,
            keyword: None,
            flags: 0,
            parts: &[],
        }
    }

    pub const fn string(name: &'static CStr) -> Self {
        Self::new(
            name,
            raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_STRING,
        )
    }

    pub const fn integer(name: &'static CStr) -> Self {
        Self::new(
            name,
            raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_INTEGER,
        )
    }

    /// A keyword that takes no value.
    pub const fn switch(name: &'static CStr, keyword: &'static CStr) -> Self {
        Self::new(
            name,
            raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_PURE_TOKEN,
        )
        .after(keyword)
    }

    pub const fn block(name: &'static CStr, parts: &'static [Arg]) -> Self {
        Self {
            parts,
            ..Self::new(
                name,
                raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_BLOCK,
            )
        }
    }

    pub const fn one_of(name: &'static CStr, parts: &'static [Arg]) -> Self {
        Self {
            parts,
            ..Self::new(
                name,
                raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_ONEOF,
            )
        }
    }

    pub const fn after(self, keyword: &'static CStr) -> Self {
        Self {
            keyword: Some(keyword),
            ..self
        }
    }

    pub const fn optional(self) -> Self {
        Self {
            flags: self.flags | raw::REDISMODULE_CMD_ARG_OPTIONAL,
            ..self
        }
    }

    pub const fn repeated(self) -> Self {
        Self {
            flags: self.flags | raw::REDISMODULE_CMD_ARG_MULTIPLE,
            ..self
        }
    }
}

/// The server keeps a pointer to this.
static LAYOUT: raw::RedisModuleCommandInfoVersion = raw::RedisModuleCommandInfoVersion {
    version: 1,
    sizeof_historyentry: size_of::<raw::RedisModuleCommandHistoryEntry>(),
    sizeof_keyspec: size_of::<RedisModuleCommandKeySpec>(),
    sizeof_arg: size_of::<RedisModuleCommandArg>(),
};

/// # Safety
/// The command must be the module's own, and the module still loading.
pub(super) unsafe fn describe(command: *mut raw::RedisModuleCommand, spec: &Spec) -> i32 {
    let mut key_specs = key_specs(spec.keys);
    let mut lists = Vec::new();
    let info = raw::RedisModuleCommandInfo {
        version: &LAYOUT,
        summary: spec.summary.as_ptr(),
        complexity: spec.complexity.as_ptr(),
        since: spec.since.as_ptr(),
        history: ptr::null_mut(),
        tips: ptr::null(),
        arity: spec.arity,
        key_specs: key_specs.as_mut_ptr(),
        args: arg_list(spec.args, &mut lists),
    };
    // SAFETY: the caller's promise. Each list ends with a zeroed entry, and outlives the call.
    unsafe { api!(RedisModule_SetCommandInfo)(command, &info) }
}

/// The list ends with a zeroed entry.
fn key_specs(keys: Keys) -> Vec<RedisModuleCommandKeySpec> {
    // SAFETY: it is plain C data.
    let end: RedisModuleCommandKeySpec = unsafe { mem::zeroed() };
    let at = |position, flags: u32| {
        let mut spec = end;
        spec.flags = flags.into();
        spec.begin_search_type = raw::RedisModuleKeySpecBeginSearchType_REDISMODULE_KSPEC_BS_INDEX;
        spec.bs.index.pos = position;
        spec
    };
    let counted = |flags| {
        let mut spec = at(1, flags);
        spec.find_keys_type = raw::RedisModuleKeySpecFindKeysType_REDISMODULE_KSPEC_FK_KEYNUM;
        spec.fk.keynum.firstkey = 1;
        spec.fk.keynum.keystep = 1;
        spec
    };
    match keys {
        Keys::None => vec![end],
        Keys::ReadsFirst => vec![at(1, READS_KEY), end],
        Keys::WritesFirst => vec![at(1, WRITES_KEY), end],
        Keys::WritesAll => {
            let mut all = at(1, WRITES_KEY);
            all.find_keys_type = raw::RedisModuleKeySpecFindKeysType_REDISMODULE_KSPEC_FK_RANGE;
            all.fk.range.lastkey = -1;
            all.fk.range.keystep = 1;
            vec![all, end]
        }
        // A cluster may route by fixed positions only, so the first key has a second spec. NOT_KEY
        // keeps COMMAND GETKEYS from listing it twice.
        Keys::WritesCounted => {
            let route = at(2, WRITES_KEY | raw::REDISMODULE_CMD_KEY_NOT_KEY);
            vec![counted(WRITES_KEY), route, end]
        }
    }
}

/// The list in the server's form. `lists` keeps it, and those within it, alive.
fn arg_list(
    args: &[Arg],
    lists: &mut Vec<Vec<RedisModuleCommandArg>>,
) -> *mut RedisModuleCommandArg {
    if args.is_empty() {
        return ptr::null_mut();
    }
    // SAFETY: it is plain C data.
    let end: RedisModuleCommandArg = unsafe { mem::zeroed() };
    let convert = |arg: &Arg| RedisModuleCommandArg {
        name: arg.name.as_ptr(),
        type_: arg.kind,
        key_spec_index: if arg.kind == Arg::KEY.kind { 0 } else { -1 },
        token: arg.keyword.map_or(ptr::null(), CStr::as_ptr),
        flags: arg.flags as i32,
        subargs: arg_list(arg.parts, lists),
        ..end
    };
    let mut list: Vec<_> = args.iter().map(convert).chain([end]).collect();
    let first = list.as_mut_ptr();
    lists.push(list);
    first
}
