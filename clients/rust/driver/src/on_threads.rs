//! The blocking client, with a thread for each order.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;
use std::{process, thread};

use holdfast_client::{Blocking, Client, Error, Result, Watcher};
use serde_json::{Value, json};

use crate::protocol::{self, Guards, Order, nothing};

#[derive(Default)]
struct Driver {
    client: Mutex<Option<Client>>,
    guards: Guards<Blocking>,
    watchers: Mutex<HashMap<String, Arc<Mutex<Watcher>>>>,
}

pub fn serve() -> ! {
    let driver = Arc::new(Driver::default());
    let mut cancel = Arc::<AtomicBool>::default();
    for order in protocol::orders() {
        if order.cancellable {
            cancel = Arc::default();
        }
        let (driver, cancel) = (Arc::clone(&driver), Arc::clone(&cancel));
        thread::spawn(move || protocol::reply(order.id, driver.obey(&order, cancel)));
    }
    process::exit(0)
}

impl Driver {
    fn obey(&self, order: &Order, cancel: Arc<AtomicBool>) -> Result<Value> {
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
                let cancel = order.cancellable.then_some(cancel).into_iter();
                let lock = cancel.fold(order.lock(&client()?), |lock, flag| lock.cancel_on(flag));
                Ok(guards.keep(name, lock.acquire_within(order.wait())?))
            }
            "cancel" => Ok(nothing(cancel.swap(true, Ordering::SeqCst))),
            "reenter" if order.shared => {
                Ok(guards.keep(&order.new_name, guards.get(name)?.reenter()?))
            }
            "reenter" => Ok(guards.keep(&order.new_name, guards.get(name)?.reenter_exclusive()?)),
            "renew" => {
                let guard = guards.get(name)?;
                guard
                    .renew(order.lease())
                    .map(|()| protocol::status(&guard))
            }
            "downgrade" => guards.get(name)?.downgrade().map(nothing),
            "release" => loop {
                match guards.take(name)? {
                    Some(guard) => break guard.release().map(nothing),
                    None => thread::sleep(Duration::from_millis(1)),
                }
            },
            "status" => Ok(protocol::status(&*guards.get(name)?)),
            "await_loss" => {
                let (sender, loss) = mpsc::channel();
                guards
                    .get(name)?
                    .on_loss(move |loss| sender.send(loss).unwrap());
                loss.recv().map(nothing).map_err(|_| Error::Cancelled)
            }
            "export" => Ok(json!({"text": guards.get(name)?.export()?})),
            "resume" => Ok(guards.keep(name, client()?.resume(&order.text)?)),
            "holders" => Ok(protocol::holders(&client()?.holders(&order.key)?)),
            "next_leader" => {
                let fresh = Arc::new(Mutex::new(client()?.watch(&order.key)));
                let key = order.key.clone();
                let watcher = Arc::clone(self.watchers.lock().unwrap().entry(key).or_insert(fresh));
                Ok(protocol::holder(
                    watcher.lock().unwrap().next_leader()?.as_ref(),
                ))
            }
            _ => Err(protocol::unknown(order)),
        }
    }
}
