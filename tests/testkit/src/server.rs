//! One running server process.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};
use std::thread;
use std::time::Instant;

use redis::RedisResult;
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process, waitid};
use tempfile::TempDir;

use crate::builder::is_wrapped;
use crate::{Builder, Connection, PATIENCE, Port, password_of, tls, wait_for, wait_until};

const READY_LINES: [&str; 2] = ["Ready to accept connections", "Sentinel ID is"];
/// What a log says of a panic in the module, and of a crash.
const TROUBLE: [&str; 2] = ["panicked", "BUG REPORT START"];
const PORT_TAKEN: &str = "Address already in use";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flavour {
    Redis,
    Valkey,
}

/// A real server on a loopback port, with a directory of its own. Dropping it kills it, and
/// fails the test if its log tells of a panic or a crash.
#[derive(Debug)]
pub struct Server {
    builder: Builder,
    process: Option<Child>,
    port: Port,
    tls_port: Option<Port>,
    dir: TempDir,
}

impl Builder {
    /// Makes the server a replica. [`Server::start_replica`] also waits for the first sync.
    pub fn replica_of(self, primary: &Server) -> Self {
        self.config(format!("replicaof 127.0.0.1 {}", primary.peer_port()))
    }

    /// Starts the server and waits until it accepts commands.
    #[track_caller]
    pub fn start(self) -> Server {
        match self.try_start() {
            Ok(server) => server,
            Err(log) => panic!("the server did not start:\n{log}"),
        }
    }

    /// Like [`start`](Self::start), but a server that exits gives its log as the error.
    pub fn try_start(self) -> Result<Server, String> {
        Server::create(self)
    }
}

impl Server {
    /// Starts a server with the module and no persistence.
    #[track_caller]
    pub fn start() -> Self {
        Self::builder().start()
    }

    pub fn builder() -> Builder {
        Builder::default()
    }

    /// Waits until this replica has applied all that `primary` has written so far.
    #[track_caller]
    pub fn wait_for_sync_with(&self, primary: &Server) {
        let (mut replica, mut primary) = (self.connect(), primary.connect());
        wait_until("the replica's link is up", || {
            replica.info_field("master_link_status").as_deref() == Some("up")
        });
        // PUBLISH is replicated and changes no data. Its arrival shows that the stream flows,
        // which after a full sync can start a second later than the link.
        primary.call("PUBLISH testkit:sync now").int();
        let written = primary.info_int("master_repl_offset");
        wait_until("the replica has caught up", || {
            replica.info_int("slave_repl_offset") >= written
        });
    }

    fn create(builder: Builder) -> Result<Self, String> {
        let dir = TempDir::with_prefix("holdfast-").expect("a temporary directory");
        for (name, contents) in &builder.files {
            let path = dir.path().join(name);
            fs::create_dir_all(path.parent().expect("it is inside the directory"))
                .and_then(|()| fs::write(path, contents))
                .expect("the server's directory is writable");
        }
        let mut server = Self {
            tls_port: builder.mutual_tls.then(Port::reserve),
            builder,
            process: None,
            port: Port::reserve(),
            dir,
        };
        server.write_config();
        let mut outcome = server.launch();
        for _ in 0..5 {
            // A program that knows nothing of our reservations may have come first.
            if outcome.as_ref().is_err_and(|log| log.contains(PORT_TAKEN)) {
                server.port = Port::reserve();
                server.write_config();
                outcome = server.launch();
            }
        }
        outcome.map(|()| server)
    }

    fn write_config(&self) {
        let tls = self.tls_port.as_ref();
        let tls = tls.map(|port| tls::config_text(self.dir(), port.number()));
        let text = tls.unwrap_or_default() + &self.builder.config_text(self.dir(), self.port());
        fs::write(self.config_file(), text).expect("the server's directory is writable");
    }

    /// Readiness is read from the log, because a connection could reach a stranger on our port.
    fn launch(&mut self) -> Result<(), String> {
        let log = File::options()
            .create(true)
            .append(true)
            .open(self.log_file());
        let log = log.expect("the log opens");
        let earlier_runs = self.log().len();
        let mut command = self.builder.command(&self.config_file());
        command
            .stdin(Stdio::null())
            .stdout(log.try_clone().expect("a second handle"))
            .stderr(log);
        let process = command.spawn();
        self.process = Some(process.unwrap_or_else(|error| panic!("{command:?}: {error}")));
        wait_for("the server is ready or has exited", || {
            let running = self.is_running();
            let log = self.log().split_off(earlier_runs);
            if !running {
                return Some(Err(log));
            }
            READY_LINES
                .iter()
                .any(|line| log.contains(line))
                .then_some(Ok(()))
        })
    }

    /// A RESP2 connection. With [`Builder::passwords`], it has logged in as `admin`.
    #[track_caller]
    pub fn connect(&self) -> Connection {
        self.try_connect().expect("the server accepts connections")
    }

    pub fn try_connect(&self) -> RedisResult<Connection> {
        let mut connection = Connection::try_open(self.port())?;
        if self.builder.has_passwords {
            let reply = connection.try_call(["AUTH", "admin", &password_of("admin")])?;
            assert_eq!(reply, "OK");
        }
        Ok(connection)
    }

    #[track_caller]
    pub fn connect_resp3(&self) -> Connection {
        let mut connection = self.connect();
        assert_eq!(connection.call("HELLO 3").field("proto").int(), 3);
        connection
    }

    /// A client of the `redis` crate.
    pub fn client(&self) -> redis::Client {
        redis::Client::open(self.url()).expect("the URL is valid")
    }

    pub fn port(&self) -> u16 {
        self.port.number()
    }

