//! Bitnami's chart, and operators that also run Sentinels.

use holdfast_testkit::wait_until;

use super::clients::Clients;
use super::pod::{Known, settings_of};
use super::sentinel_chart::{Hook, SentinelChart};

/// A StatefulSet replaces its pods in this order.
const ROLLING: [usize; 3] = [2, 1, 0];

/// These are safe as long as no pod that has lost its disk starts as the primary.
const DEFAULT_SETTINGS: &str = "";

fn shipped_settings() -> String {
    settings_of("bitnami-redis.yaml")
}

fn install(known: Known, settings: &str) -> (SentinelChart, Clients) {
    let chart = SentinelChart::install(known, settings);
    let clients = Clients::start(&chart.pods);
    (chart, clients)
}

/// Each pod stops as soon as the one before it has started.
fn assert_rolls_without_delay(settings: &str) {
    let (mut chart, clients) = install(Known::ByName, settings);
    for hook in [Hook::PauseAndFailover, Hook::BareFailover, Hook::None] {
        chart.wait_until_whole();
        for pod in ROLLING {
            chart.stop(pod, hook);
            chart.start(pod);
        }
        clients.assert_all_is_well();
    }
}

#[test]
fn a_rolling_restart_without_delay() {
    assert_rolls_without_delay(&shipped_settings());
}

#[test]
fn a_rolling_restart_without_delay_and_with_no_setting() {
    assert_rolls_without_delay(DEFAULT_SETTINGS);
}

#[test]
fn the_primary_stops_in_each_way_and_returns_at_a_new_address_with_and_without_its_disk() {
    let (mut chart, clients) = install(Known::ByAddress, DEFAULT_SETTINGS);
    for (hook, keeps_disk) in [
        (Hook::None, true),
        (Hook::BareFailover, false),
        (Hook::PauseAndFailover, true),
    ] {
        let primary = chart.wait_until_whole();
        chart.stop(primary, hook);
        clients.assert_all_is_well();
        if !keeps_disk {
            chart.pods[primary].server.lose_disk();
        }
        chart.start(primary);
    }
    chart.wait_until_whole();
    clients.assert_all_is_well();
}

#[test]
fn the_primary_returns_without_its_disk_before_the_failover_and_before_its_name() {
    let (mut chart, clients) = install(Known::ByName, &shipped_settings());
    chart.stop(0, Hook::None);
    chart.pods[0].server.lose_disk();
    chart.start_unpublished(0);
    clients.ask(&chart.pods[0]);
    chart.pods[0].publish_name();
    chart.wait_until_whole();
    clients.assert_all_is_well();
}

#[test]
fn all_pods_stop_and_the_one_that_left_first_returns_as_the_primary() {
    let (mut chart, clients) = install(Known::ByName, &shipped_settings());
    chart.stop(0, Hook::PauseAndFailover);
    clients.assert_all_is_well();
    (1..3).for_each(|pod| chart.stop(pod, Hook::None));
    for pod in 0..3 {
        chart.start(pod);
        clients.ask(&chart.pods[0]);
    }
    clients.assert_all_is_well();
}

#[test]
fn a_rolling_restart_without_volumes_waits_only_for_the_readiness_probe() {
    let (mut chart, clients) = install(Known::ByName, &shipped_settings());
    for _ in 0..2 {
        chart.wait_until_whole();
        for index in ROLLING {
            chart.stop(index, Hook::PauseAndFailover);
            chart.pods[index].server.lose_disk();
            chart.start(index);
            let pod = &chart.pods[index];
            wait_until("the pod is ready", || {
                pod.shows("lock_is_member", "1") || (index == 0 && pod.shows("role", "master"))
            });
        }
        clients.assert_all_is_well();
    }
}
