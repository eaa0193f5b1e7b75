//! What a check concludes.

use std::fmt::Display;

use serde::Serialize;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Ok,
    /// It is close to failing, or is safe only if something holds that cannot be seen from here.
    Warn,
    /// Locks cannot be granted, or an ordinary fault can let a second holder in.
    Fail,
}

/// Only `Ok` has no cure.
#[derive(Serialize)]
pub struct Verdict {
    pub status: Status,
    /// It ends with the cure.
    pub detail: String,
    cure: Option<String>,
}

/// A check's name, and what it concludes.
pub type Checked = (&'static str, Verdict);

pub fn pass(detail: impl Display) -> Verdict {
    Verdict {
        status: Status::Ok,
        detail: detail.to_string(),
        cure: None,
    }
}

pub fn warn(problem: impl Display, cure: impl Display) -> Verdict {
    Verdict {
        status: Status::Warn,
        detail: format!("{problem}; {cure}"),
        cure: Some(cure.to_string()),
    }
}

pub fn fail(problem: impl Display, cure: impl Display) -> Verdict {
    fail_if(true, problem, cure)
}

/// Otherwise it warns.
pub fn fail_if(is_grave: bool, problem: impl Display, cure: impl Display) -> Verdict {
    Verdict {
        status: if is_grave { Status::Fail } else { Status::Warn },
        ..warn(problem, cure)
    }
}

/// The two parts of a text in `INFO lock`, which ends with its cure.
pub fn problem_and_cure(text: &str) -> (&str, &str) {
    text.rsplit_once("; ").unwrap_or((text, "see its log"))
}
