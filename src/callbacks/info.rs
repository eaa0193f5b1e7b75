//! The `lock` section of INFO.

use super::status;
use crate::binding::info::{Fields, Section};
use crate::binding::{Context, log};
use crate::host::{engine, with_server};

pub struct Info;

impl Section for Info {
    fn write(fields: &Fields) {
        if engine::is_busy() {
            return;
        }
        let figures = with_server(Context::detached(), None, |mut server| {
            engine::with(|engine| engine.turn(&mut server).figures())
        });
        status::write(fields);
        for (name, value) in figures {
            fields.number(name, value);
        }
        fields.number("panics", log::panics());
    }
}
