//! Replies as plain values that compare with numbers and strings.

use std::fmt;

/// A server's reply. Each accessor panics, showing the reply, when the reply is of another kind.
#[derive(Clone, PartialEq)]
pub enum Reply {
    Nil,
    Int(i64),
    Status(String),
    Bulk(Vec<u8>),
    /// Also a RESP3 set or push.
    Array(Vec<Reply>),
    Map(Vec<(Reply, Reply)>),
    Error {
        code: String,
        text: String,
    },
    /// A RESP3 double, boolean or big number, as it was sent.
    Other(String),
}

impl Reply {
    pub fn is_nil(&self) -> bool {
        *self == Self::Nil
    }

    #[track_caller]
    pub fn int(&self) -> i64 {
        match self {
            Self::Int(number) => *number,
            _ => panic!("expected an integer, got {self:?}"),
        }
    }

    #[track_caller]
    pub fn bytes(&self) -> &[u8] {
        match self {
            Self::Bulk(bytes) => bytes,
            Self::Status(text) => text.as_bytes(),
            _ => panic!("expected a string, got {self:?}"),
        }
    }

    #[track_caller]
    pub fn text(&self) -> String {
        String::from_utf8_lossy(self.bytes()).into_owned()
    }

    #[track_caller]
    pub fn items(&self) -> &[Reply] {
        match self {
            Self::Array(items) => items,
            _ => panic!("expected an array, got {self:?}"),
        }
    }

    /// An array of strings.
    #[track_caller]
    pub fn texts(&self) -> Vec<String> {
        self.items().iter().map(Self::text).collect()
    }

    /// A field of a RESP3 map, or of the flat array that stands for one in RESP2.
    #[track_caller]
    pub fn get(&self, name: &str) -> Option<&Reply> {
        match self {
            Self::Map(pairs) => pairs.iter().find(|pair| pair.0 == name).map(|pair| &pair.1),
            _ => self
                .items()
                .chunks(2)
                .find(|pair| pair[0] == name)
                .map(|pair| &pair[1]),
        }
    }

    #[track_caller]
    pub fn field(&self, name: &str) -> &Reply {
        match self.get(name) {
            Some(value) => value,
            None => panic!("expected the field {name} in {self:?}"),
        }
    }

    /// The first word of an error reply.
    pub fn error_code(&self) -> Option<&str> {
        match self {
            Self::Error { code, .. } => Some(code),
            _ => None,
        }
    }

    /// Asserts that this is an error with the given code, and returns the text after the code.
    #[track_caller]
    pub fn expect_error(&self, expected: &str) -> String {
        match self {
            Self::Error { code, text } if code == expected => text.clone(),
            _ => panic!("expected the error {expected}, got {self:?}"),
        }
    }
}

impl PartialEq<i64> for Reply {
    fn eq(&self, number: &i64) -> bool {
        *self == Self::Int(*number)
    }
}

impl PartialEq<&str> for Reply {
    fn eq(&self, text: &&str) -> bool {
        matches!(self, Self::Bulk(_) | Self::Status(_)) && self.bytes() == text.as_bytes()
    }
}

impl fmt::Debug for Reply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Nil => write!(f, "(nil)"),
            Self::Int(number) => write!(f, "{number}"),
            Self::Status(text) => write!(f, "{text}"),
            Self::Bulk(bytes) => write!(f, "\"{}\"", bytes.escape_ascii()),
            Self::Array(items) => f.debug_list().entries(items).finish(),
            Self::Map(pairs) => f
                .debug_map()
                .entries(pairs.iter().map(|(k, v)| (k, v)))
                .finish(),
            Self::Error { code, text } => write!(f, "(error) {code} {text}"),
            Self::Other(line) => f.write_str(line),
        }
    }
}
