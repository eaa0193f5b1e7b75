//! What must hold of each parser for any bytes at all. The fuzz targets check the same properties.
//! Each function returns whether its input was accepted.

// The paths are given because this file is also the root of the fuzzers' library.
#[path = "edits.rs"]
mod edits;
#[path = "journals.rs"]
mod journals;
#[path = "messages.rs"]
mod messages;
#[path = "../support/mod.rs"]
mod support;

pub use journals::journals;
pub use messages::{bus_messages, orders, reports};

use std::collections::BTreeSet;

use holdfast_core::format::{record, snapshot};
use holdfast_core::syntax::{
    self, Acquire, Break, Claim, History, Info, Observe, Release, Renew, Scan,
};
use holdfast_core::{
    Change, Engine, Error, Key, KeyEvent, Lock, ReadKey, Share, Token, UnixMs, limits,
};

/// The input is a command's words, separated by spaces. Every public command's parser gets them.
pub fn arguments(input: &[u8]) -> bool {
    let words: Vec<&[u8]> = input.split(|&byte| byte == b' ').collect();
    let (first, words) = (words[0], || words.iter().copied());
    let results = [
        Acquire::parse(words()).map(|(_, request)| within_limits(&request)),
        Acquire::parse_many(words()).map(|(keys, request)| {
            assert_eq!(str::from_utf8(first).unwrap().parse(), Ok(keys.len()));
            assert_eq!(BTreeSet::from_iter(&keys).len(), keys.len());
            assert!((1..=limits::KEYS).contains(&keys.len()));
            within_limits(&request);
        }),
        Renew::parse(words())
            .map(|(_, it)| assert!((1..=limits::DURATION_MS).contains(&it.lease.0))),
        Release::parse(words()).map(|(_, it)| {
            assert!(it.holds <= Some(limits::HOLDS));
            assert!(it.after.unwrap_or_default().0 <= limits::DURATION_MS);
        }),
        History::parse(words()).map(|(_, it)| {
            assert!(it.from <= it.to && (1..=limits::PAST_GRANTS).contains(&it.count))
        }),
        Observe::parse(words()).map(|(_, it)| {
            assert!(it.wait.0 <= limits::DURATION_MS && it.seen <= Some(Token::MAX))
        }),
        Claim::parse(words()).map(|(_, it)| assert!(it.token <= Some(Token::MAX))),
        Break::parse(words()).map(drop),
        Info::parse(words()).map(drop),
        Scan::parse(words()).map(|it| assert!(it.count >= 1)),
        syntax::contended(words()).map(|count| assert!(count >= 1)),
        syntax::check(words()).map(|(_, token)| assert!(token <= Token::MAX)),
        syntax::token_floor(words(), Token::MAX_FLOOR)
            .map(|it| assert!(it <= Some(Token::MAX_FLOOR))),
    ];
    for error in results.iter().filter_map(|result| result.clone().err()) {
        let text = Error::from(error).to_string();
        assert!(
            text.len() < 512 && text.bytes().all(|byte| (b' '..=b'~').contains(&byte)),
            "{text:?}"
        );
    }
    results.iter().any(Result::is_ok)
}

fn within_limits(Acquire { owner, terms, .. }: &Acquire<'_>) {
    assert!((1..=limits::OWNER_BYTES).contains(&owner.len()) && *owner != b"*");
    assert!((1..=limits::DURATION_MS).contains(&terms.lease.0));
    assert!(terms.wait.0.max(terms.linger.unwrap_or_default().0) <= limits::DURATION_MS);
    assert!(
        terms
            .holds
            .is_none_or(|holds| (1..=limits::HOLDS).contains(&holds))
    );
    let Share { limit, weight } = terms.share;
    assert!(limit.number() as usize <= limits::HOLDERS);
    assert!((1..=limit.number().max(1)).contains(&weight));
}

/// The input is a run of frames: a one-byte owner, a length, and a record. Whatever is replayed, the
/// lock must stay one that the server can save and load again.
pub fn records(mut input: &[u8]) -> bool {
    let (mut engine, mut key) = (Engine::default(), LoneKey(None));
    let mut accepted = false;
    while let [owner, len, rest @ ..] = input {
        let bytes;
        (bytes, input) = rest.split_at(rest.len().min(usize::from(*len)));
        let Ok(change) = record::decode(std::slice::from_ref(owner), bytes) else {
            continue;
        };
        assert_eq!(record::encode(&change).as_bytes(), bytes);
        engine.replay(&mut key, change);
        accepted = true;
        // As when the key closes.
        key.0.take_if(|lock| lock.is_empty());
        if let Some(lock) = &key.0 {
            let (_, highest) =
                snapshot::decode(&snapshot::encode(lock), Token::MAX).expect("it loads");
            assert!(highest <= engine.floor());
        }
    }
    accepted
}

/// The input is a snapshot, as RESTORE would pass it.
pub fn snapshots(input: &[u8]) -> bool {
    let Ok((lock, highest)) = snapshot::decode(input, Token::MAX_RESTORED) else {
        return false;
    };
    assert_eq!(snapshot::encode(&lock), input);
    assert!(highest <= Token::MAX_RESTORED);
    for holder in lock.holders() {
        assert!(holder.grant.limit.allows(lock.weight()) && holder.grant.token <= highest);
        assert!(lock.all_of(holder.owner).any(|other| other == holder));
        assert_eq!(lock.holder_of(holder.grant.token), Some(holder));
    }
    true
}

struct LoneKey(Option<Lock>);

impl ReadKey for LoneKey {
    fn lock(&self) -> Option<&Lock> {
        self.0.as_ref()
    }
}

impl Key for LoneKey {
    fn edit<T>(&mut self, edit: impl FnOnce(&mut Lock) -> T) -> Option<T> {
        self.0.as_mut().map(edit)
    }

    fn create(&mut self, lock: Lock) {
        self.0 = Some(lock);
    }

    fn expire_at(&mut self, deadline: UnixMs) {
        let holders = self.0.iter().flat_map(Lock::holders);
        assert_eq!(
            Some(deadline),
            holders.map(|holder| holder.grant.deadline).max()
        );
    }

    fn expiry(&self) -> Option<UnixMs> {
        self.0.as_ref()?.last_deadline()
    }

    fn replicate(&mut self, _: &Change<'_>) {
        unreachable!("a replay passes on its own command");
    }

    fn replicate_command(&mut self, _: &Change<'_>) {}

    fn announce(&mut self, _: Option<KeyEvent>) {}
}
