//! Groups meet the Nodes: those that `adopt` names, and those that a dump's cluster-autoscaler manages.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::sync::Arc;

use super::ScenarioReader;
use super::autoscaler::Autoscaler;
use super::capacity::{per_zone, zones};
use crate::input::document::{Kind, Value};
use crate::model::{
    Adoption, Autoscaling, Error, Expander, NODE_POOL_LABEL, Name, Node, NodeGroup, NodeSource, Notice, Selector,
};

/// Of the nodes that no earlier group took, those that `selector` matches, by zone.
fn take_members<'a>(free: &mut Vec<&'a Arc<Node>>, selector: &Selector) -> BTreeMap<Name, Vec<&'a Arc<Node>>> {
    let mut members = BTreeMap::<Name, Vec<_>>::new();
    for node in free.extract_if(.., |node| selector.matches(&node.labels)) {
        members.entry(node.zone().cloned().unwrap_or_default()).or_default().push(node);
    }
    members
}

/// A member that is well, if there is one.
fn model_among(members: &[&Arc<Node>]) -> Option<Arc<Node>> {
    members.iter().min_by_key(|node| node.is_silent || node.unschedulable).map(|&node| node.clone())
}

/// Gives the group its zones and models. It has `wanted` zones beside its members'.
fn adopt(group: &mut NodeGroup, free: &mut Vec<&Arc<Node>>, wanted: Vec<Name>) {
    let NodeSource::Adopted(adoption) = &mut group.source else { return };
    let mut members = take_members(free, &adoption.selector);
    let Some(any) = members.values().next().and_then(|own| model_among(own)) else { return };
    wanted.into_iter().for_each(|zone| _ = members.entry(zone).or_default());
    for (zone, own) in members {
        adoption.models.push(model_among(&own).unwrap_or_else(|| any.moved_to(&zone).into()));
        group.zones.push((zone, own.len() as u32));
    }
}

/// Whether the cloud's name for a group holds the pool's as whole words.
fn is_named_in(real: &str, pool: &str) -> bool {
    let words = |text: &str| format!("-{}-", text.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "-"));
    words(real.rsplit('/').next().unwrap_or(real)).contains(&words(pool))
}

/// What its members' labels call it, or else its own name.
fn pool_name(group: &NodeGroup) -> &Name {
    let model = group.adoption().and_then(|own| own.models.first());
    model.and_then(|model| model.pool()).map_or(&group.name, |(_, name)| name)
}

