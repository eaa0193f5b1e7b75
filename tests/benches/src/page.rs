//! Puts results into the pages of documentation.

use std::fs;

use anyhow::{Context, Result, bail};
use holdfast_testkit::project_root;

const PAGES: [&str; 2] = ["docs/performance.md", "docs/dev/benchmarks.md"];
const CHART: &str = "docs/performance.svg";

/// Replaces what stands between `<!-- bench:NAME -->` and the next `<!-- /bench -->`.
pub fn update(name: &str, markdown: &str) -> Result<()> {
    for page in PAGES {
        let text = fs::read_to_string(project_root().join(page));
        let text = text.with_context(|| format!("cannot read {page}"))?;
        if let Some(text) = splice(&text, name, markdown) {
            return write(page, &text);
        }
    }
    bail!("none of {PAGES:?} has <!-- bench:{name} --> ... <!-- /bench -->")
}

pub fn write_chart(svg: &str) -> Result<()> {
    write(CHART, svg)
}

fn write(file: &str, text: &str) -> Result<()> {
    fs::write(project_root().join(file), text).with_context(|| format!("cannot write {file}"))
}

fn splice(text: &str, name: &str, markdown: &str) -> Option<String> {
    let (open, close) = (format!("<!-- bench:{name} -->"), "<!-- /bench -->");
    let (before, rest) = text.split_once(&open)?;
    let (_, after) = rest.split_once(close)?;
    Some(format!("{before}{open}\n{markdown}{close}{after}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_named_block_changes() {
        let page = |a| {
            format!("<!-- bench:a -->\n{a}<!-- /bench -->\n<!-- bench:b -->\nb\n<!-- /bench -->")
        };
        assert_eq!(splice(&page("old\n"), "a", "new\n"), Some(page("new\n")));
        assert_eq!(splice(&page("old\n"), "c", "new\n"), None);
    }
}
