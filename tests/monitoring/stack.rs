//! An exporter for each server, and a Prometheus on the shipped files in which a minute takes a second.

use std::fs::{self, File};
use std::process::{Child, Command};
use std::thread;
use std::time::Duration;

use holdfast_testkit::{Builder, Connection, Port, Server, project_root, start_group};
use holdfast_testkit::{password_of, user_line, wait_for, wait_until};
use serde_json::Value;
use tempfile::TempDir;

pub const MANUAL: &str = include_str!("../../docs/monitoring.md");
pub const RULES: &str = include_str!("../../deploy/monitoring/alerts.yml");
const CONFIG: &str = include_str!("../../deploy/monitoring/prometheus.yml");
const SAMPLE_TARGETS: &str =
    r#"["node1.example:9121", "node2.example:9121", "node3.example:9121"]"#;

/// Prometheus has news once a second, and many tests share the machine.
const PACE: Duration = Duration::from_millis(150);

/// A server that has the set-ups' user for the exporter.
pub fn node() -> Builder {
    Server::builder().config(user_line("exporter"))
}

/// A group of three, the primary first. It waits for a confirmation even on a busy machine.
pub fn trio() -> Vec<Server> {
    start_group(&node().module_args("quorum-timeout-ms 3000"), 3)
}

/// What a client does when all is well.
pub fn lock_and_release(c: &mut Connection) {
    c.pipeline(["LOCK.ACQUIRE well A 1000", "LOCK.RELEASE well A"]);
}

/// A program that serves HTTP on loopback. Dropping it kills it.
pub struct Daemon {
    child: Child,
    port: Port,
    dir: TempDir,
}

impl Daemon {
    fn start(command: &mut Command, dir: TempDir) -> Self {
        let (port, log) = (Port::reserve(), File::create(dir.path().join("log")));
        command.arg(format!("--web.listen-address=127.0.0.1:{}", port.number()));
        let child = command.current_dir(&dir).stderr(log.unwrap()).spawn();
        let child = child.unwrap_or_else(|error| panic!("{command:?}: {error}"));
        Self { child, port, dir }
    }

    pub fn exporter(server: &Server) -> Self {
        let mut lines = MANUAL.lines().map(str::trim);
        let line = lines.find(|line| line.contains(" prometheus-redis-exporter "));
        let line = (line.unwrap().replace("10.0.0.1:6379", &server.address()))
            .replace("$(cat /etc/holdfast/exporter)", &password_of("exporter"));
        // `env` takes the line's variables, and then becomes the program.
        let mut command = Command::new("env");
        command.args(line.split(' '));
        let (dir, script) = (TempDir::new().unwrap(), "holdfast.lua");
        let shipped = project_root().join("deploy/monitoring").join(script);
        fs::copy(shipped, dir.path().join(script)).unwrap();
        Self::start(&mut command, dir)
    }

    fn prometheus(exporters: &[Self]) -> Self {
        let targets = Value::from_iter(exporters.iter().map(Self::address)).to_string();
        assert!(CONFIG.contains(SAMPLE_TARGETS));
        let config = CONFIG.replace(SAMPLE_TARGETS, &targets);
        let quicken = |line: &str| match line.trim_start().starts_with("for: ") {
            true => line.replace("15s", "1s").replace('m', "s"),
            false => line.replace("m]", "s]"),
        };
        let rules = String::from_iter(RULES.split_inclusive('\n').map(quicken));
        let dir = TempDir::new().unwrap();
        fs::write(
            dir.path().join("prometheus.yml"),
            config.replace("15s", "1s"),
        )
        .unwrap();
        fs::write(dir.path().join("alerts.yml"), rules).unwrap();
        let mut command = Command::new("prometheus");
        command.args(["--config.file=prometheus.yml", "--storage.tsdb.path=data"]);
        Self::start(&mut command, dir)
    }

    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port.number())
    }

    /// Waits until the program is ready to answer.
    pub fn get(&self, path: &str, parameters: &[(&str, &str)]) -> String {
        let url = format!("http://{}/{path}", self.address());
        let response = wait_for(&format!("{url} answers"), || {
            let request = (parameters.iter()).fold(minreq::get(&url), |request, (name, value)| {
                request.with_param(*name, *value)
            });
            let response = request.with_timeout(10).send().ok();
            response.filter(|response| response.status_code != 503)
        });
        let body = response.as_str().unwrap();
        assert_eq!(response.status_code, 200, "{parameters:?}: {body}");
        body.to_owned()
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.dir.path().join("log")).unwrap()
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
        if thread::panicking() {
            let log = self.log();
            let end = Vec::from_iter(log.lines().rev().take(3));
            eprintln!("--- last lines from {}: {end:#?}", self.address());
        }
    }
}

pub struct Stack {
    pub exporters: Vec<Daemon>,
    prometheus: Daemon,
}

impl Stack {
    /// Watches `servers` as one group, and does `work` until each has rates.
    pub fn watch<'a>(
        servers: impl IntoIterator<Item = &'a Server>,
        mut work: impl FnMut(),
    ) -> Self {
        let exporters = Vec::from_iter(servers.into_iter().map(Daemon::exporter));
        let stack = Self {
            prometheus: Daemon::prometheus(&exporters),
            exporters,
        };
        repeat_until("each node has been scraped three times", || {
            work();
            // A scrape has only a second, so an overloaded machine shows here.
            let first = &stack.api("targets", &[])["activeTargets"][0];
            println!("scrape error: {}", first["lastError"]);
            let scraped = stack.query("count_over_time(holdfast_grants_total[1h]) >= 3");
            scraped.len() == stack.exporters.len()
        });
        stack
    }

    pub fn api(&self, path: &str, parameters: &[(&str, &str)]) -> Value {
        let body = self.prometheus.get(&format!("api/v1/{path}"), parameters);
        serde_json::from_str::<Value>(&body).unwrap()["data"].take()
    }

    /// Each series' labels and value.
    pub fn query(&self, query: &str) -> Vec<(Value, f64)> {
        let data = self.api("query", &[("query", query)]);
        let series = |it: &Value| {
            let value = it["value"][1].as_str().unwrap().parse().unwrap();
            (it["metric"].clone(), value)
        };
        (data["result"].as_array().unwrap().iter().map(series)).collect()
    }

    pub fn values(&self, query: &str) -> Vec<f64> {
        self.query(query).into_iter().map(|it| it.1).collect()
    }
}

#[track_caller]
pub fn repeat_until(what: &str, mut step: impl FnMut() -> bool) {
    wait_until(what, || {
        thread::sleep(PACE);
        step()
    });
}
