//! What a check concludes.

use serde::Serialize;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Ok,
    /// Safe only if something holds that cannot be seen from here.
    Warn,
    /// An ordinary fault can let a second holder in, or the lock does not work.
    Fail,
}

pub type Verdict = (Status, String);

pub fn verdict(status: Status, detail: &str) -> Verdict {
    (status, detail.to_owned())
}
