//! The `lock` section of INFO.

use holdfast_core::Histogram;

use super::{reset, status};
use crate::binding::info::{Fields, Section};
use crate::binding::{Context, log};
use crate::host::{engine, with_server};

pub struct Info;

impl Section for Info {
    fn write(fields: &Fields) {
        if engine::is_busy() {
            return;
        }
        reset::look();
        let (figures, histograms) = with_server(Context::detached(), None, |server| {
            engine::with(|engine| {
                let mut turn = engine.turn(server);
                (turn.figures(), turn.histograms())
            })
        });
        status::write(fields);
        for (name, value) in figures {
            fields.number(name, value);
        }
        fields.number("panics", log::panics());
        for (name, histogram) in histograms {
            fields.text(name, &as_pairs(&histogram));
        }
    }
}

/// In the form of the server's own compound fields, which client libraries parse.
fn as_pairs(histogram: &Histogram) -> String {
    let buckets = histogram.cumulative().map(|(bound, count)| match bound {
        Some(bound) => format!("le_{bound}={count},"),
        None => format!("count={count},"),
    });
    format!(
        "{}sum={}",
        String::from_iter(buckets),
        histogram.sum_micros()
    )
}
