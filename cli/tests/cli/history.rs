//! `history`.

use holdfast_testkit::{Cluster, FakeClock, Server, true_ms};

use crate::process::{Finished, HOLDFAST, Process, holdfast};

/// Five and a half hours ahead of UTC.
const ZONE: &str = "TZ=IST-5:30";

fn history_in_zone(server: &Server, words: &[&str]) -> Finished {
    let command = [ZONE, HOLDFAST, "history", "k"];
    Process::start(&server.url(), "env", command.iter().chain(words)).finish()
}

fn owners(done: &Finished) -> String {
    let story = done.json();
    let grants = story["grants"].as_array().unwrap().iter();
    grants.map(|it| it["owner"].as_str().unwrap()).collect()
}

#[test]
fn it_tells_who_held_a_lock_and_how_each_grant_ended() {
    let server = Server::start();
    let (url, mut c) = (server.url(), server.connect());
    assert!(holdfast(&url, "history k").stdout.contains("No grant"));
    let broken = c.call("LOCK.ACQUIRE k \x1b[2Jalice 600000").grant().token;
    assert_eq!(holdfast(&url, "break k").code, 0);
    let held = c.call("LOCK.ACQUIRE k bob 600000").grant().token;

    let story = holdfast(&url, "history k --json").json();
    let first = &story["grants"][1];
    assert_eq!(
        (&first["token"], &first["ending"]),
        (&broken.into(), &"broken".into())
    );
    assert!(story["since_ms"].as_i64() <= first["start_ms"].as_i64());
    let table = holdfast(&url, "history k").stdout;
    for (owner, ending) in [
        ("bob", "held, "),
        ("\\u{1b}[2Jalice", "broken by default at 127."),
    ] {
        let is_row = |line: &str| line.starts_with(owner) && line.contains(ending);
        assert!(table.lines().any(is_row), "{table}");
    }
    let page = holdfast(&url, "history k --count 1").stdout;
    assert!(page.ends_with(&format!("add --before {held}\n")), "{page}");
    let next = holdfast(&url, &format!("history k --before {held} --json"));
    assert_eq!(owners(&next), "\x1b[2Jalice");
}

#[test]
fn times_are_taken_as_people_type_them_and_shown_in_the_local_zone() {
    // A, B and C each hold the lock for a moment: three hours, two hours and one hour ago.
    let clock = FakeClock::new(-3 * 3600);
    let server = clock.drive(Server::builder()).start();
    for (owner, hours) in [("A", 3), ("B", 2), ("C", 1)] {
        clock.set(&server, -hours * 3600);
        let mut c = server.connect();
        c.call(format!("LOCK.ACQUIRE k {owner} 9000")).grant();
        assert_eq!(c.call(format!("LOCK.RELEASE k {owner}")), 0);
    }
    let ago =
        |minutes: i64| jiff::Timestamp::from_millisecond(true_ms() - minutes * 60_000).unwrap();
    let zone = jiff::tz::TimeZone::fixed(jiff::tz::Offset::from_seconds(19_800).unwrap());
    let local = |time: jiff::Timestamp, form| {
        time.to_zoned_datetime(zone.clone())
            .strftime(form)
            .to_string()
    };
    let forms = |minutes| {
        let time = ago(minutes);
        let local =
            ["%H:%M", "%-H:%M:%S", " %F %H:%M ", "%Ft%T", "%FT%T%:z"].map(|it| local(time, it));
        let others = [
            time.to_string(),
            time.strftime("%F %T utc").to_string(),
            time.strftime("%H:%M UTC").to_string(),
            time.strftime("%d %b %Y %T%.3f +0000").to_string(),
            time.as_second().to_string(),
            time.as_millisecond().to_string(),
            format!("{minutes}m"),
            format!("{minutes} Minutes Ago"),
        ];
        local.into_iter().chain(others)
    };
    for (from, to) in forms(150).zip(forms(90)) {
        let done = history_in_zone(&server, &["--json", "--from", &from, "--to", &to]);
        assert_eq!(owners(&done), "B", "{from} to {to}");
    }
    let until_soon = [
        "--json",
        "--since",
        "150m",
        "--until",
        &local(ago(-60), "%H:%M"),
    ];
    assert_eq!(owners(&history_in_zone(&server, &until_soon)), "CB");

    let start = history_in_zone(&server, &["--json"]).json()["grants"][0]["start_ms"].as_i64();
    let start = jiff::Timestamp::from_millisecond(start.unwrap()).unwrap();
    for unit in ["%H:%M", "%T", "%F"].map(|form| local(start, form)) {
        let within = history_in_zone(&server, &["--json", "--from", &unit, "--to", &unit]);
        assert!(owners(&within).starts_with('C'), "{unit}");
    }
    let start = local(start, "%F %T%.3f");
    let table = history_in_zone(&server, &[]).stdout;
    assert!(
        table.contains(&start) && table.contains(" +05:30\n"),
        "{table}"
    );
    for (words, cause) in [
        (&["--from", "teatime"][..], "such as 03:12"),
        (&["--from", "0312"], "such as 03:12"),
        (&["--from", ""], "such as 03:12"),
        (&["--from", "2027-02-30"], "such as 03:12"),
        (
            &["--from", "2027-01-05T03:12[America/New_York]"],
            "such as 03:12",
        ),
        (&["--from", "1h", "--to", "2h"], "later than --to"),
        (&["--count", "1001"], "1..=1000"),
    ] {
        let done = history_in_zone(&server, words);
        assert!(done.code == 64 && done.stderr.contains(cause), "{done:?}");
    }
}

#[test]
fn in_a_cluster_it_also_tells_what_happened_before_the_slot_moved() {
    let cluster = Cluster::start_with(&Server::builder(), 2, 0);
    let (url, slot) = (cluster.urls().remove(0), cluster.slot_of("k"));
    let mut c = cluster.connect_for("k");
    c.call("LOCK.ACQUIRE k A 90000").grant();
    assert_eq!(c.call("LOCK.RELEASE k A"), 0);
    c.call("LOCK.ACQUIRE k B 90000").grant();
    cluster.move_slot(slot, 1 - cluster.owner_of(slot));
    assert_eq!(cluster.connect_for("k").call("LOCK.RELEASE k B"), 0);

    let all = holdfast(&url, "history k --json");
    assert_eq!(owners(&all), "BA");
    assert_eq!(all.json()["grants"][0]["ending"], "released");
    let newest = holdfast(&url, "history k --count 1 --json");
    assert_eq!(owners(&newest), "B");
    assert_eq!(newest.json()["more"], true);
}
