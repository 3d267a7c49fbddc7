//! NodePorts: two pods on a node cannot hold the same host port, unless on different addresses.
//!
//! Follows Kubernetes' `pkg/scheduler/framework/plugins/nodeports/node_ports.go`.

use crate::model::HostPort;
use crate::scheduler::cluster::sets::PodSet;
use crate::scheduler::cluster::topology::TopologyKey;
use crate::scheduler::plan::{AtMost, Draft};
use crate::scheduler::refusal::Refusal;

pub fn add_filters(draft: &mut Draft<'_>) {
    for wanted in draft.pod.host_ports.clone() {
        let rivals = match wanted.ip {
            None => vec![PodSet::HoldingAnyAddress { port: wanted.port, protocol: wanted.protocol }],
            Some(_) => vec![PodSet::Holding(HostPort { ip: None, ..wanted.clone() }), PodSet::Holding(wanted)],
        };
        for set in rivals {
            let counter = draft.plain_counter(set, TopologyKey::Node);
            draft.require(counter, AtMost(0), Refusal::Ports);
        }
    }
}
