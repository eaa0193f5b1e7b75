//! URLs. The `redis` crate skips the parts that it does not know, such as `?db=2`, which other
//! libraries obey. Two programs would then take different locks from one URL.

use redis::{ConnectionAddr, ConnectionInfo, IntoConnectionInfo};
use url::Url;

use crate::error::{Error, Result};

/// Reads a URL as a client does: each part is honoured, or refused.
pub fn parse_url(text: &str) -> Result<ConnectionInfo> {
    let expected = || invalid("expected redis://, rediss:// or unix://");
    let url = redis::parse_redis_url(text).ok_or_else(expected)?;
    let info = url.clone().into_connection_info().map_err(invalid)?;
    let is_unix = matches!(info.addr(), ConnectionAddr::Unix(_));
    if url.fragment().is_some() && !matches!(info.addr(), ConnectionAddr::TcpTls { .. }) {
        return Err(invalid("a # must be percent-encoded"));
    }
    let has_path = !is_unix && !url.path().trim_matches('/').is_empty();
    let mut database = has_path.then(|| info.redis_settings().db());
    for (name, value) in url.query_pairs() {
        match &*name {
            "db" => {
                let number = (value.parse()).map_err(|_| invalid("db is not a database number"))?;
                if database.replace(number).is_some_and(|was| was != number) {
                    return Err(invalid("it names two databases"));
                }
            }
            "protocol" => {}
            "user" | "pass" if is_unix => {}
            // The name is not shown, since it may be a part of a password that has a bare `?`.
            _ => return Err(invalid("only db and protocol may follow the ?")),
        }
    }
    let settings = info.redis_settings().clone().set_db(database.unwrap_or(0));
    Ok(info.set_redis_settings(settings))
}

pub(crate) fn connection_info<T: IntoConnectionInfo>(address: T) -> Result<ConnectionInfo> {
    match url_text(&address) {
        Some(text) => parse_url(text),
        None => address.into_connection_info().map_err(invalid),
    }
}

/// The text of an address that is a URL. `IntoConnectionInfo` has no way to ask for it, and `Any`
/// cannot see a borrowed `&str`.
#[allow(unsafe_code)]
fn url_text<T>(address: &T) -> Option<&str> {
    let (kind, pointer) = (typeid::of::<T>(), std::ptr::from_ref(address));
    // SAFETY: each cast is to `T` itself, but for the lifetime of a `&str`, which outlives `address`.
    unsafe {
        if kind == typeid::of::<&str>() {
            Some(*pointer.cast::<&str>())
        } else if kind == typeid::of::<String>() {
            Some((*pointer.cast::<String>()).as_str())
        } else if kind == typeid::of::<Url>() {
            Some((*pointer.cast::<Url>()).as_str())
        } else {
            None
        }
    }
}

fn invalid(problem: impl std::fmt::Display) -> Error {
    Error::Invalid(format!("the URL is not valid: {problem}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn database(address: impl IntoConnectionInfo) -> i64 {
        connection_info(address).unwrap().redis_settings().db()
    }

    #[test]
    fn a_database_in_the_query_is_honoured_in_every_form_of_url() {
        let url = "redis://host?db=2";
        assert_eq!(database(url), 2);
        assert_eq!(database(url.to_owned()), 2);
        assert_eq!(database(Url::parse(url).unwrap()), 2);
        assert_eq!(database("redis://host/2?db=2&protocol=3"), 2);
        assert_eq!(database("unix:///socket?db=2&user=u&pass=p"), 2);
        assert_eq!(database(("host", 6379)), 0);
    }

    #[test]
    fn what_cannot_be_honoured_is_refused_without_showing_it() {
        for rest in [
            "/1?db=2",
            "?db=1&db=2",
            "?db=x",
            "?pass=secret",
            "?secret",
            "#secret",
        ] {
            let error = parse_url(&format!("redis://host{rest}")).unwrap_err();
            assert!(!error.to_string().contains("secret"), "{error}");
        }
    }
}
