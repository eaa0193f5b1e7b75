//! The `holdfast` command.

#![forbid(unsafe_code)]

mod args;
mod breaking;
mod connect;
mod doctor;
mod exit;
mod history;
mod inspect;
mod locks;
mod output;
mod run;
mod times;
mod top;
mod watch;
mod words;

use std::process::ExitCode;

use args::{Action, Args};

fn main() -> ExitCode {
    let outcome = args::parse().map(dispatch);
    ExitCode::from(match outcome {
        Ok(Ok(code)) | Err(code) => code,
        Ok(Err(error)) => exit::report(&error),
    })
}

fn dispatch(args: Args) -> anyhow::Result<u8> {
    let client = args.connection.client()?;
    let timeout = args.connection.connect_timeout;
    match args.action {
        Action::Run(options) => run::run(&client, &options),
        Action::Ls(options) => inspect::list(&client, &options, timeout),
        Action::Show(options) => inspect::show(&client, &options, timeout),
        Action::History(options) => history::history(&client, &options, timeout),
        Action::Top(options) => top::top(&client, &options, timeout),
        Action::Watch(options) => watch::watch(&client, &options),
        Action::Break(options) => breaking::break_lock(&client, &options, timeout),
        Action::Doctor(format) => doctor::examine(&args.connection, &format),
    }
}
