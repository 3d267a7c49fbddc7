//! The least that a figure can come to on any seed, known before running: what the nodes that must stay add up to.

use crate::metrics::Figure;
use crate::model::{Action, CapacityType, NODE_POOL_LABEL, Node, Object, Scenario, micros};

/// No figure is negative, so 0 is a floor for all that is not known here.
pub(super) fn floor(figure: &Figure, scenario: &Scenario) -> f64 {
    let Some(until) = scenario.until.filter(|&until| until > scenario.warm_up) else { return 0.0 };
    let first_loss = scenario.events.iter().find(|event| !keeps_every_node(&event.action));
    let lasts = (first_loss.map_or(until, |event| event.at.min(until)) - scenario.warm_up).seconds();
    let (mut nodes, mut hourly_cost) = (0.0, 0.0);
    let mut add = |price: Option<u64>, count: u32| {
        nodes += price.map_or(0.0, |_| f64::from(count));
        hourly_cost += f64::from(count) * price.unwrap_or(0) as f64 / 1e6;
    };
    let given = || scenario.objects.iter().filter_map(Object::as_node);
    for group in scenario.node_groups.iter().filter(|group| group.autoscaling.is_none()) {
        // Any of them may be among those that it keeps, unless it makes them all anew.
        let is_kept = |node: &&Node| !group.adoption().is_some_and(|own| own.is_remade) || !group.would_replace(node);
        let members = given().map(|node| &**node).filter(|node| group.adopts(node)).filter(is_kept);
        let cheapest = members.map(|node| lasting_price(node, group.hourly_cost, scenario)).min();
        for (zone, (_, count)) in group.zones.iter().enumerate() {
            let new = lasting_price(&group.node(zone, 0), None, scenario);
            add(cheapest.map_or(new, |cheapest| cheapest.min(new)), *count);
        }
    }
    for node in given().filter(|node| !scenario.node_groups.iter().any(|group| group.adopts(node))) {
        add(lasting_price(node, None, scenario), 1);
    }
    match figure.name {
        "cost.total" | "cost.nodes" => hourly_cost * lasts / 3600.0,
        "nodes.hours" => nodes * lasts / 3600.0,
        "nodes.mean" | "nodes.peak" => nodes * lasts / (until - scenario.warm_up).seconds(),
        _ => 0.0,
    }
}

/// In millionths, as a run bills it. `None` for a node that may be taken away with no event.
fn lasting_price(node: &Node, of_group: Option<f64>, scenario: &Scenario) -> Option<u64> {
    let may_be_reclaimed =
        scenario.cloud.interruption_rate > 0.0 && CapacityType::of(&node.labels) == CapacityType::Spot;
    let stays = !node.is_virtual && node.labels.get(NODE_POOL_LABEL).is_none() && !may_be_reclaimed;
    stays.then(|| of_group.or(node.hourly_cost).or_else(|| scenario.cloud.price_of(node)).map_or(0, micros))
}

/// Lists what is harmless, so that a new kind of event lowers the floor until it is looked at.
fn keeps_every_node(action: &Action) -> bool {
    match action {
        Action::Apply(objects) => objects.iter().all(|object| matches!(object, Object::Pod(_) | Object::Workload(_))),
        // A node that is down or drained is still billed.
        _ => matches!(
            action,
            Action::ScaleWorkload { .. }
                | Action::Restart(_)
                | Action::Surge(_)
                | Action::Taint { .. }
                | Action::Cordon(_)
                | Action::Uncordon(_)
                | Action::Drain(_)
                | Action::DeletePod { .. }
                | Action::DeleteWorkload(_)
                | Action::Outage { .. }
                | Action::SoldOut { .. }
                | Action::Elastic { .. }
        ),
    }
}
