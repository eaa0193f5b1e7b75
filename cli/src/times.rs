//! Points in time, as people type and read them: in this machine's time zone.

use anyhow::Result;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime, civil};

use crate::words::duration;

/// A count of seconds since 1970 is below this, and one of milliseconds above.
const SECONDS_OR_MILLISECONDS: i64 = 100_000_000_000;

#[derive(Clone, Copy)]
pub enum Time {
    Exact(Timestamp),
    OfDay(civil::Time),
}

pub fn time(word: &str) -> Result<Time, &'static str> {
    let word = word.trim().to_uppercase();
    let ago = || {
        let span = duration(word.trim_end_matches("AGO").trim()).ok()?;
        Timestamp::now().checked_sub(span).ok()
    };
    let unix = || match word.parse().ok()? {
        seconds @ ..SECONDS_OR_MILLISECONDS => Timestamp::from_second(seconds).ok(),
        millis => Timestamp::from_millisecond(millis).ok(),
    };
    let with_offset = || word.replace(" UTC", "Z").parse().ok();
    let here = || TimeZone::system().to_timestamp(word.parse().ok()?).ok();
    let of_day = ["%H:%M", "%H:%M:%S%.f"].map(|form| civil::Time::strptime(form, &word).ok());
    let exact = ago().or_else(unix).or_else(with_offset).or_else(here);
    (exact.map(Time::Exact))
        .or(of_day.into_iter().flatten().next().map(Time::OfDay))
        .ok_or("expected a time such as 03:12, '2027-01-05 03:12', 2027-01-05T03:12Z or '2h ago'")
}

/// In Unix milliseconds. A time of day is the last such one, but as the end of a range it is the first
/// after the start.
pub fn range(from: Option<Time>, to: Option<Time>) -> Result<(Option<u64>, Option<u64>)> {
    let now = ZonedDateTime::now();
    let day_ago = now.yesterday()?;
    let from = from.map(|it| it.next_after(&day_ago)).transpose()?;
    let to = to.map(|it| it.next_after(from.as_ref().unwrap_or(&day_ago)));
    let millis = |it: ZonedDateTime| it.timestamp().as_millisecond().max(0) as u64;
    Ok((from.map(millis), to.transpose()?.map(millis)))
}

impl Time {
    fn next_after(self, earliest: &ZonedDateTime) -> Result<ZonedDateTime, jiff::Error> {
        match self {
            Self::Exact(time) => Ok(time.to_zoned_datetime(TimeZone::system())),
            Self::OfDay(time) => match earliest.with().time(time).build()? {
                early if early < *earliest => early.tomorrow(),
                time => Ok(time),
            },
        }
    }
}

/// `form` is as for `strftime`.
pub fn local(unix_ms: u64, form: &str) -> String {
    let time = Timestamp::from_millisecond(unix_ms as i64).unwrap_or(Timestamp::MAX);
    time.to_zoned_datetime(TimeZone::system())
        .strftime(form)
        .to_string()
}
