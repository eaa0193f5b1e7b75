//! What the replies to one attempt mean.

use redis::{RedisError, RedisResult, Value};

use crate::error::{Error, Result, lacks_replicas, may_have_taken_effect, may_pass};

/// Why one attempt failed.
pub enum Failure {
    Redis(RedisError),
    Unconfirmed(u32),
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
            Self::Unconfirmed(_) => Some("UNCONFIRMED"),
            Self::KeysApart => Some("TRYAGAIN"),
            Self::NotQueued | Self::Cancelled => None,
        }
    }

    pub fn is_for_replicas(&self) -> bool {
        match self {
            Self::Redis(error) => lacks_replicas(error),
            other => matches!(other, Self::Unconfirmed(_)),
        }
    }

    pub fn into_error(self, address: String, required: u32) -> Error {
        let unreachable = |cause: &str| Error::Unreachable {
            address: address.clone(),
            cause: cause.to_owned(),
        };
        match self {
            Self::Redis(error) => Error::from_redis(error, address),
            Self::Unconfirmed(confirmed) => Error::Unconfirmed {
                confirmed,
                required,
            },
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
    some_succeeded && errors(replies).all(may_pass) || errors(replies).any(may_have_taken_effect)
}

/// The replies to the commands of one request, or the error that stands for them all.
pub fn all_or_error(replies: Vec<RedisResult<Value>>) -> Result<Vec<Value>, Failure> {
    let redirected = errors(&replies).filter(|error| error.redirect_node().is_some());
    if (1..replies.len()).contains(&redirected.count()) {
        // Following the redirect would ask the other node for keys that are still here.
        return Err(Failure::KeysApart);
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
            (&["-UNCONFIRMED x"], true),
            (&["-UNBLOCKED x"], true),
            (&[":0", "-TRYAGAIN x"], true),
        ] {
            assert_eq!(leaves_doubt(&replies(lines)), doubt, "{lines:?}");
        }
    }

    #[test]
    fn a_redirection_is_followed_only_if_all_the_keys_have_moved() {
        let failure = |lines| all_or_error(replies(lines)).err().unwrap();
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
