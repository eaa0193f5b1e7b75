//! What the replies to one attempt mean.

use redis::{RedisError, RedisResult, Value};

use crate::error::{Error, Result, lacks_replicas, may_have_taken_effect, may_pass};

/// Why one attempt failed.
pub enum Failure {
    Redis(RedisError),
    /// A slot is moving, and the keys are on both its nodes.
    KeysApart,
    NotQueued,
    Cancelled,
}

impl From<RedisError> for Failure {
    fn from(error: RedisError) -> Self {
        Self::Redis(error)
    }
}

impl Failure {
    pub fn code(&self) -> Option<&str> {
        match self {
            Self::Redis(error) => error.code(),
            Self::KeysApart => Some("TRYAGAIN"),
            Self::NotQueued | Self::Cancelled => None,
        }
    }

    pub fn is_for_replicas(&self) -> bool {
        matches!(self, Self::Redis(error) if lacks_replicas(error))
    }

    pub fn into_error(self, address: String) -> Error {
        let unreachable = |cause: &str| Error::Unreachable {
            address: address.clone(),
            cause: cause.to_owned(),
        };
        match self {
            Self::Redis(error) => Error::from_redis(error, address),
            Self::KeysApart => unreachable("only some of the keys have moved to another node"),
            Self::NotQueued => unreachable("the wait is no longer in the queue"),
            Self::Cancelled => Error::Cancelled,
        }
    }
}

fn errors(replies: &[RedisResult<Value>]) -> impl Iterator<Item = &RedisError> {
    replies.iter().filter_map(|reply| reply.as_ref().err())
}

/// Whether these replies will have the request sent again, although a part of it may have run.
pub fn leaves_doubt(replies: &[RedisResult<Value>]) -> bool {
    let some_succeeded = (1..replies.len()).contains(&errors(replies).count());
    errors(replies).all(may_pass) && (some_succeeded || errors(replies).any(may_have_taken_effect))
}

/// The replies to the commands of one request, or the error that stands for them all.
/// For a release, that is an error which may pass, so that no key is left held.
pub fn all_or_error(
    replies: Vec<RedisResult<Value>>,
    releases: bool,
) -> Result<Vec<Value>, Failure> {
    let redirected = errors(&replies).filter(|error| error.redirect_node().is_some());
    if (1..replies.len()).contains(&redirected.count()) {
        // Following the redirect would ask the other node for keys that are still here.
        return Err(Failure::KeysApart);
    }
    if releases && let Some(error) = errors(&replies).find(|error| may_pass(error)) {
        return Err(error.clone().into());
    }
    Ok(replies.into_iter().collect::<RedisResult<_>>()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn replies(lines: &[&str]) -> Vec<RedisResult<Value>> {
        let reply = |line| redis::parse_redis_value(format!("{line}\r\n").as_bytes());
        lines
            .iter()
            .map(|line| reply(line).unwrap().extract_error())
            .collect()
    }

    #[test]
    fn only_a_write_that_may_have_run_and_will_be_repeated_leaves_doubt() {
        for (lines, doubt) in [
            (&[":0"][..], false),
            (&["-READONLY x"], false),
            (&["-NOQUORUM x"], false),
            (&[":0", "-NOTHELD x"], false),
            (&["-UNCONFIRMED x", "-NOTHELD x"], false),
            (&["-UNCONFIRMED x"], true),
            (&["-UNBLOCKED x"], true),
            (&[":0", "-TRYAGAIN x"], true),
        ] {
            assert_eq!(leaves_doubt(&replies(lines)), doubt, "{lines:?}");
        }
    }

    #[test]
    fn a_key_that_is_gone_ends_a_renewal_but_not_the_release_of_the_others() {
        for (releases, code) in [(false, "NOTHELD"), (true, "UNCONFIRMED")] {
            let outcome = all_or_error(replies(&["-NOTHELD x", "-UNCONFIRMED x"]), releases);
            assert_eq!(outcome.err().unwrap().code(), Some(code));
        }
    }

    #[test]
    fn a_redirection_is_followed_only_if_all_the_keys_have_moved() {
        let failure = |lines| all_or_error(replies(lines), false).err().unwrap();
        assert_eq!(
            failure(&["-ASK 1 :7000", "-ASK 1 :7000"]).code(),
            Some("ASK")
        );
        assert!(matches!(
            failure(&[":1", "-ASK 1 :7000"]),
            Failure::KeysApart
        ));
    }
}
