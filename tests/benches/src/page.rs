//! Puts results into the page of documentation.

use std::fs;
use std::path::Path;

use anyhow::Context;

/// Replaces what stands between `<!-- bench:NAME -->` and the next `<!-- /bench -->`.
pub fn update(page: &Path, name: &str, markdown: &str) -> anyhow::Result<()> {
    let text = fs::read_to_string(page).with_context(|| format!("cannot read {page:?}"))?;
    let text = splice(&text, name, markdown)
        .with_context(|| format!("{page:?} has no <!-- bench:{name} --> ... <!-- /bench -->"))?;
    fs::write(page, text).with_context(|| format!("cannot write {page:?}"))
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
