//! A loopback TCP proxy whose link a test can stall, cut, or make delay requests and lose replies.

use std::io::{self, Read, Write};
use std::net::{IpAddr, Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, Weak};
use std::thread;

use crate::Port;

/// Each node of a group connects from a loopback address of its own, by which proxies tell them apart.
pub fn source_address(node: usize) -> Ipv4Addr {
    Ipv4Addr::new(127, 0, 1, u8::try_from(node + 1).expect("a small group"))
}

/// Forwards its own port to another. Dropping it closes every connection.
pub struct Proxy {
    port: Port,
    link: Arc<Link>,
}

#[derive(Default)]
struct Link {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    upstream: u16,
    faults: Faults,
    replies_dropped: u64,
    is_delaying: bool,
    flows: Vec<Weak<Flow>>,
    /// Rises at each cut, so that bytes held from before it are never delivered.
    generation: u64,
    stopped: bool,
}

#[derive(Default)]
struct Faults {
    cut: bool,
    stalled: bool,
    stalled_ways: Vec<(Ipv4Addr, Direction)>,
    drop_next_reply: bool,
    reply_loss: f64,
    /// The reply to the next request that has these bytes in it is lost.
    marked: Option<(Vec<u8>, Loss)>,
    /// The next request that has these bytes in it is held back for as long as this is set.
    to_delay: Option<Vec<u8>>,
}

/// One client's connection and its twin to the server.
struct Flow {
    client: TcpStream,
    server: TcpStream,
    source: IpAddr,
    generation: u64,
    next_reply: Mutex<Option<Loss>>,
    /// Nothing passes either way, not even a close.
    silent: AtomicBool,
}

/// What becomes of a connection when its reply is lost.
#[derive(Clone, Copy, Debug, PartialEq, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Loss {
    Closed,
    Silent,
}

/// Which way bytes pass through a proxy.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Direction {
    /// From the end that connected.
    Request,
    Reply,
}

impl Proxy {
    /// Starts forwarding to the loopback port `upstream`.
    pub fn start(upstream: u16) -> Self {
        let proxy = Self::without_upstream();
        proxy.forward_to(upstream);
        proxy
    }

    /// For a server that must be told the proxy's port before its own is known.
    pub(crate) fn without_upstream() -> Self {
        let port = Port::reserve();
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port.number()));
        let listener = listener.expect("a reserved port is free");
        let link = Arc::new(Link::default());
        let acceptor = Arc::clone(&link);
        thread::spawn(move || acceptor.accept(&listener));
        Self { port, link }
    }

    /// Sends new connections to another loopback port.
    pub fn forward_to(&self, upstream: u16) {
        self.link.state().upstream = upstream;
    }

    pub fn port(&self) -> u16 {
        self.port.number()
    }

    pub fn url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.port())
    }

    /// Holds all bytes back and closes nothing, as a network partition does.
    pub fn stall(&self) {
        self.link.state().faults.stalled = true;
    }

    /// Like [`stall`](Self::stall), for the connections that come from one address.
    pub fn stall_from(&self, source: Ipv4Addr) {
        self.stall_only(vec![
            (source, Direction::Request),
            (source, Direction::Reply),
        ]);
    }

    /// Stalls these directions of the connections from these addresses, in place of earlier ones.
    pub fn stall_only(&self, ways: Vec<(Ipv4Addr, Direction)>) {
        self.link.state().faults.stalled_ways = ways;
        self.link.changed.notify_all();
    }

    /// Closes the present connections from one address. It may connect again.
    pub fn close_from(&self, source: Ipv4Addr) {
        let state = self.link.state();
        let flows = state.flows.iter().filter_map(Weak::upgrade);
        flows
            .filter(|flow| flow.source == source)
            .for_each(|flow| flow.close());
    }

    /// Closes every connection, discards what a stall held back, and closes new connections at once.
    pub fn cut(&self) {
        let mut state = self.link.state();
        state.faults.cut = true;
        state.generation += 1;
        for flow in state.flows.drain(..).filter_map(|flow| flow.upgrade()) {
            flow.close();
        }
        self.link.changed.notify_all();
    }

    /// Closes the connection that carries the next reply, which its client never sees.
    pub fn drop_next_reply(&self) {
        self.link.state().faults.drop_next_reply = true;
    }

    /// Delivers the next request that has `word` in it, and loses its reply.
    pub fn lose_reply_to(&self, word: &str, loss: Loss) {
        self.link.state().faults.marked = Some((word.into(), loss));
    }

    /// Holds back the next request that has `word` in it, and all that follows on its connection,
    /// until [`heal`](Self::heal). It is then delivered even if its client has closed the connection.
    pub fn delay_request(&self, word: &str) {
        self.link.state().faults.to_delay = Some(word.into());
    }

    /// Whether a [delayed request](Self::delay_request) has come, and has not yet been delivered.
    pub fn is_delaying(&self) -> bool {
        self.link.state().is_delaying
    }

    /// The present connections stay open at both ends, and never carry anything again. New ones work.
    pub fn silence_connections(&self) {
        let state = self.link.state();
        let flows = state.flows.iter().filter_map(Weak::upgrade);
        flows.for_each(|flow| flow.silent.store(true, SeqCst));
    }

    /// Does to each reply to a client, with this probability, what [`drop_next_reply`](Self::drop_next_reply) does.
    pub fn drop_replies(&self, probability: f64) {
        self.link.state().faults.reply_loss = probability;
    }

    pub fn replies_dropped(&self) -> u64 {
        self.link.state().replies_dropped
    }

    /// Ends every fault. What a stall held back is delivered.
    pub fn heal(&self) {
        self.link.state().faults = Faults::default();
        self.link.changed.notify_all();
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.cut();
        self.link.state().stopped = true;
        // Only a connection wakes the thread that accepts.
        let _ = TcpStream::connect((Ipv4Addr::LOCALHOST, self.port()));
    }
}

