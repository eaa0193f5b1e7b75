//! The `lock` section of INFO.

use holdfast_core::Histogram;

use super::{membership, reset, status};
use crate::binding::Context;
use crate::binding::info::{Fields, Section};
use crate::host::engine;

pub struct Info;

impl Section for Info {
    fn write(context: Context<'_>, fields: &Fields) {
        if engine::is_busy(context) {
            return;
        }
        reset::look(context);
        let (figures, histograms) = engine::turn(context, |it| (it.figures(), it.histograms()));
        status::write(context, fields);
        membership::write(context, fields);
        for (name, value) in figures {
            fields.number(name, value);
        }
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
