//! The examples of docs/rust.md. `make test-manual` checks that the page still agrees with them.

use std::cell::RefCell;

use holdfast_client::Result;
use holdfast_testkit::Server;

#[derive(Default)]
struct Store(RefCell<Vec<u64>>);

impl Store {
    fn write(&self, _page: &str, token: u64) {
        self.0.borrow_mut().push(token);
    }
}

fn assert_released_once(server: &Server) {
    assert_eq!(server.connect().info_int("lock_releases"), 1);
}

#[test]
fn the_blocking_example_writes_each_page_under_one_token() -> Result<()> {
    let (server, store, pages) = (Server::start(), Store::default(), ["one", "two"]);
    let url = server.url();

    let client = holdfast_client::Client::open(url)?;
    let guard = client.lock("lock:report").acquire()?;
    for page in pages {
        guard.check()?; // fails once the lock is lost
        store.write(page, guard.token());
    }
    guard.release()?; // dropping releases too, but cannot report a loss

    assert!(matches!(store.0.borrow()[..], [first, second] if first == second));
    assert_released_once(&server);
    Ok(())
}

#[cfg(feature = "tokio")]
#[tokio::test]
async fn the_tokio_example_releases_when_its_work_is_done() -> Result<()> {
    let (server, store) = (Server::start(), Store::default());
    let url = server.url();
    let write_report = async |token| store.write("report", token);

    let client = holdfast_client::tokio::Client::open(url)?;
    let guard = client.lock("lock:report").acquire().await?;
    tokio::select! {
        () = write_report(guard.token()) => guard.release().await?,
        loss = guard.lost() => return Err(loss.into()),
    }

    assert_eq!(store.0.borrow().len(), 1);
    assert_released_once(&server);
    Ok(())
}
