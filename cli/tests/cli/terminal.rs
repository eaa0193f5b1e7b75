//! `holdfast run`, typed into an interactive shell on a pseudo-terminal.

use holdfast_testkit::{Server, wait_until};

use crate::process::{Process, is_alive, state};

const CTRL_C: &str = "\x03";
const CTRL_Z: &str = "\x1a";

/// A shell in which `holdfast run OPTIONS -- sh -c SCRIPT` has been typed.
fn shell_running(server: &Server, options: &str, script: &str) -> Process {
    let shell = "exec env HISTFILE= bash --norc --noediting -i";
    let mut shell = Process::start(&server.url(), "script", ["-qfc", shell, "/dev/null"]);
    shell.type_in(&format!("$HOLDFAST run k {options} -- sh -c '{script}'\n"));
    shell
}

/// Its first line is answered only once it has the terminal.
const READER: &str = "echo $$ > pid; while read line; do echo got-$line; done";

#[test]
fn the_command_reads_the_terminal_and_ctrl_c_ends_it() {
    let server = Server::start();
    let mut shell = shell_running(&server, "", READER);
    let pid = shell.line_in("pid");
    shell.type_in("one\n");
    shell.wait_for_output("got-one");
    shell.type_in(CTRL_C);
    wait_until("the command has ended", || !is_alive(&pid));
    shell.type_in("echo code-$?\n");
    shell.wait_for_output("code-130");
    assert_eq!(server.connect().call("DBSIZE"), 0);
}

#[test]
fn ctrl_c_ends_a_command_that_never_touched_the_terminal() {
    let server = Server::start();
    let mut shell = shell_running(&server, "", "echo > ready; exec sleep 600");
    shell.line_in("ready");
    shell.type_in(&format!("{CTRL_C}echo code-$?\n"));
    shell.wait_for_output("code-130");
    assert_eq!(server.connect().call("DBSIZE"), 0);
}

#[test]
fn ctrl_z_stops_the_command_and_fg_resumes_it() {
    let server = Server::start();
    let mut shell = shell_running(&server, "--lease 1h", READER);
    let pid = shell.line_in("pid");
    shell.type_in("one\n");
    shell.wait_for_output("got-one");
    shell.type_in(CTRL_Z);
    shell.wait_for_output("Stopped");
    assert_eq!(state(&pid), Some('T'));
    shell.type_in("fg\ntwo\n");
    shell.wait_for_output("got-two");
}

#[test]
fn a_command_whose_lease_ended_while_it_was_stopped_never_resumes() {
    let server = Server::start();
    let script = "trap \"echo > resumed\" CONT TERM; sleep 600 & echo $$ > pid; wait";
    let mut shell = shell_running(&server, "--lease 3s", script);
    let (pid, mut c) = (shell.line_in("pid"), server.connect());
    shell.type_in(CTRL_Z);
    shell.wait_for_output("Stopped");
    wait_until("the lease has ended", || c.call("EXISTS k") == 0);
    shell.type_in("fg; echo code-$?\n");
    shell.wait_for_output("code-74");
    wait_until("the command has ended", || !is_alive(&pid));
    assert_eq!(shell.read("resumed"), "");
}
