//! Runs the examples in docs/commands.md.

use std::collections::HashMap;

use crate::support::*;

const REFERENCE: &str = include_str!("../../docs/commands.md");

/// One prompt of a transcript, and the lines below it.
struct Step<'a> {
    connection: &'a str,
    input: &'a str,
    output: Vec<&'a str>,
}

fn steps(transcript: &str) -> Vec<Step<'_>> {
    let mut steps: Vec<Step> = Vec::new();
    for line in transcript.lines() {
        match line.split_once("> ") {
            Some((connection, input)) if connection.len() == 1 => {
                steps.push(Step {
                    connection,
                    input,
                    output: Vec::new(),
                });
            }
            _ => steps
                .last_mut()
                .unwrap()
                .output
                .extend(line.split_whitespace()),
        }
    }
    steps
}

/// Compares word by word. A word that starts with `~` stands for any with the same punctuation.
fn matches(printed: &[&str], reply: &Reply) -> bool {
    let actual = format!("{reply:?}");
    let punctuation = |word: &str| word.replace(|c: char| c.is_ascii_hexdigit(), "");
    actual.split(' ').count() == printed.len()
        && actual
            .split(' ')
            .zip(printed)
            .all(|(word, printed)| match printed.strip_prefix('~') {
                Some(sample) => punctuation(sample) == punctuation(word),
                None => word == *printed,
            })
}

fn run(transcript: &str) {
    let (server, mut admin) = start();
    admin.call(format!("LOCK.TOKENFLOOR {FAR_FLOOR}")).int();
    let mut connections = HashMap::new();
    for Step {
        connection,
        input,
        output,
    } in steps(transcript)
    {
        let mut c = connections
            .remove(connection)
            .unwrap_or_else(|| server.connect());
        let words = shlex::split(input).unwrap();
        if output == ["(blocks)"] {
            c = block_on(&server, c, words);
        } else {
            let reply = if input == "(the reply arrives)" {
                c.receive()
            } else {
                c.call(words)
            };
            assert!(
                matches(&output, &reply),
                "{input} gave {reply:?} in\n{transcript}"
            );
        }
        connections.insert(connection, c);
    }
}

#[test]
fn every_example_gives_the_replies_that_are_printed() {
    let blocks = REFERENCE.split("```transcript\n").skip(1);
    let transcripts: Vec<_> = blocks
        .map(|block| block.split("```").next().unwrap())
        .collect();
    assert!(!transcripts.is_empty());
    transcripts.into_iter().for_each(run);
}
