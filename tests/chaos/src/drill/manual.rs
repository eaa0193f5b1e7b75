//! Runs the shell blocks of docs/upgrading.md as they are written.

use std::fmt::Write as _;
use std::fs;
use std::io::{self, BufRead, BufReader, Write};
use std::process::{Command, Stdio};

use holdfast_testkit::{Deployed, Server, Setup, project_root};

use crate::client::LONGEST_LEASE_MS;

/// The servers are this process's children, so the script asks it to restart them.
const RESTART: &str = "please restart ";

/// Runs the step under `heading` on a primary and its replicas, and adds what it prints to `transcript`.
pub fn follow(heading: &str, deployed: &mut Deployed, group: &[usize], transcript: &mut String) {
    let hand_over = match deployed.setup {
        Setup::Cluster => "Hand over in a Cluster",
        _ => "Hand over under Sentinel",
    };
    let described = block("Describe the group");
    let deploy = project_root().join("deploy");
    let described = described.replace("/usr/share/holdfast/deploy", "\"$1\"");
    let parts = [
        described,
        local(deployed, group),
        block(hand_over),
        block(heading),
    ];

    let (output, printer) = io::pipe().expect("a pipe");
    let mut script = Command::new("bash")
        .args(["-c", &parts.join("\n"), heading])
        .arg(deploy)
        .stdin(Stdio::piped())
        .stdout(printer.try_clone().expect("a second handle"))
        .stderr(printer)
        .spawn()
        .expect("bash runs");
    let mut answers = script.stdin.take().expect("it is piped");
    let earlier = transcript.len();
    _ = writeln!(transcript, "## {heading}");
    for line in BufReader::new(output).lines().map_while(Result::ok) {
        _ = writeln!(transcript, "{line}");
        if let Some(address) = line.strip_prefix(RESTART) {
            let node = deployed.nodes.iter_mut().find(|it| it.address() == address);
            let node = node.expect("the script names a node");
            node.shut_down();
            node.restart();
            writeln!(answers).expect("the script waits for this");
        }
    }
    let status = script.wait().expect("our own child can be awaited");
    assert!(status.success(), "{}", &transcript[earlier..]);
}

/// Replaces each value that the manual's description leaves to the operator.
fn local(deployed: &Deployed, group: &[usize]) -> String {
    let nodes = Vec::from_iter(group.iter().map(|&it| deployed.nodes[it].address())).join(" ");
    let sentinels = Vec::from_iter(deployed.sentinels.iter().map(Server::address)).join(" ");
    format!(
        r#"GROUP=({nodes}) SENTINELS=({sentinels}) LEASE_MS={LONGEST_LEASE_MS}
        restart() {{ echo "{RESTART}$1"; read -r; }}"#
    )
}

fn block(heading: &str) -> String {
    let page = fs::read_to_string(project_root().join("docs/upgrading.md"));
    let page = page.expect("the page is there");
    let mut sections = page.split("\n## ");
    let section = sections.find(|it| it.lines().next() == Some(heading));
    let code = section.and_then(|it| it.split_once("```sh\n")?.1.split_once("```"));
    let (code, _) = code.unwrap_or_else(|| panic!("the page has no commands under {heading:?}"));
    code.to_owned()
}
