//! What a scenario or a drill leaves behind.

use std::path::PathBuf;
use std::{fs, io};

use holdfast_testkit::project_root;

use crate::history::History;

pub fn records() -> PathBuf {
    project_root().join("target/chaos")
}

#[derive(Default)]
pub struct Run {
    pub history: History,
    /// Each server's name and log.
    pub logs: Vec<(String, String)>,
    /// False if something panicked: a deployment that never settled, say, or a server that crashed.
    pub completed: bool,
}

impl Run {
    /// Replaces what an earlier run with this title left.
    pub fn save(&self, title: &str) -> io::Result<()> {
        let folder = records().join(title.replace(',', "").replace(' ', "-").to_lowercase());
        if folder.exists() {
            fs::remove_dir_all(&folder)?;
        }
        fs::create_dir_all(&folder)?;
        for (server, log) in &self.logs {
            fs::write(folder.join(format!("{server}.log")), log)?;
        }
        self.history.save(&folder.join("history.jsonl"))
    }
}
