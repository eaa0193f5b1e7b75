//! A grant as text, in the form that docs/clients.md gives for every language.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64;

use super::commands::{Subject, millis};

#[derive(Debug, PartialEq)]
pub struct Ticket {
    pub lease: Duration,
    pub subject: Subject,
    pub tokens: Vec<u64>,
}

impl Ticket {
    pub fn to_text(&self) -> String {
        let owner = BASE64.encode(&self.subject.owner);
        let keys = self.subject.keys.iter().zip(&self.tokens);
        let keys = keys.map(|(key, token)| format!(":{}:{token}", BASE64.encode(key)));
        format!(
            "holdfast1:{}:{owner}{}",
            millis(self.lease),
            String::from_iter(keys)
        )
    }

    pub fn parse(text: &str) -> Option<Self> {
        let fields: Vec<_> = text.trim().split(':').collect();
        let ["holdfast1", lease, owner, pairs @ ..] = &fields[..] else {
            return None;
        };
        let pair = |pair: &[&str]| {
            let token: u64 = pair.get(1)?.parse().ok()?;
            Some((BASE64.decode(pair[0]).ok()?, token))
        };
        let (keys, tokens): (Vec<_>, Vec<_>) = pairs.chunks(2).map(pair).collect::<Option<_>>()?;
        let owner = BASE64.decode(owner).ok()?;
        (!keys.is_empty()).then_some(Self {
            lease: Duration::from_millis(lease.parse().ok()?),
            subject: Subject { keys, owner },
            tokens,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_bytes_survive_the_text() {
        let (keys, owner) = (vec![b"a:b".to_vec(), vec![0xfb, 0xff]], b"me".to_vec());
        let ticket = Ticket {
            lease: Duration::from_secs(9),
            subject: Subject { keys, owner },
            tokens: vec![7, 8],
        };
        assert_eq!(ticket.to_text(), "holdfast1:9000:bWU:YTpi:7:-_8:8");
        assert_eq!(Ticket::parse(&ticket.to_text()), Some(ticket));
    }

    #[test]
    fn a_damaged_text_is_refused() {
        for rest in [
            "2:9:bWU:aw:7",
            "1:9:bWU",
            "1:9:bWU:aw",
            "1:x:bWU:aw:7",
            "1:9:b!:aw:7",
        ] {
            assert_eq!(Ticket::parse(&format!("holdfast{rest}")), None, "{rest}");
        }
    }
}
