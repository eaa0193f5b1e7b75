//! The users of deploy/users.conf.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use tempfile::TempDir;

use crate::project_root;

pub fn password_of(user: &str) -> String {
    format!("the-secret-of-{user}")
}

/// A line of redis.conf that adds this user alone, with its [`password_of`].
#[track_caller]
pub fn user_line(user: &str) -> String {
    let (users, start) = (users_file(), format!("user {user} "));
    let line = users.lines().find(|line| line.starts_with(&start));
    let line = line.expect("users.conf has the user");
    format!("{line} on >{}", password_of(user))
}

pub(crate) fn secured(config: &str) -> String {
    let dir = TempDir::with_prefix("holdfast-").expect("a temporary directory");
    fs::set_permissions(&dir, Permissions::from_mode(0o700)).expect("the directory is ours");
    let file = dir.path().join("redis.conf");
    let write = |path: &_, text: &str| fs::write(path, text).expect("the directory is writable");
    write(&file, config);
    for line in users_file().lines() {
        if let ["user", user, ..] = Vec::from_iter(line.split(' '))[..] {
            write(&dir.path().join(user), &password_of(user));
        }
    }
    let output = Command::new(project_root().join("deploy/secure.sh"))
        .arg(&file)
        .env_clear()
        .env("HOLDFAST_SECRETS", dir.path())
        .env("HOLDFAST_TLS", "no")
        .output()
        .expect("the script runs");
    assert!(output.status.success(), "{output:?}");
    fs::read_to_string(file).expect("the script leaves the file")
}

fn users_file() -> String {
    fs::read_to_string(project_root().join("deploy/users.conf")).expect("the file is there")
}
