//! Keys, owners and user names as the log shows them.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use redis_module::RedisValue;

use crate::binding::{Context, version};

/// Three texts of this many bytes and the rest of a line stay within the server's 1,024.
const LONGEST: usize = 240;

static IS_HIDDEN: AtomicBool = AtomicBool::new(true);

/// Where CONFIG has been renamed away, a server that has the setting is taken to have it on.
pub fn read_setting(context: Context<'_>) {
    let is_hidden = match context.call("CONFIG", &[b"GET", b"hide-user-data-from-log"]) {
        Some(RedisValue::Array(pair)) => pair.contains(&RedisValue::SimpleString("yes".into())),
        _ => version::number() >= version::of(7, 4, 0),
    };
    IS_HIDDEN.store(is_hidden, Relaxed);
}

/// In quotes, which redis-cli reads back as the same bytes. Dots follow a text that was cut.
pub(super) fn for_log(bytes: &[u8]) -> String {
    if IS_HIDDEN.load(Relaxed) {
        return "*redacted*".into();
    }
    let mut text = String::new();
    // No character is longer than four bytes, so this is enough to pass the limit.
    for chunk in bytes[..bytes.len().min(LONGEST + 4)].utf8_chunks() {
        let valid = chunk.valid().chars().map(shown);
        let invalid = chunk
            .invalid()
            .iter()
            .map(|it| it.escape_ascii().to_string());
        for piece in valid.chain(invalid) {
            if text.len() >= LONGEST {
                return format!("\"{text}\"...");
            }
            text += &piece;
        }
    }
    format!("\"{text}\"")
}

fn shown(character: char) -> String {
    let text = String::from(character);
    // After a letter, Rust escapes only what cannot be printed. It would escape an accent on its own.
    let after_letter = format!("a{text}");
    if !character.is_ascii() && after_letter.escape_debug().eq(after_letter.chars()) {
        text
    } else {
        text.as_bytes().escape_ascii().to_string()
    }
}
