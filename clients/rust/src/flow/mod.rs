//! The rules, carried out on either driver. Any future here may be dropped at any await.

pub mod acquire;
mod attempt;
pub mod call;
mod claims;
pub mod grant;
pub mod hold;
pub mod holders;
mod link;
mod pool;
mod renewals;
pub mod router;
mod scheduler;
pub mod session;
mod turns;
