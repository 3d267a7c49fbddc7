//! The arguments of scheduler plugins.
//!
//! Follows Kubernetes' `pkg/scheduler/apis/config/v1/defaults.go`.

use super::labels::{KEY, unique};
use super::placement::{node_affinity, spread};
use crate::input::document::Value;
use crate::input::schema::checker::Checker;
use crate::input::schema::scheduler_config::type_of_args;
use crate::model::{Error, Findings, FitArgs, Name, PreemptionArgs, Profile, SpreadConstraint, Strategy};

pub fn percentage(value: Value) -> Result<u32, Error> {
    value.integer(0..=100)
}

pub fn apply(plugin_config: Value, profile: &mut Profile, findings: &mut Findings) -> Result<(), Error> {
    let (Some(field_type), args) = (type_of_args(plugin_config), plugin_config.get("args")) else { return Ok(()) };
    Checker { findings, subject: &|| format!("profile {}", profile.name) }.check(args, field_type)?;
    match plugin_config.get("name").raw() {
        "NodeResourcesFit" => fit(args, &mut profile.fit)?,
        "NodeResourcesBalancedAllocation" if args.get("resources").filled().is_some() => {
            unique(args.get("resources").items(), "name", |resource| resource.get("name").raw())?;
            profile.balanced_resources = weights(args.get("resources"), 1)?.into_iter().map(|(name, _)| name).collect();
        }
        "InterPodAffinity" => {
            profile.hard_pod_affinity_weight =
                args.get("hardPodAffinityWeight").or(1, |weight| weight.integer(0..=100))?;
            profile.ignore_preferred_terms_of_existing_pods = args.get("ignorePreferredTermsOfExistingPods").is_true();
        }
        "PodTopologySpread" => profile.default_constraints = default_constraints(args)?,
        "NodeAffinity" => profile.added_affinity = node_affinity(args.get("addedAffinity"))?,
        "DefaultPreemption" => {
            let min_candidate_percentage = args.get("minCandidateNodesPercentage").or(10, percentage)?;
            let min_candidates = args.get("minCandidateNodesAbsolute").or(100, Value::count)?;
            if (min_candidate_percentage, min_candidates) == (0, 0) {
                return Err(args.error("minCandidateNodesPercentage and minCandidateNodesAbsolute cannot both be 0"));
            }
            profile.preemption = Some(PreemptionArgs { min_candidate_percentage, min_candidates });
        }
        _ => {}
    }
    Ok(())
}

/// A weight of 0 is read as 1.
fn weights(list: Value, most: i64) -> Result<Vec<(Name, i64)>, Error> {
    list.each(|item| {
        Ok((KEY.read(item.get("name"))?, item.get("weight").or(1, |weight| weight.integer(0..=most))?.max(1)))
    })
}

fn fit(args: Value, fit: &mut FitArgs) -> Result<(), Error> {
    fit.ignored_resources = KEY.read_all(args.get("ignoredResources"))?;
    fit.ignored_groups = args.get("ignoredResourceGroups").each(|group| match group.raw().contains('/') {
        true => Err(group.error("a resource group has no `/`")),
        false => KEY.read(group),
    })?;
    let scoring = args.get("scoringStrategy");
    if let Some(list) = scoring.get("resources").filled() {
        fit.weights = weights(list, 100)?;
    }
    let names = ["LeastAllocated", "MostAllocated", "RequestedToCapacityRatio"].map(|name| (name, name));
    fit.strategy = match scoring.optional(|scoring| scoring.get("type").choice(&names))? {
        None | Some("LeastAllocated") => Strategy::LeastAllocated,
        Some("MostAllocated") => Strategy::MostAllocated,
        Some(_) => {
            let shape = scoring.get("requestedToCapacityRatio").get("shape").non_empty()?;
            let number = |point: Value, key, most| point.get(key).or(0, |value| value.integer(0..=most));
            let points = shape.each(|point| Ok((number(point, "utilization", 100)?, number(point, "score", 10)?)))?;
            if points.is_empty() || !points.is_sorted_by(|a, b| a.0 < b.0) {
                return Err(shape.error("needs points of rising utilization"));
            }
            Strategy::RequestedToCapacityRatio(points)
        }
    };
    Ok(())
}

fn default_constraints(args: Value) -> Result<Option<Vec<SpreadConstraint>>, Error> {
    let list = args.get("defaultConstraints");
    if let Some(selector) = list.items().map(|constraint| constraint.get("labelSelector")).find(|s| s.exists()) {
        return Err(selector.error("a default constraint takes its selector from each pod's Services and owner"));
    }
    match args.get("defaultingType").choice_or_first(&[("System", false), ("List", true)])? {
        true => spread(list).map(Some),
        false if list.filled().is_some() => Err(list.error("needs defaultingType: List")),
        false => Ok(None),
    }
}