impl ScenarioReader<'_> {
    /// `written` is `nodeGroups`, which has the first of `groups`. Adds those that a dumped autoscaler manages.
    pub(super) fn adopt_nodes(
        &mut self,
        groups: &mut Vec<NodeGroup>,
        written: Value,
        nodes: &[&Arc<Node>],
        autoscaler: &Autoscaler,
    ) -> Result<(), Error> {
        let mut free: Vec<&Arc<Node>> = nodes.to_vec();
        for (group, value) in groups.iter_mut().zip(written.items()).filter(|(group, _)| group.adoption().is_some()) {
            let counts = value.get("nodesPerZone");
            let mut wanted = value.get("zones").or(Vec::new(), zones)?;
            wanted.extend(counts.children().filter(|_| counts.kind() == Kind::Map).map(|entry| entry.key().into()));
            adopt(group, &mut free, wanted);
            if group.zones.is_empty() {
                return Err(value.get("adopt").error("matches no Node, or only those of an earlier group"));
            }
            let sizes = counts.optional(|counts| per_zone(counts, &group.zones))?.unwrap_or_default();
            group.zones.iter_mut().zip(sizes).for_each(|(zone, size)| zone.1 = size.unwrap_or(zone.1));
        }
        let known = groups.len();
        if autoscaler.is_dumped && autoscaler.is_enabled {
            free.retain(|node| node.labels.get(NODE_POOL_LABEL).is_none());
            let pools: BTreeSet<_> =
                free.iter().filter_map(|node| node.pool()).map(|((key, _), name)| (name.clone(), key)).collect();
            for (name, key) in
                pools.into_iter().filter(|(name, _)| groups.iter().all(|own| own.name != *name)).collect::<Vec<_>>()
            {
                let selector = Selector::from_labels(&[(key, name.clone())].into_iter().collect());
                let source = NodeSource::Adopted(Adoption { selector, ..Adoption::default() });
                let mut group = NodeGroup { name, source, ..NodeGroup::default() };
                adopt(&mut group, &mut free, Vec::new());
                groups.extend((!group.zones.is_empty()).then_some(group));
            }
            if groups.iter().all(|group| group.adoption().is_none()) {
                let text = "no Node has a label that names its group, so the dump's cluster-autoscaler resizes none. Give `nodeGroups` with `adopt`";
                self.findings.add(&Notice::warning("autoscaler", text));
            }
        }
        self.set_autoscaling(groups, known, written, autoscaler)
    }

    /// The groups from `known` on are a dump's.
    fn set_autoscaling(
        &mut self,
        groups: &mut [NodeGroup],
        known: usize,
        written: Value,
        autoscaler: &Autoscaler,
    ) -> Result<(), Error> {
        let mut real: Vec<Vec<&(Name, RangeInclusive<u32>)>> = vec![Vec::new(); groups.len()];
        for entry in &autoscaler.groups {
            let adopted = (0..groups.len()).filter(|&at| groups[at].adoption().is_some());
            match adopted
                .filter(|&at| is_named_in(&entry.0, pool_name(&groups[at])))
                .max_by_key(|&at| pool_name(&groups[at]).len())
            {
                Some(at) => real[at].push(entry),
                None if !autoscaler.is_enabled => {}
                None => {
                    let cause = "cluster-autoscaler has groups whose nodes are not in the dump, or cannot be told by their name, so here they never grow";
                    self.findings.warn("autoscaler", cause, &*entry.0);
                }
            }
        }
        // Where the cloud's names tell some groups, the others are not its.
        let are_names_telling = real.iter().any(|own| !own.is_empty());
        let mut values = written.items();
        for (at, (group, real)) in groups.iter_mut().zip(real).enumerate() {
            let value = values.next().unwrap_or(written).get("autoscaling");
            let is_scaled = if at < known { value.exists() } else { !real.is_empty() || !are_names_telling };
            if !is_scaled {
                continue;
            }
            let sum = |limit: fn(&RangeInclusive<u32>) -> &u32| {
                real.iter().fold(0u32, |sum, own| sum.saturating_add(*limit(&own.1)))
            };
            let total = (!real.is_empty()).then(|| sum(RangeInclusive::start)..=sum(RangeInclusive::end));
            if at >= known && total.is_none() {
                let cause = "the dump does not give the limits of cluster-autoscaler's groups, so each may have 0 to 1000 nodes in a zone";
                self.findings.warn("autoscaler-limits", cause, &*group.name);
            }
            let mut own = self.autoscaling(value, (at < known).then_some(&group.name), total, autoscaler)?;
            if real.len() == group.zones.len() && !value.get("minPerZone").exists() && !value.get("maxPerZone").exists()
            {
                // A group for each zone, as on GKE.
                own.min_per_zone = real.iter().map(|own| *own.1.start()).min().unwrap_or(0);
                own.max_per_zone = real.iter().map(|own| *own.1.end()).max().unwrap_or(0).max(own.min_per_zone);
            }
            own.priorities = (group.zones.iter().map(|(zone, _)| {
                let names = [group.name.to_string(), format!("{}-{zone}", group.name)];
                let names = || names.iter().map(String::as_str).chain(real.iter().map(|own| &*own.0));
                let matching = autoscaler
                    .priorities
                    .iter()
                    .flatten()
                    .filter(|(_, pattern)| names().any(|name| pattern.is_match(name)));
                matching.map(|(priority, _)| *priority).max()
            }))
            .collect();
            group.autoscaling = autoscaler.is_enabled.then_some(own);
        }
        self.tell_of_autoscaler(groups, known, autoscaler);
        Ok(())
    }

    fn tell_of_autoscaler(&mut self, groups: &[NodeGroup], known: usize, autoscaler: &Autoscaler) {
        let scaled: Vec<&Autoscaling> = groups.iter().filter_map(|group| group.autoscaling.as_ref()).collect();
        for group in groups[known..].iter().filter(|group| group.autoscaling.is_some()) {
            let text =
                "the dump's cluster-autoscaler resizes these groups, unless `clusterAutoscaler.enabled` is false";
            self.findings.note(text, &*group.name);
        }
        if scaled.is_empty() {
            if autoscaler.is_written && autoscaler.is_enabled && !autoscaler.is_dumped {
                self.findings.add(&Notice::warning(
                    "autoscaler",
                    "no node group has `autoscaling`, so `clusterAutoscaler` resizes none",
                ));
            }
            return;
        }
        if !autoscaler.is_written && !autoscaler.is_dumped {
            self.assume(
                "clusterAutoscaler",
                "one with the default flags, but with frequentLoopsEnabled and enforceNodeGroupMinSize,",
            );
        }
        let has_priority = scaled.iter().flat_map(|own| &own.priorities).any(Option::is_some);
        if autoscaler.flags.expanders.contains(&Expander::Priority) && !has_priority {
            let text = "no ConfigMap cluster-autoscaler-priority-expander names a group, so the priority expander prefers none";
            self.findings.add(&Notice::warning("autoscaler", text));
        }
    }
}
