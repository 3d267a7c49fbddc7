//! Whether it would add a node for a pod, and why not.

use indexmap::IndexMap;

use super::Autoscaler;
use super::health::Growth;
use super::template::Template;
use crate::model::Offering;
use crate::scheduler::Probe;
use crate::sim::store::{Api, Supply, WhatIf};

/// Beyond these, groups are only counted.
const MOST_GROUPS: usize = 8;

impl Autoscaler {
    pub(super) fn explain(&self, pod: Probe, api: &mut Api<'_>) -> String {
        let mut own = self.clone();
        own.census.update(api);
        let cutoff = self.flags.expendable_below;
        if own.census.is_unhealthy(&self.flags) {
            return format!("cluster-autoscaler adds no node: it has halted, since {}.", own.census.describe_halt());
        } else if api.rules(pod.class).priority < cutoff {
            return format!("cluster-autoscaler adds no node for a pod with a priority below {cutoff}.");
        }
        // By group and reason, the zones. No reason: it would help.
        let mut zones = IndexMap::<_, Vec<&str>>::new();
        let reasons: Vec<_> =
            api.what_if(|what_if| (0..own.pools.len()).map(|index| own.reason(index, pod, what_if)).collect());
        for (pool, reason) in self.pools.iter().zip(reasons) {
            zones.entry((&api.group_of(pool.id).name, reason)).or_default().push(&api.pools()[pool.id].zone);
        }
        let helps = zones.keys().any(|(_, reason)| reason.is_none());
        zones.retain(|(_, reason), _| reason.is_none() == helps);
        let describe = |((group, reason), zones): (&(_, Option<String>), &Vec<&str>)| {
            let reason = reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
            format!("group {group} ({}){reason}", zones.join(", "))
        };
        let mut parts: Vec<String> = zones.iter().take(MOST_GROUPS).map(describe).collect();
        parts.extend((zones.len() > MOST_GROUPS).then(|| format!("{} more", zones.len() - MOST_GROUPS)));
        let on_order: u32 = self.pools.iter().map(|pool| api.pools()[pool.id].on_order).sum();
        let on_order = if on_order > 0 { format!(" It has {on_order} on order.") } else { String::new() };
        match helps {
            true => format!("cluster-autoscaler can add a node for it, in {}.{on_order}", parts.join(" or ")),
            false => format!("cluster-autoscaler adds no node for it. In {}.{on_order}", parts.join(". In ")),
        }
    }

    fn reason(&self, index: usize, pod: Probe, what_if: &mut WhatIf<'_>) -> Option<String> {
        let (pool, template) = (&self.pools[index], Template::of(self.pools[index].id, what_if));
        let refusals = what_if.try_out(|what_if| {
            let node = template.add_copy(what_if);
            what_if.attempt(pod).refusals_on(node)
        });
        if !refusals.is_empty() {
            let refusals: Vec<String> = refusals.iter().map(|own| own.to_string().replace("node(s) ", "")).collect();
            return Some(format!("a new node would not take it ({})", refusals.join(", ")));
        }
        let is_sold_out = what_if.supply(&Offering::of(&template.node)) == Supply::None;
        match self.room_in(pool, template.node.capacity, &Growth::new(what_if), what_if) {
            Err(hindrance) if is_sold_out => Some(format!("the cloud has no such machine, and {hindrance}")),
            Err(hindrance) => Some(hindrance.to_string()),
            Ok(_) => is_sold_out.then(|| "the cloud has no such machine".to_string()),
        }
    }
}
