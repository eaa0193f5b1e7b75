//! Runs the shell blocks of docs/upgrading.md as they are written.

use std::fmt::Write as _;
use std::fs;
use std::io::{self, BufRead, BufReader, Write};
use std::process::{Command, Stdio};

use holdfast_testkit::{Deployed, Server, project_root};

/// The servers are this process's children, so the script asks it to act on them.
const PLEASE: &str = "please ";

/// The manual waits for as long as it takes.
const LIMIT: &str = "120s";

/// Runs the step under `heading` on a primary and its replicas, and adds what it prints to `transcript`.
pub fn follow(heading: &str, deployed: &mut Deployed, group: &[usize], transcript: &mut String) {
    let parts = [
        block("Describe the group"),
        local(deployed, group),
        block(heading),
    ];

    let (output, printer) = io::pipe().expect("a pipe");
    let mut script = Command::new("timeout")
        .args([LIMIT, "bash", "-c", &parts.join("\n"), heading])
        .current_dir(project_root())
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
        if let Some((action, address)) = line.strip_prefix(PLEASE).and_then(|it| it.split_once(' '))
        {
            let node = deployed.nodes.iter_mut().find(|it| it.address() == address);
            act(action, node.expect("the script names a node"));
            writeln!(answers).expect("the script waits for this");
        }
    }
    let status = script.wait().expect("our own child can be awaited");
    assert!(status.success(), "{}", &transcript[earlier..]);
}

fn act(action: &str, node: &mut Server) {
    match action {
        "stop" if node.is_running() => node.shut_down(),
        "stop" => {}
        "start" => node.restart(),
        _ => (node.journal_files().iter()).for_each(|it| fs::remove_file(it).expect("it is there")),
    }
}

/// Replaces each value that the manual's description leaves to the operator. These servers have no users.
fn local(deployed: &Deployed, group: &[usize]) -> String {
    let nodes = Vec::from_iter(group.iter().map(|&it| deployed.nodes[it].address())).join(" ");
    let sentinels = Vec::from_iter(deployed.sentinels.iter().map(Server::address)).join(" ");
    format!(
        r#"GROUP=({nodes}) SENTINELS=({sentinels})
        stop() {{ echo "{PLEASE}stop $1"; read -r; }}
        start() {{ echo "{PLEASE}start $1"; read -r; }}
        edit_users() {{ :; }}
        delete_journal() {{ echo "{PLEASE}delete $1"; read -r; }}"#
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
