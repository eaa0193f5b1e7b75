//! How a server is to be started.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::{module_path, project_root, server_binary, users};

const WRAPPER: &str = "HOLDFAST_SERVER_WRAPPER";

/// A server's binary, configuration and environment. Made by [`Server::builder`](crate::Server::builder).
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Builder {
    binary: Option<PathBuf>,
    module: Option<PathBuf>,
    without_module: bool,
    module_args: String,
    /// With the port of the first primary, for a replica or a Sentinel.
    deploy_file: Option<(String, Option<u16>)>,
    config: Vec<String>,
    args: Vec<String>,
    env: Vec<(OsString, OsString)>,
    pub(crate) has_passwords: bool,
    pub(crate) mutual_tls: bool,
    pub(crate) may_panic: bool,
    pub(crate) files: Vec<(PathBuf, Vec<u8>)>,
}

impl Builder {
    /// Adds lines of redis.conf, which override earlier ones: `"appendonly yes"`.
    pub fn config(mut self, lines: impl Into<String>) -> Self {
        self.config.push(lines.into());
        self
    }

    /// Sets what follows the path in `loadmodule`: `"grace-ms 500"`.
    pub fn module_args(mut self, args: impl Into<String>) -> Self {
        self.module_args = args.into();
        self
    }

    /// Loads this file in place of [`module_path`].
    pub fn module(mut self, path: impl Into<PathBuf>) -> Self {
        self.module = Some(path.into());
        self
    }

    pub fn without_module(mut self) -> Self {
        self.without_module = true;
        self
    }

    /// Lets the module panic or the server crash, either of which otherwise fails the test.
    pub fn may_panic(mut self) -> Self {
        self.may_panic = true;
        self
    }

    /// Runs this program in place of [`server_binary`].
    pub fn binary(mut self, path: impl Into<PathBuf>) -> Self {
        self.binary = Some(path.into());
        self
    }

    /// Adds a word to the command line: `"--sentinel"`. It overrides `HOLDFAST_SERVER_ARGS`.
    pub fn arg(mut self, word: impl Into<String>) -> Self {
        self.args.push(word.into());
        self
    }

    pub fn env(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.env.push((name.into(), value.into()));
        self
    }

    /// Puts a file into the server's directory before its first start.
    pub fn file(mut self, name: impl Into<PathBuf>, contents: impl Into<Vec<u8>>) -> Self {
        self.files.push((name.into(), contents.into()));
        self
    }

    /// Has deploy/secure.sh close the server: each user gets its [`password_of`](users::password_of).
    pub fn passwords(mut self) -> Self {
        self.has_passwords = true;
        self
    }

    /// Starts on one of the files in deploy/, in place of the tests' usual settings.
    pub(crate) fn deploy_file(mut self, name: &str, primary_port: Option<u16>) -> Self {
        self.deploy_file = Some((name.to_owned(), primary_port));
        self
    }

    /// A Sentinel that runs the same program as this server.
    pub(crate) fn sentinel(&self) -> Self {
        let same_program = Self {
            binary: self.binary.clone(),
            has_passwords: self.has_passwords,
            ..Self::default()
        };
        let sentinel = same_program.without_module().arg("--sentinel");
        match self.mutual_tls {
            true => sentinel.mutual_tls(),
            false => sentinel,
        }
    }

    pub(crate) fn config_text(&self, dir: &Path, port: u16) -> String {
        let mut lines = match &self.deploy_file {
            Some((name, primary_port)) => vec![self.configure(name, *primary_port, dir, port)],
            None => self.usual_lines(dir, port),
        };
        lines.extend(self.config.iter().cloned());
        let text = lines.join("\n") + "\n";
        match self.has_passwords {
            true => users::secured(&text),
            false => text,
        }
    }

    fn usual_lines(&self, dir: &Path, port: u16) -> Vec<String> {
        let mut lines = vec![
            format!("port {port}\ndir {dir:?}"),
            "bind 127.0.0.1\nsave \"\"\nrepl-diskless-sync-delay 0".to_owned(),
        ];
        if !self.without_module {
            let module = self.module_file();
            lines.push(format!("loadmodule {module:?} {}", self.module_args));
        }
        // Redis 6.2, which one test starts, does not know these settings.
        if self.binary.is_none() {
            lines.push("enable-debug-command local\nenable-module-command local".to_owned());
        }
        lines
    }

    fn configure(&self, name: &str, primary_port: Option<u16>, dir: &Path, port: u16) -> String {
        let deploy = project_root().join("deploy");
        let primary = primary_port.map(|port| format!("127.0.0.1 {port}"));
        let output = Command::new(deploy.join("configure.sh"))
            .arg(deploy.join(name))
            .env("HOLDFAST_ADDRESS", "127.0.0.1")
            .env("HOLDFAST_PORT", port.to_string())
            .env("HOLDFAST_PRIMARY", primary.unwrap_or_default())
            .env("HOLDFAST_MODULE", self.module_file())
            .env("HOLDFAST_DIR", dir)
            .output()
            .expect("the script runs");
        assert!(output.status.success(), "{output:?}");
        let text = String::from_utf8_lossy(&output.stdout).into_owned();
        match self.has_passwords {
            true => text,
            // It is open, as the last release's files are.
            false => (text.replace("\nprotected-mode ", "\n# ")).replace("\nuser ", "\n# "),
        }
    }

    fn module_file(&self) -> &Path {
        self.module.as_deref().unwrap_or_else(|| module_path())
    }

    pub(crate) fn command(&self, config_file: &Path) -> Command {
        let mut words = words_of(WRAPPER);
        words.push(self.binary.clone().unwrap_or_else(server_binary).into());
        let mut command = Command::new(&words[0]);
        command
            .args(&words[1..])
            .arg(config_file)
            .args(words_of("HOLDFAST_SERVER_ARGS"))
            .args(&self.args)
            .envs(self.env.iter().cloned());
        command
    }
}

pub(crate) fn is_wrapped() -> bool {
    !words_of(WRAPPER).is_empty()
}

fn words_of(variable: &str) -> Vec<OsString> {
    let value = env::var(variable).unwrap_or_default();
    value.split_whitespace().map(OsString::from).collect()
}
