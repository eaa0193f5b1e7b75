//! The tokio client, with a task for each order.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;
use std::{future, process, thread};

use holdfast_client::tokio::{Client, Tokio, Watcher};
use holdfast_client::{Error, Result};
use serde_json::{Value, json};
use tokio::sync::Mutex;
use tokio::task::AbortHandle;
use tokio::time::sleep;

use crate::protocol::{self, Guards, Order, nothing};

#[derive(Default)]
struct Driver {
    client: std::sync::Mutex<Option<Client>>,
    guards: Guards<Tokio>,
    watchers: Mutex<HashMap<String, Arc<Mutex<Watcher>>>>,
}

pub fn serve() -> ! {
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    let runtime = runtime.enable_all().build().expect("a runtime starts");
    let tasks = runtime.handle().clone();
    thread::spawn(move || runtime.block_on(future::pending::<()>()));

    let driver = Arc::new(Driver::default());
    let mut cancellable = None;
    for order in protocol::orders() {
        let (id, is_cancellable) = (order.id, order.cancellable);
        let (driver, to_cancel) = (Arc::clone(&driver), cancellable.clone());
        let task = tasks.spawn(async move { driver.obey(&order, to_cancel).await });
        if is_cancellable {
            cancellable = Some(task.abort_handle());
        }
        tasks.spawn(async move {
            let outcome = task
                .await
                .unwrap_or_else(|error| match error.is_cancelled() {
                    true => Err(Error::Cancelled),
                    false => process::abort(),
                });
            protocol::reply(id, outcome);
        });
    }
    process::exit(0)
}

impl Driver {
    async fn obey(&self, order: &Order, to_cancel: Option<AbortHandle>) -> Result<Value> {
        let (guards, name) = (&self.guards, &order.grant);
        let client = || {
            (self.client.lock().unwrap().clone())
                .ok_or_else(|| Error::Invalid("not connected".into()))
        };
        match order.op.as_str() {
            "connect" => Ok(nothing(
                self.client.lock().unwrap().replace(order.connect()?),
            )),
            "acquire" => {
                let guard = order.lock(&client()?).acquire_within(order.wait()).await?;
                Ok(guards.keep(name, guard))
            }
            "cancel" => Ok(nothing(to_cancel.inspect(AbortHandle::abort))),
            "reenter" => {
                let inner = match order.shared {
                    true => guards.get(name)?.reenter().await?,
                    false => guards.get(name)?.reenter_exclusive().await?,
                };
                Ok(guards.keep(&order.new_name, inner))
            }
            "renew" => {
                let guard = guards.get(name)?;
                guard
                    .renew(order.lease())
                    .await
                    .map(|()| protocol::status(&guard))
            }
            "downgrade" => guards.get(name)?.downgrade().await.map(nothing),
            "release" => loop {
                match guards.take(name)? {
                    Some(guard) => break guard.release().await.map(nothing),
                    None => sleep(Duration::from_millis(1)).await,
                }
            },
            "status" => Ok(protocol::status(&*guards.get(name)?)),
            "await_loss" => {
                let (sender, loss) = tokio::sync::oneshot::channel();
                guards
                    .get(name)?
                    .on_loss(move |loss| sender.send(loss).unwrap());
                loss.await.map(nothing).map_err(|_| Error::Cancelled)
            }
            "export" => Ok(json!({"text": guards.get(name)?.export()?})),
            "resume" => Ok(guards.keep(name, client()?.resume(&order.text).await?)),
            "holders" => Ok(protocol::holders(&client()?.holders(&order.key).await?)),
            "next_leader" => {
                let fresh = Arc::new(Mutex::new(client()?.watch(&order.key)));
                let key = order.key.clone();
                let watcher = Arc::clone(self.watchers.lock().await.entry(key).or_insert(fresh));
                Ok(protocol::holder(
                    watcher.lock().await.next_leader().await?.as_ref(),
                ))
            }
            _ => Err(protocol::unknown(order)),
        }
    }
}
