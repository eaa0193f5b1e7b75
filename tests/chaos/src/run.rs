//! Which runs are chosen, and what each leaves behind.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

use holdfast_testkit::project_root;

use crate::history::History;

pub fn records() -> PathBuf {
    let target = env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into());
    project_root().join(target).join("chaos")
}

pub struct Choice {
    pub only: String,
    pub lanes: usize,
}

impl Choice {
    pub fn includes(&self, title: &str) -> bool {
        title.contains(&self.only)
    }
}

#[derive(Default)]
pub struct Run {
    pub history: History,
    /// Each server's name and log.
    pub logs: Vec<(String, String)>,
    /// False if something panicked: a deployment that never settled, say, or a server that crashed.
    pub completed: bool,
    /// It ended with a node that hung in the server's own code.
    pub server_hung: bool,
}

impl Run {
    /// Replaces what an earlier run with this title left.
    pub fn save(&self, title: &str) {
        let name = title.replace([',', ':', '`', '\''], "").replace(' ', "-");
        let saved = self.write(&records().join(name.to_lowercase()));
        saved.expect("the target directory is writable");
    }

    fn write(&self, folder: &Path) -> io::Result<()> {
        if folder.exists() {
            fs::remove_dir_all(folder)?;
        }
        fs::create_dir_all(folder)?;
        for (server, log) in &self.logs {
            fs::write(folder.join(format!("{server}.log")), log)?;
        }
        self.history.save(&folder.join("history.jsonl"))
    }
}
