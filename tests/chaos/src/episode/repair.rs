//! The few states that the servers reach without the module's help, and do not leave by themselves.

use super::turmoil::Turmoil;
use crate::history::Repair;

/// Anything else that keeps a deployment from settling fails the scenario.
pub fn attempt(turmoil: &mut Turmoil) -> Option<Repair> {
    let deployment = turmoil.stage.deployment.as_mut();
    let group = &mut turmoil.group;
    let mut nodes = group.nodes().into_iter();
    if let Some(node) = nodes.find(|&node| group.member(node).ask("PING").is_none()) {
        return hung_in_cluster_bus(&deployment.nodes()[node].log()).then(|| {
            deployment.node_mut(node).restart();
            Repair::HungInClusterBus
        });
    }
    let realigned = deployment.realign(group.primary(), &group.others());
    realigned.then_some(Repair::Realigned)
}

/// Goes by the last stack trace that the server's watchdog logged.
fn hung_in_cluster_bus(log: &str) -> bool {
    let module = holdfast_testkit::module_path().to_string_lossy();
    log.rsplit_once("WATCHDOG TIMER EXPIRED")
        .is_some_and(|(_, trace)| {
            trace.contains("clusterProcessPacket") && !trace.contains(&*module)
        })
}
