//! Where the server, the module and the project are.

use std::env;
use std::path::{self, Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;

/// The top of the checkout.
pub fn project_root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .ancestors()
        .nth(2)
        .expect("testkit is inside the project")
}

/// `HOLDFAST_SERVER`, or `redis-server` on the PATH.
pub fn server_binary() -> PathBuf {
    env::var_os("HOLDFAST_SERVER").map_or("redis-server".into(), PathBuf::from)
}

/// A server that scripts/server-path.sh knows by this name, and installs if it must.
pub fn installed_server(name: &str) -> PathBuf {
    path_from("server-path.sh", &[name])
}

/// Every release, oldest first.
pub const RELEASES: [&str; 2] = ["0.1.0", "0.2.0"];

/// The release from which upgrades are tested.
pub const NEWEST_RELEASE: &str = RELEASES[RELEASES.len() - 1];

/// A release's module, which is built if it must be.
pub fn released_module(version: &str) -> PathBuf {
    path_from("release-path.sh", &[version])
}

/// The driver of a release's Rust client, which is built if it must be.
pub fn released_driver(version: &str) -> PathBuf {
    path_from("release-path.sh", &[version, "driver"])
}

fn path_from(script: &str, args: &[&str]) -> PathBuf {
    let mut command = Command::new(project_root().join("scripts").join(script));
    let output = command.args(args).stderr(Stdio::inherit()).output();
    let output = output.expect("the script runs");
    assert!(output.status.success(), "{command:?} failed");
    String::from_utf8_lossy(&output.stdout).trim_end().into()
}

/// `HOLDFAST_MODULE`, or the release build, which the first call brings up to date.
pub fn module_path() -> &'static Path {
    static MODULE: LazyLock<PathBuf> = LazyLock::new(|| {
        let release_build = || build("release", "--release --package holdfast");
        let module = env::var_os("HOLDFAST_MODULE").map_or_else(release_build, PathBuf::from);
        path::absolute(module).expect("HOLDFAST_MODULE is a path")
    });
    &MODULE
}

/// The debug build of the module, which also has LOCK.PANIC. Each call brings it up to date.
pub fn build_debug_module() -> PathBuf {
    // Naming a test selects the features that `cargo test --workspace` does, so its work is reused.
    build("debug", "--workspace --lib --test module")
}

/// One of the modules in tests/other_modules. Each call brings it up to date.
pub fn build_test_module(name: &str) -> PathBuf {
    let options = format!("--workspace --example {name}");
    let library = format!("examples/lib{name}{}", env::consts::DLL_SUFFIX);
    build("debug", &options).with_file_name(library)
}

fn build(profile_dir: &str, options: &str) -> PathBuf {
    let mut cargo = Command::new(env!("CARGO"));
    // Cargo sets these for the test. Build scripts that watch them would run again, and again later.
    for (name, _) in env::vars_os() {
        if ["CARGO_PKG_", "CARGO_MANIFEST_"]
            .iter()
            .any(|prefix| name.to_string_lossy().starts_with(prefix))
        {
            cargo.env_remove(name);
        }
    }
    let status = cargo
        .args(["build", "--quiet"])
        .args(options.split(' '))
        .current_dir(project_root())
        .status()
        .expect("cargo runs");
    assert!(status.success(), "the module did not build");
    let target = env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into());
    let library = format!("{profile_dir}/libholdfast{}", env::consts::DLL_SUFFIX);
    project_root().join(target).join(library)
}
