//! Locks on more than one server: groups, failovers, Cluster and clocks that disagree.

mod cluster;
mod flood;
mod group;
mod kubernetes;
mod resharding;
mod scan;
mod several_keys;
mod support;
