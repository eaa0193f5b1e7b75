//! Cores and CPU time, as Linux gives them.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

/// Two of the cores that we may use. On a machine with one, they are the same.
#[derive(Clone, Copy, Debug)]
pub enum Core {
    /// Where the measured server runs.
    Measured,
    /// For what must not take time from it: a client that watches for stalls.
    Other,
}

impl Core {
    /// Runs `work` on this core. A process that it starts stays there.
    pub fn run<T>(self, work: impl FnOnce() -> T) -> T {
        let before = affinity();
        let mut only = CpuSet::new();
        only.set(match self {
            Self::Measured => CORES[CORES.len() - 1],
            Self::Other => CORES[0],
        });
        sched_setaffinity(None, &only).expect("an allowed core");
        let outcome = work();
        sched_setaffinity(None, &before).expect("allowed cores");
        outcome
    }
}

static CORES: LazyLock<Vec<usize>> = LazyLock::new(|| {
    let allowed = affinity();
    let cores = 0..CpuSet::MAX_CPU;
    cores.filter(|&core| allowed.is_set(core)).collect()
});

fn affinity() -> CpuSet {
    sched_getaffinity(None).expect("a thread can read its own affinity")
}

/// The microseconds of user and system CPU that a process has used so far.
///
/// Reading the scheduler's counts costs that process nothing. They are exact while the process is
/// off its core, which sharing the core with it ensures.
pub struct CpuMicros {
    pub all: f64,
    pub main_thread: f64,
}

impl CpuMicros {
    pub fn of(pid: u32) -> Self {
        let main_thread = thread_micros(Path::new(&format!("/proc/{pid}/task/{pid}")));
        Self {
            all: threads(pid).filter_map(|it| thread_micros(&it)).sum(),
            main_thread: main_thread.expect("the kernel keeps scheduler statistics"),
        }
    }
}

/// The part of a process's CPU that a JVM's compilers have used.
pub fn compiler_micros(pid: u32) -> f64 {
    let compiles = |thread: &PathBuf| {
        fs::read_to_string(thread.join("comm")).is_ok_and(|name| name.contains("Compiler"))
    };
    let compilers = threads(pid).filter(compiles);
    compilers.filter_map(|it| thread_micros(&it)).sum()
}

fn threads(pid: u32) -> impl Iterator<Item = PathBuf> {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).expect("the process is alive");
    threads.flatten().map(|it| it.path())
}

fn thread_micros(thread: &Path) -> Option<f64> {
    let text = fs::read_to_string(thread.join("schedstat")).ok()?;
    Some(text.split(' ').next()?.parse::<f64>().ok()? / 1e3)
}

/// Thousands of waiters need a socket each.
pub fn allow_many_sockets() -> rustix::io::Result<()> {
    let maximum = getrlimit(Resource::Nofile).maximum;
    let current = maximum;
    setrlimit(Resource::Nofile, Rlimit { current, maximum })
}

/// The processor, the number of cores and the kernel.
pub fn describe() -> anyhow::Result<String> {
    let processors = fs::read_to_string("/proc/cpuinfo")?;
    let model = processors
        .lines()
        .find_map(|line| line.strip_prefix("model name")?.split_once(": "))
        .map_or(std::env::consts::ARCH, |(_, model)| model);
    let kernel = fs::read_to_string("/proc/sys/kernel/osrelease")?;
    let version = kernel.split(['-', '\n']).next().unwrap_or_default();
    Ok(format!("{model}, {} cores, Linux {version}", CORES.len()))
}
