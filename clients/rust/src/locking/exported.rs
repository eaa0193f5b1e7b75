//! A grant as text, in the form that docs/dev/clients.md gives for every language.

use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64;
use redis::Value;

use super::acquisition::await_claim;
use super::call::{Call, Purpose};
use super::claims::Claims;
use super::grant::{End, Grant};
use super::hold::Hold;
use super::lease::Lease;
use super::release::Release;
use super::session::Session;
use super::terms::{Terms, millis};
use crate::error::{Error, Result};

/// Stops looking after the grant, and releases nothing.
pub fn export(grant: &Grant) -> Result<String> {
    let lease = grant.update(|state| {
        state.check()?;
        if state.holds > 1 || grant.terms.linger.is_some() {
            return Err(Error::invalid(
                "only a grant that has one hold and is not ephemeral can be exported",
            ));
        }
        (state.end, state.claim) = (Some(End::Exported), None);
        Ok(millis(
            grant.terms.chosen_lease.unwrap_or(state.lease.period),
        ))
    })?;
    let keys = grant.terms.keys.iter().zip(&grant.tokens);
    let keys =
        String::from_iter(keys.map(|(key, token)| format!(":{}:{token}", BASE64.encode(key))));
    Ok(format!(
        "holdfast1:{lease}:{}{keys}",
        BASE64.encode(&grant.terms.owner)
    ))
}

pub async fn resume(
    session: &Arc<Session>,
    claims: &Arc<Claims<Grant>>,
    text: &str,
) -> Result<Hold> {
    let (terms, tokens) =
        parse(text).ok_or_else(|| Error::invalid("the text is not an exported grant"))?;
    terms.validate()?;
    let terms = Arc::new(terms);
    let mut call = Call::new(session, &terms, Purpose::Other);
    let claim = await_claim(claims, &mut call).await?;
    let claim = claim.map_err(|_| Error::invalid("this client already has the grant"))?;
    let failed = |error: &Error, _: &Call| match error.loss() {
        Some(loss) => Err(loss.into()),
        None => error.unless_passing(),
    };
    let renew = |key, _: &Call| Ok(terms.renew(key, tokens[key], terms.chosen_lease, false));
    let renewed = call.send_each(&mut call.all_keys(), renew, failed).await;
    if matches!(renewed, Err(Error::Lost(_))) && tokens.len() > 1 {
        let release = Release {
            tokens: tokens.clone(),
            ..Release::default()
        };
        let _ = release
            .send(Call::new(session, &terms, Purpose::Release))
            .await;
    }
    let lease = Lease::renewed(&terms, &renewed?);
    // The text has no mode. Only a writer can re-enter as one.
    let mut reenter = terms.command("LOCK.ACQUIRE", 0);
    reenter.arg((1, "HOLDS", 1, "TOKEN", tokens[0]));
    let is_writer = match call.request::<Value>(&reenter, Duration::ZERO).await {
        Err(error) if error.may_pass() || error.loss().is_some() => {
            return Err(error.loss().map_or(error, Error::Lost));
        }
        reply => reply.is_ok(),
    };
    // Each request had its token, so none can do harm late.
    call.may_run_late = false;
    let hold = Hold::new(Grant::start(&mut call, tokens, lease, Some(claim)));
    hold.grant.update(|state| {
        state.mode.is_shared = !is_writer;
        state.check()
    })?;
    Ok(hold)
}

fn parse(text: &str) -> Option<(Terms, Vec<u64>)> {
    let fields: Vec<_> = text.trim().split(':').collect();
    let ["holdfast1", lease, owner, pairs @ ..] = &fields[..] else {
        return None;
    };
    let pair = |pair: &[&str]| {
        Some((
            BASE64.decode(pair[0]).ok()?,
            pair.get(1)?.parse::<u64>().ok()?,
        ))
    };
    let (keys, tokens): (Vec<_>, _) = pairs.chunks(2).map(pair).collect::<Option<_>>()?;
    let terms = Terms {
        owner: BASE64.decode(owner).ok()?,
        chosen_lease: Some(Duration::from_millis(lease.parse().ok()?)),
        ..Terms::of(keys)
    };
    Some((terms, tokens))
}
