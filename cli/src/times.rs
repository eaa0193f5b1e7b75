//! Points in time, as people type and read them: in this machine's time zone, unless they give another.

use anyhow::Result;
use jiff::fmt::strtime;
use jiff::tz::TimeZone;
use jiff::{Timestamp, civil};

use crate::words::duration;

const SECOND_MS: i64 = 1_000;
const MINUTE_MS: i64 = 60 * SECOND_MS;

/// The last is that of the server's log.
const DATES: [&str; 4] = ["", "%F ", "%FT", "%d %b %Y "];
/// Each with how long it lasts. A date alone lasts a day.
const CLOCKS: [(&str, i64); 4] = [
    ("%H:%M", MINUTE_MS),
    ("%H:%M:%S", SECOND_MS),
    ("%H:%M:%S%.f", 1),
    ("", 24 * 60 * MINUTE_MS),
];
const OFFSETS: [&str; 3] = ["", " %:z", " %z"];

/// `03:12` is all of that minute.
#[derive(Clone)]
pub struct Time {
    /// `None` for a time of day.
    date: Option<civil::Date>,
    clock: civil::Time,
    zone: TimeZone,
    lasts_ms: i64,
}

pub fn time(word: &str) -> Result<Time, &'static str> {
    let word = word.trim().to_uppercase();
    let time = match (word.parse(), word.as_str()) {
        (Ok(millis @ 1_000_000_000_000..), _) => unix(millis, 1),
        (Ok(seconds @ 1_000_000_000..), _) => unix(seconds * SECOND_MS, SECOND_MS),
        (_, "NOW") => ago("0s"),
        // A bare number, such as 0312, is not taken for seconds.
        _ if word.parse::<f64>().is_ok() => None,
        _ => ago(word.trim_end_matches("AGO").trim()).or_else(|| on_calendar(&word)),
    };
    time.ok_or("expected a time such as 03:12, '2027-01-05 03:12', '03:12 UTC' or '2h ago'")
}

fn unix(millis: i64, lasts_ms: i64) -> Option<Time> {
    let time = TimeZone::UTC.to_datetime(Timestamp::from_millisecond(millis).ok()?);
    Some(Time {
        date: Some(time.date()),
        clock: time.time(),
        zone: TimeZone::UTC,
        lasts_ms,
    })
}

fn ago(word: &str) -> Option<Time> {
    let span = duration(word).ok()?.as_millis() as i64;
    unix(Timestamp::now().as_millisecond() - span, 1)
}

fn on_calendar(word: &str) -> Option<Time> {
    let word = word.replace("UTC", "Z").replace('Z', "+00:00");
    let parse = |date, (clock, lasts_ms), offset| {
        let fields = strtime::parse(format!("{date}{clock}{offset}"), &word).ok()?;
        Some(Time {
            date: fields.year().map(|_| fields.to_date()).transpose().ok()?,
            clock: fields.to_time().ok()?,
            zone: (fields.offset()).map_or_else(TimeZone::system, TimeZone::fixed),
            lasts_ms,
        })
    };
    let mut forms = (DATES.iter()).flat_map(|date| CLOCKS.map(|clock| (date, clock)));
    let time = forms.find_map(|(date, clock)| OFFSETS.iter().find_map(|it| parse(date, clock, it)));
    time.filter(|_| word.contains([':', '-', ' ']))
}

/// Its first and last Unix millisecond. A time of day is the last such one, but as the end of a range it
/// is the first from the start.
pub fn range(from: Option<&Time>, to: Option<&Time>) -> Result<(Option<u64>, Option<u64>)> {
    let day_ago = Timestamp::now().as_millisecond() - 24 * 60 * MINUTE_MS;
    let start = from.map(|it| it.start(day_ago)).transpose()?;
    let end = to.map(|it| {
        let earliest = start.map_or(day_ago, |start| start - it.lasts_ms + 1);
        it.start(earliest).map(|start| start + it.lasts_ms - 1)
    });
    let unsigned = |millis: i64| millis.max(0) as u64;
    Ok((start.map(unsigned), end.transpose()?.map(unsigned)))
}

impl Time {
    /// A time of day is the first such one from `earliest_ms`.
    fn start(&self, earliest_ms: i64) -> Result<i64, jiff::Error> {
        let on = |date: civil::Date| {
            let time = self.zone.to_timestamp(date.to_datetime(self.clock));
            time.map(Timestamp::as_millisecond)
        };
        let earliest = (self.zone).to_datetime(Timestamp::from_millisecond(earliest_ms)?);
        match self.date {
            Some(date) => on(date),
            None if on(earliest.date())? >= earliest_ms => on(earliest.date()),
            None => on(earliest.date().tomorrow()?),
        }
    }
}

/// `form` is as for `strftime`.
pub fn local(unix_ms: u64, form: &str) -> String {
    let time = Timestamp::from_millisecond(unix_ms as i64).unwrap_or(Timestamp::MAX);
    let time = time.to_zoned_datetime(TimeZone::system());
    time.strftime(form).to_string()
}
