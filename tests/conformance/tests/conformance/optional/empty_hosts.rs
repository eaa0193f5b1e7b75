//! A cluster whose nodes do not know their own addresses.

use crate::cluster::move_the_slot_of_a_grant_and_a_wait;

#[test]
fn a_redirection_to_an_empty_host_means_the_same_host() {
    move_the_slot_of_a_grant_and_a_wait("cluster-preferred-endpoint-type unknown-endpoint");
}
