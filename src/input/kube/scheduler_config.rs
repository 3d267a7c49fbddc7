//! A KubeSchedulerConfiguration's profiles, with plugin lists merged as kube-scheduler merges them.
//!
//! Follows Kubernetes' `pkg/scheduler/apis/config/v1/default_plugins.go`.

use super::labels::unique;
use super::plugin_args::{self, percentage};
use crate::input::document::Value;
use crate::input::schema::scheduler_config::PLUGINS;
use crate::input::words::{nearest, quoted};
use crate::model::{DEFAULT_SCHEDULER, Error, Findings, Plugin, Profile};

/// The plugins of the default profile, in order.
const DEFAULT_PLUGINS: [&str; 19] = [
    "SchedulingGates",
    "PrioritySort",
    "NodeUnschedulable",
    "NodeName",
    "TaintToleration",
    "NodeAffinity",
    "NodePorts",
    "NodeResourcesFit",
    "VolumeRestrictions",
    "NodeVolumeLimits",
    "VolumeBinding",
    "VolumeZone",
    "PodTopologySpread",
    "InterPodAffinity",
    "DynamicResources",
    "DefaultPreemption",
    "NodeResourcesBalancedAllocation",
    "ImageLocality",
    "DefaultBinder",
];

/// A plugin's name and weight.
type Enabled<'a> = (&'a str, i64);

pub fn profiles(config: Value, findings: &mut Findings) -> Result<Vec<Profile>, Error> {
    let percentage_of_nodes = config.get("percentageOfNodesToScore").or(0, percentage)?;
    let plain = Profile { percentage_of_nodes, ..Profile::default() };
    let list = config.get("profiles");
    let is_alone = list.items().count() == 1;
    unique(list.items(), "schedulerName", |profile| profile.get("schedulerName").raw())?;
    let profiles = list.each(|value| {
        let name = match value.get("schedulerName") {
            name if is_alone && !name.exists() => DEFAULT_SCHEDULER,
            name => name.non_empty()?.raw(),
        };
        let mut profile = Profile { name: name.into(), ..plain.clone() };
        profile.percentage_of_nodes = value.get("percentageOfNodesToScore").or(percentage_of_nodes, percentage)?;
        unique(value.get("pluginConfig").items(), "name", |item| item.get("name").raw())?;
        for item in value.get("pluginConfig").items() {
            warn_if_unknown(item.get("name").text()?, name, findings);
            plugin_args::apply(item, &mut profile, findings)?;
        }
        switch_plugins(value.get("plugins"), &mut profile, findings)?;
        Ok(profile)
    })?;
    Ok(if profiles.is_empty() { vec![plain] } else { profiles })
}

fn warn_if_unknown(plugin: &str, profile: &str, findings: &mut Findings) {
    if !DEFAULT_PLUGINS.contains(&plugin) && plugin != "*" {
        let cause = format!("the scheduler plugin {} is not modelled, so it has no effect", quoted(plugin));
        let advice =
            || nearest(plugin, DEFAULT_PLUGINS).map(|name| format!(" (did you mean `{name}`?)")).unwrap_or_default();
        findings.warn_and_advise("scheduler-plugin", &cause, format!("profile {profile}"), advice);
    }
}

fn switch_plugins(plugins: Value, profile: &mut Profile, findings: &mut Findings) -> Result<(), Error> {
    for set in plugins.items().filter(|set| PLUGINS.position(set.key()).is_some()) {
        unique(set.get("enabled").items(), "name", |plugin| plugin.get("name").raw())?;
        for plugin in set.get("enabled").items() {
            warn_if_unknown(plugin.get("name").text()?, &profile.name, findings);
        }
        // Switching off a plugin that no longer exists is harmless, but a slip of the pen is not.
        for name in set.get("disabled").items().map(|plugin| plugin.get("name").raw()) {
            if nearest(name, DEFAULT_PLUGINS).is_some() {
                warn_if_unknown(name, &profile.name, findings);
            }
        }
    }
    let everywhere = multi_point(plugins.get("multiPoint"))?;
    let at = |point| at_point(plugins.get(point), &everywhere);
    let runs = |list: &[Enabled], plugin: &str| list.iter().any(|(name, _)| *name == plugin);
    let (filters, scores) = (at("filter")?, at("score")?);
    profile.filters =
        filters.iter().filter_map(|(name, _)| Plugin::FILTERS.into_iter().find(|p| p.name() == *name)).collect();
    let weighted =
        |(plugin, _): (Plugin, i64)| Some((plugin, scores.iter().find(|(name, _)| plugin.name() == *name)?.1));
    profile.scores = Plugin::SCORES.into_iter().filter_map(weighted).collect();
    profile.honors_scheduling_gates = runs(&at("preEnqueue")?, "SchedulingGates");
    profile.narrows_to_named_nodes = runs(&at("preFilter")?, "NodeAffinity");
    if !runs(&at("postFilter")?, "DefaultPreemption") {
        profile.preemption = None;
    }
    for (first_step, list) in [("preFilter", &filters), ("preScore", &scores)] {
        let prepared = at(first_step)?;
        for plugin in ["NodePorts", "NodeResourcesFit", "TaintToleration", "PodTopologySpread", "InterPodAffinity"] {
            let needs_it = match plugin {
                "NodePorts" | "NodeResourcesFit" => first_step == "preFilter",
                "TaintToleration" => first_step == "preScore",
                _ => true,
            };
            if needs_it && runs(list, plugin) && !runs(&prepared, plugin) {
                let cause = format!(
                    "{plugin} is simulated as working, though kube-scheduler cannot run it with its {first_step} off"
                );
                findings.warn("scheduler-step", &cause, format!("profile {}", profile.name));
            }
        }
    }
    Ok(())
}

/// A weight that is not given is 1, and not the plugin's default.
fn enabled(set: Value) -> Result<Vec<Enabled>, Error> {
    set.get("enabled")
        .each(|plugin| Ok((plugin.get("name").text()?, plugin.get("weight").or(1, Value::count)?.max(1).into())))
}

fn is_disabled(set: Value, plugin: &str) -> bool {
    set.get("disabled").items().any(|item| [plugin, "*"].contains(&item.get("name").raw()))
}

/// A default plugin that is enabled again keeps its place.
fn multi_point(set: Value) -> Result<Vec<Enabled>, Error> {
    let mut added = enabled(set)?;
    let mut merged = Vec::new();
    for name in DEFAULT_PLUGINS.into_iter().filter(|name| !is_disabled(set, name)) {
        let weight = Plugin::SCORES.iter().find(|(plugin, _)| plugin.name() == name).map_or(1, |(_, weight)| *weight);
        let again = added.iter().position(|(other, _)| *other == name);
        merged.push(again.map_or((name, weight), |at| added.remove(at)));
    }
    merged.extend(added);
    Ok(merged)
}

/// First those that are enabled both here and everywhere, then the rest of everywhere's, then the rest of its own.
fn at_point<'a>(set: Value<'a>, everywhere: &[Enabled<'a>]) -> Result<Vec<Enabled<'a>>, Error> {
    let is_in = |list: &[Enabled], name: &str| list.iter().any(|(other, _)| *other == name);
    let inherited: Vec<Enabled> = everywhere.iter().copied().filter(|(name, _)| !is_disabled(set, name)).collect();
    let (first, last): (Vec<_>, Vec<_>) = enabled(set)?.into_iter().partition(|(name, _)| is_in(&inherited, name));
    let middle: Vec<Enabled> = inherited.iter().copied().filter(|(name, _)| !is_in(&first, name)).collect();
    Ok([first, middle, last].concat())
}
