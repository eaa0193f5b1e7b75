//! The list of commands.

use super::command::{Command, WithEngine};
use super::{
    acquire, apply, break_lock, check, contended, downgrade, follow, forget, history, info,
    macquire, new_owner, observe, recover, release, renew, scan, token_floor, vouch,
};
use crate::binding::{LoadError, Registry};
use crate::callbacks::STATS_MARK;
use crate::host::PROBE;

pub fn register(registry: &Registry<'_>) -> Result<(), LoadError> {
    let unknown: &[&str] = if registry.acl_category(c"lock") {
        &[]
    } else {
        &["lock"]
    };

    registry.command::<WithEngine<acquire::Acquire>>(unknown)?;
    registry.command::<WithEngine<macquire::MAcquire>>(unknown)?;
    registry.command::<WithEngine<renew::Renew>>(unknown)?;
    registry.command::<WithEngine<release::Release>>(unknown)?;
    registry.command::<WithEngine<downgrade::Downgrade>>(unknown)?;
    registry.command::<WithEngine<check::Check>>(unknown)?;
    registry.command::<WithEngine<info::Info>>(unknown)?;
    registry.command::<WithEngine<observe::Observe>>(unknown)?;
    registry.command::<WithEngine<history::History>>(unknown)?;
    registry.command::<WithEngine<history::ShardHistory>>(unknown)?;
    registry.command::<new_owner::NewOwner>(unknown)?;

    registry.command::<WithEngine<break_lock::Break>>(unknown)?;
    registry.command::<WithEngine<scan::Scan>>(unknown)?;
    registry.command::<WithEngine<contended::Contended>>(unknown)?;
    registry.command::<WithEngine<token_floor::TokenFloor>>(unknown)?;
    registry.command::<WithEngine<recover::Recover>>(unknown)?;
    registry.command::<WithEngine<forget::Forget>>(unknown)?;

    registry.command::<WithEngine<apply::Apply>>(unknown)?;
    registry.command::<WithEngine<apply::Apply2>>(unknown)?;
    registry.command::<WithEngine<follow::Follow>>(unknown)?;
    registry.no_op(&PROBE)?;
    registry.no_op(&STATS_MARK)?;
    registry.command::<WithEngine<vouch::Vouch>>(unknown)?;
    #[cfg(debug_assertions)]
    registry.command::<WithEngine<super::panic::Panic>>(unknown)?;
    Ok(())
}

/// Apart from the rest, since a load that is refused must leave no filter behind.
pub fn register_filter(registry: &Registry<'_>) {
    registry.cap_key_count(macquire::MAcquire::SPEC.name);
}
