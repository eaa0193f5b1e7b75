//! A primary's replication stream, and how far each replica has acknowledged it.

use std::ffi::{CStr, CString};
use std::str::FromStr;

use redis_module::raw::{self, RedisModuleCallReply};

use super::api::api;
use super::context::Context;

/// Calls `each` with the host, port and acknowledged offset of every online replica, oldest connection
/// first, and returns the stream's offset. `None` on a replica.
pub fn read(context: Context<'_>, each: impl FnMut(&[u8], u16, u64)) -> Option<u64> {
    // SAFETY: the context is valid, and the format takes no arguments.
    let role = unsafe { api!(RedisModule_Call)(context.raw(), c"role".as_ptr(), c"".as_ptr()) };
    if role.is_null() {
        // ROLE has been renamed away. INFO is several times slower, but a module can always read it.
        return read_info(context, each);
    }
    let offset = read_role(Part(role), each);
    raw::free_call_reply(role);
    offset
}

/// Asks every replica to acknowledge all that came before this callback.
pub fn ask_for_acks(context: Context<'_>) {
    let (command, words) = (c"REPLCONF".as_ptr(), [c"GETACK".as_ptr(), c"*".as_ptr()]);
    // SAFETY: "A" keeps the command from the AOF, and each "c" takes a C string.
    unsafe {
        api!(RedisModule_Replicate)(context.raw(), command, c"Acc".as_ptr(), words[0], words[1])
    };
}

/// Sends `command number` to the replicas, and not to the AOF. It joins the stream when the callback ends.
pub fn send(context: Context<'_>, command: &CStr, number: i64) {
    // SAFETY: "A" keeps the command from the AOF, and "l" takes a long long.
    unsafe { api!(RedisModule_Replicate)(context.raw(), command.as_ptr(), c"Al".as_ptr(), number) };
}

/// A reply, or a part of one, which has not been freed. It is never null.
#[derive(Clone, Copy)]
struct Part(*mut RedisModuleCallReply);

impl Part {
    fn get(self, index: usize) -> Option<Self> {
        let element = raw::call_reply_array_element(self.0, index);
        (!element.is_null()).then_some(Self(element))
    }

    fn bytes(&self) -> &[u8] {
        let mut len = 0;
        let start = raw::call_reply_string_ptr(self.0, &mut len);
        if start.is_null() {
            return &[];
        }
        // SAFETY: the bytes live as long as the reply.
        unsafe { std::slice::from_raw_parts(start.cast(), len) }
    }
}

fn read_role(role: Part, mut each: impl FnMut(&[u8], u16, u64)) -> Option<u64> {
    // A replica has its primary's host here.
    let offset = u64::try_from(raw::call_reply_integer(role.get(1)?.0)).ok()?;
    let replicas = role.get(2)?;
    for replica in (0..).map_while(|index| replicas.get(index)) {
        let (host, port, acked) = (replica.get(0)?, replica.get(1)?, replica.get(2)?);
        each(host.bytes(), number(port.bytes()), number(acked.bytes()));
    }
    Some(offset)
}

fn read_info(context: Context<'_>, each: impl FnMut(&[u8], u16, u64)) -> Option<u64> {
    // SAFETY: the context is valid.
    let info = unsafe { api!(RedisModule_GetServerInfo)(context.raw(), c"replication".as_ptr()) };
    let field = |name: &str| {
        let name = CString::new(name).ok()?;
        // SAFETY: the INFO has not been freed, and the text is copied.
        unsafe {
            let text = api!(RedisModule_ServerInfoGetFieldC)(info, name.as_ptr());
            (!text.is_null()).then(|| CStr::from_ptr(text).to_string_lossy().into_owned())
        }
    };
    let offset = read_fields(field, each);
    // SAFETY: it is ours, and is not used again.
    unsafe { api!(RedisModule_FreeServerInfo)(context.raw(), info) };
    offset
}

fn read_fields(
    field: impl Fn(&str) -> Option<String>,
    mut each: impl FnMut(&[u8], u16, u64),
) -> Option<u64> {
    field("role").filter(|role| role == "master")?;
    for line in (0..).map_while(|index| field(&format!("slave{index}"))) {
        // From the end, since the host comes first and is whatever the replica announced.
        let value = |name| line.rsplit(',').find_map(|pair| pair.strip_prefix(name));
        if value("state=")? == "online" {
            let [host, port, acked] = ["ip=", "port=", "offset="].map(value);
            each(
                host?.as_bytes(),
                number(port?.as_bytes()),
                number(acked?.as_bytes()),
            );
        }
    }
    field("master_repl_offset")?.parse().ok()
}

/// A replica reports its own port and offset, so they may be out of range. They then read as 0.
fn number<T: FromStr + Default>(digits: &[u8]) -> T {
    let parsed = str::from_utf8(digits)
        .ok()
        .and_then(|text| text.parse().ok());
    parsed.unwrap_or_default()
}
