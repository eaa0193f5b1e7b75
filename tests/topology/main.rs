//! Locks on more than one server: failover, the grace period, Cluster and clocks that disagree.

mod clocks;
mod cluster;
mod failover;
mod flood;
mod grace;
mod majority;
mod majority_steps;
mod resharding;
mod scan;
mod several_keys;
mod support;
