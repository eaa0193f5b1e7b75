//! Keys and times on the command line.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::time::Duration;

use clap::builder::{OsStringValueParser, TypedValueParser};

use crate::output::{Name, text};

pub fn key() -> impl TypedValueParser<Value = Name> {
    OsStringValueParser::new().try_map(|word| {
        let lower = word.to_string_lossy().to_lowercase();
        let (scheme, rest) = lower.split_once("://").unwrap_or_default();
        let is_url = ["redis", "valkey", "sentinel", "unix"]
            .iter()
            .any(|it| scheme.contains(it));
        match is_url
            && ["@", "pass=", "password="]
                .iter()
                .any(|it| rest.contains(it))
        {
            true => Err("this is a URL, which belongs after --url"),
            false => Ok(Name(word.into_vec())),
        }
    })
}

/// `500ms`, `1.5s`, `2 min`, `1h30m`, or a number of seconds.
pub fn duration(word: &str) -> Result<Duration, &'static str> {
    const LONGEST: Duration = Duration::from_secs(366 * 24 * 60 * 60);
    let duration = match word.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        // In lower case, so that 5M is five minutes and not five months.
        Err(_) => humantime::parse_duration(&word.to_lowercase()).ok(),
    };
    (duration.filter(|&duration| duration <= LONGEST))
        .ok_or("expected a time such as 500ms, 30s, 5m or 1h30m, of at most 366 days")
}

/// A word of the command line that is safe to print, even if it is a URL in the wrong place.
pub fn harmless(word: OsString) -> String {
    let word = text(word.as_bytes());
    let option = word.split_once('=').filter(|_| word.starts_with("--"));
    let value = option.map_or(word.as_str(), |(_, value)| value);
    if !["://", "@", "pass="].iter().any(|s| value.contains(s)) {
        return word;
    }
    option.map_or("<URL>".to_owned(), |(name, _)| format!("{name}=<URL>"))
}