    /// The port for replicas and Sentinels. It differs only with [`Builder::mutual_tls`].
    pub fn peer_port(&self) -> u16 {
        self.tls_port.as_ref().unwrap_or(&self.port).number()
    }

    /// Where the files of [`Builder::mutual_tls`] are.
    pub fn tls_dir(&self) -> PathBuf {
        self.dir().join(tls::TLS_DIR)
    }

    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port())
    }

    pub fn url(&self) -> String {
        format!("redis://{}", self.address())
    }

    pub fn url_of(&self, user: &str) -> String {
        format!("redis://{user}:{}@{}", password_of(user), self.address())
    }

    #[track_caller]
    pub fn connect_as(&self, user: &str) -> Connection {
        let mut connection = Connection::open(self.port());
        connection.ok(["AUTH", user, &password_of(user)]);
        connection
    }

    #[track_caller]
    pub fn pid(&self) -> u32 {
        self.process.as_ref().expect("the server is running").id()
    }

    pub fn dir(&self) -> &Path {
        self.dir.path()
    }

    pub fn config_file(&self) -> PathBuf {
        self.dir().join("redis.conf")
    }

    /// Adds lines to the config file, for the next [`restart`](Self::restart).
    pub fn append_config(&self, lines: &str) {
        let file = File::options().append(true).open(self.config_file());
        (file.and_then(|mut file| writeln!(file, "{lines}"))).expect("the config file is writable");
    }

    pub(crate) fn log_file(&self) -> PathBuf {
        self.dir().join("server.log")
    }

    /// All that the server has printed, over all its runs.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.log_file()).unwrap_or_default()).into_owned()
    }

    pub fn flavour(&self) -> Flavour {
        match self.connect().info_field("valkey_version") {
            Some(_) => Flavour::Valkey,
            None => Flavour::Redis,
        }
    }

    /// The major and minor version, in the flavour's own numbering.
    pub fn version(&self) -> (u32, u32) {
        let mut c = self.connect();
        let version = c
            .info_field("valkey_version")
            .or_else(|| c.info_field("redis_version"));
        let version = version.expect("INFO has a version");
        let mut numbers = version.split('.').map_while(|number| number.parse().ok());
        numbers
            .next()
            .zip(numbers.next())
            .expect("a version starts with two numbers")
    }

    pub fn is_running(&mut self) -> bool {
        self.process
            .take_if(|process| !matches!(process.try_wait(), Ok(None)));
        self.process.is_some()
    }

    /// `kill -9`, and waits for the process to end. Does nothing to a server that is down.
    pub fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            process
                .kill()
                .and_then(|()| process.wait())
                .expect("our own child can be killed");
        }
    }

    /// Asks for a clean shutdown with SIGTERM, and waits for it.
    #[track_caller]
    pub fn shut_down(&mut self) {
        self.signal(Signal::TERM);
        wait_until("the server has shut down", || !self.is_running());
    }

    /// SIGSTOP, and waits until the process has stopped.
    #[track_caller]
    pub fn pause(&self) {
        self.signal(Signal::STOP);
        let options = WaitIdOptions::STOPPED | WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
        waitid(WaitId::Pid(self.process_id()), options).expect("our own child can be awaited");
    }

    /// SIGCONT.
    #[track_caller]
    pub fn resume(&self) {
        self.signal(Signal::CONT);
    }

    #[track_caller]
    fn signal(&self, signal: Signal) {
        kill_process(self.process_id(), signal).expect("our own child takes signals");
    }

    #[track_caller]
    fn process_id(&self) -> Pid {
        Pid::from_child(self.process.as_ref().expect("the server is running"))
    }

    /// Kills the server if it runs, and starts it on the same port and directory. The config file
    /// stays as the server left it, so what Sentinel or CONFIG REWRITE wrote there holds.
    #[track_caller]
    pub fn restart(&mut self) {
        self.kill();
        if let Err(log) = self.launch() {
            panic!("the server did not restart:\n{log}");
        }
    }

    /// Restarts with changed settings and a fresh config file: `|b| b.without_module()`.
    #[track_caller]
    pub fn restart_with(&mut self, change: impl FnOnce(Builder) -> Builder) {
        if let Err(log) = self.try_restart_with(change) {
            panic!("the server did not restart:\n{log}");
        }
    }

    /// Like [`restart_with`](Self::restart_with), but a server that exits gives its log.
    pub fn try_restart_with(
        &mut self,
        change: impl FnOnce(Builder) -> Builder,
    ) -> Result<(), String> {
        self.kill();
        self.builder = change(self.builder.clone());
        self.write_config();
        self.launch()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if is_wrapped() && !thread::panicking() && self.is_running() {
            // A wrapper such as valgrind reports only when the server exits by itself.
            self.resume();
            self.signal(Signal::TERM);
            let asked = Instant::now();
            wait_until("the server has had time to exit", || {
                !self.is_running() || asked.elapsed() > PATIENCE / 3
            });
        }
        self.kill();
        let log = self.log();
        let lines: Vec<_> = log.lines().collect();
        let is_trouble = |line: &&str| TROUBLE.iter().any(|sign| line.contains(sign));
        let trouble = lines.iter().position(is_trouble);
        // A crash report is long, and its start says the most.
        let from = trouble.unwrap_or(lines.len().saturating_sub(15));
        let excerpt = lines[from..lines.len().min(from + 50)].join("\n");
        if thread::panicking() {
            eprintln!("--- log of the server on port {}\n{excerpt}", self.port());
        } else if trouble.is_some() && !self.builder.may_panic {
            panic!("the module panicked or the server crashed:\n{excerpt}");
        }
    }
}
