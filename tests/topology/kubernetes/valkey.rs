//! The official Valkey chart. It has no hook and no Sentinel, and pod 0 always starts as the primary.

use holdfast_testkit::wait_until;

use super::clients::Clients;
use super::pod::{Known, Pod, settings_of};

const VALUES: &str = "valkey.yaml";

fn install() -> (Vec<Pod>, Clients) {
    let pods = Pod::start_group(Known::ByName, &settings_of(VALUES));
    let clients = Clients::start(&pods);
    (pods, clients)
}

fn start_unpublished(pods: &mut [Pod], index: usize) {
    let primary = pods[0].endpoint();
    pods[index].restart(&settings_of(VALUES), Some(&primary));
}

#[test]
fn a_rolling_restart_without_delay() {
    let (mut pods, clients) = install();
    for index in [2, 1, 0] {
        pods[index].terminate();
        start_unpublished(&mut pods, index);
        pods[index].publish_name();
    }
    clients.assert_all_is_well();
}

#[test]
fn pods_return_before_their_names_with_and_without_their_disks() {
    let (mut pods, clients) = install();
    for (index, keeps_disk) in [(0, true), (1, false), (0, false)] {
        pods[index].terminate();
        if !keeps_disk {
            pods[index].server.lose_disk();
        }
        start_unpublished(&mut pods, index);
        clients.ask(&pods[index]);
        pods[index].publish_name();
        clients.assert_all_is_well();
        wait_until("the group is whole", || pods[0].leads_all_three());
    }
}
