//! The thread that answers questions about the history, so that the server's never waits for a file.

use std::sync::OnceLock;
use std::sync::mpsc::{SyncSender, TrySendError, sync_channel};
use std::time::Duration;

use holdfast_core::journal::history::{Story, trade};
use holdfast_core::syntax::History;
use holdfast_core::{Error, KeyRef, UnixMs};

use super::{archive, shared};

const MOST_WAITING: usize = 64;
/// A lower `lock.history-mb` takes effect within this time.
const TRIM_EVERY: Duration = Duration::from_secs(1);

/// It is run on the server's thread, with an error, if there is no room for it.
type Question = Box<dyn FnOnce(Result<Reader, Error>) + Send>;

static QUESTIONS: OnceLock<SyncSender<Question>> = OnceLock::new();

/// Only the history's thread has one.
pub struct Reader(());

pub fn start() {
    QUESTIONS.get_or_init(|| {
        let (sender, questions) = sync_channel::<Question>(MOST_WAITING);
        shared::spawn("lock-history", move || {
            match questions.recv_timeout(TRIM_EVERY) {
                Ok(question) => question(Ok(Reader(()))),
                Err(_) => _ = archive::get().inspect(|it| it.trim()),
            }
        });
        sender
    });
}

/// The journal must be open.
pub fn ask(question: impl FnOnce(Result<Reader, Error>) + Send + 'static) {
    let questions = QUESTIONS.get().expect("it starts with the journal");
    if let Err(TrySendError::Full(question) | TrySendError::Disconnected(question)) =
        questions.try_send(Box::new(question))
    {
        question(Err(Error::HistoryIsBusy));
    }
}

impl Reader {
    pub fn search(
        self,
        (name, request): (KeyRef<'_>, History),
        now: UnixMs,
        is_wanted: impl Fn() -> bool,
    ) -> Result<Story, Error> {
        let search = shared::read_journal(|contents| contents.search(name, request, now));
        let mut search = search.map_err(failed)?;
        archive::get().inspect(|archive| search.read_all(archive, is_wanted));
        Ok(search.finish())
    }

    /// A primary's side of a trade.
    pub fn trade(self, offer: &[u8]) -> Result<Vec<u8>, Error> {
        let since = shared::with(|node| node.unbroken_since()).flatten();
        let reply = trade::answer(archive::get().ok_or(Error::NoHistory)?, since, offer);
        Ok(reply.map_err(failed)?.bytes)
    }
}

fn failed(why: impl ToString) -> Error {
    Error::HistoryUnreadable(why.to_string().into())
}