impl Link {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("no proxy thread panics")
    }

    fn accept(self: Arc<Self>, listener: &TcpListener) {
        for client in listener.incoming().flatten() {
            let mut state = self.state();
            if state.stopped {
                return;
            }
            if !state.faults.cut
                && let Ok(flow) = Flow::open(client, &state)
            {
                state.flows.retain(|flow| flow.strong_count() > 0);
                state.flows.push(Arc::downgrade(&flow));
                for direction in [Direction::Request, Direction::Reply] {
                    let (link, flow) = (Arc::clone(&self), Arc::clone(&flow));
                    thread::spawn(move || link.pump(&flow, direction));
                }
            }
        }
    }

    fn pump(&self, flow: &Flow, direction: Direction) {
        let (mut from, mut to) = match direction {
            Direction::Request => (&flow.client, &flow.server),
            Direction::Reply => (&flow.server, &flow.client),
        };
        let mut buffer = [0; 16 * 1024];
        loop {
            let length = from.read(&mut buffer).unwrap_or(0);
            let bytes = &buffer[..length];
            if length > 0 && self.loses(flow, direction, bytes) {
                return flow.close();
            }
            let was_delayed = direction == Direction::Request && self.delay(bytes);
            // The end of the stream waits out a stall too.
            let delivered =
                self.wait_for_passage(flow, direction) && length > 0 && to.write_all(bytes).is_ok();
            if was_delayed {
                self.state().is_delaying = false;
            }
            if !delivered {
                return flow.close();
            }
        }
    }

    /// Waits out the delay, if this is the request to delay, and tells whether it was.
    fn delay(&self, request: &[u8]) -> bool {
        let mut state = self.state();
        let word = state.faults.to_delay.as_ref();
        if state.is_delaying || !word.is_some_and(|word| contains(request, word)) {
            return false;
        }
        state.is_delaying = true;
        let lasts = |state: &mut State| state.faults.to_delay.is_some() && !state.faults.cut;
        drop(self.changed.wait_while(state, lasts));
        true
    }

    /// Waits while the flow is stalled, and tells whether it has escaped being cut.
    fn wait_for_passage(&self, flow: &Flow, direction: Direction) -> bool {
        let state = self.changed.wait_while(self.state(), |state| {
            let mut ways = state.faults.stalled_ways.iter();
            let stalled = state.faults.stalled
                || flow.silent.load(SeqCst)
                || ways.any(|&(source, way)| flow.source == source && way == direction);
            stalled && state.generation == flow.generation
        });
        state.expect("no proxy thread panics").generation == flow.generation
    }

    /// Applies the faults that lose a reply, and tells whether the connection must close.
    fn loses(&self, flow: &Flow, direction: Direction, bytes: &[u8]) -> bool {
        let mut state = self.state();
        let mut next_reply = flow.next_reply.lock().expect("no proxy thread panics");
        if direction == Direction::Request {
            let is_marked = |(word, _): &mut (Vec<u8>, _)| contains(bytes, word);
            if let Some((_, loss)) = state.faults.marked.take_if(is_marked) {
                *next_reply = Some(loss);
            }
            return false;
        }
        let by_chance = std::mem::take(&mut state.faults.drop_next_reply)
            || (flow.source == Ipv4Addr::LOCALHOST && rand::random_bool(state.faults.reply_loss));
        let loss = next_reply.take().or(by_chance.then_some(Loss::Closed));
        state.replies_dropped += u64::from(loss.is_some());
        flow.silent.fetch_or(loss == Some(Loss::Silent), SeqCst);
        loss == Some(Loss::Closed)
    }
}

fn contains(bytes: &[u8], word: &[u8]) -> bool {
    bytes.windows(word.len()).any(|it| it == word)
}

impl Flow {
    fn open(client: TcpStream, state: &State) -> io::Result<Arc<Self>> {
        let server = TcpStream::connect((Ipv4Addr::LOCALHOST, state.upstream))?;
        client.set_nodelay(true)?;
        server.set_nodelay(true)?;
        Ok(Arc::new(Self {
            source: client.peer_addr()?.ip(),
            generation: state.generation,
            next_reply: Mutex::default(),
            silent: AtomicBool::new(false),
            client,
            server,
        }))
    }

    fn close(&self) {
        let _ = self.client.shutdown(Shutdown::Both);
        let _ = self.server.shutdown(Shutdown::Both);
    }
}
