//! What webhooks and admission added to a workload's dumped pods, carried over to a template of that workload.

use super::precedents::Precedent;
use super::requests::{Container, Needs};
use crate::input::document::Value;
use crate::model::{
    ADDED_LABELS, AffinityTerm, DEFAULT_SCHEDULER, Error, JOB_NAME_LABELS, JOB_UID_LABELS, Name, NodeTerm, PodAffinity,
    PodRules, REGION_LABEL, Selector, Time, ZONE_LABEL,
};

/// Without its registry, which webhooks rewrite.
fn image_name<'a>(container: &Container<'a>) -> &'a str {
    container
        .written
        .get("image")
        .raw()
        .split('@')
        .next()
        .and_then(|image| image.rsplit('/').next())
        .unwrap_or_default()
}

/// The template's containers, with those that were injected, and with the amounts that the others were given.
pub fn containers<'a>(spec: Value<'a>, precedent: &'a Precedent) -> Result<Vec<Container<'a>>, Error> {
    let mut all: Vec<Container> = Container::all_in(spec).collect();
    let Some(pod) = precedent.pods().next() else { return Ok(all) };
    let was_resized = pod.get("metadata").get("generation").or(1, |generation| generation.integer(0..=i64::MAX))? > 1;
    let (source, mut place) = (precedent.template().map(|template| template.get("spec")), 0);
    for found in Container::all_in(pod.get("spec")) {
        let old = source.and_then(|source| Container::all_in(source).find(|old| old.name() == found.name()));
        match (all.iter().position(|own| own.name() == found.name()), old) {
            (Some(at), Some(old)) => {
                // Another image means another template, whatever the dump seems to say.
                let is_alike = image_name(&old) == image_name(&found)
                    && Needs::of(old.written)?.equals(&Needs::of(all[at].written)?);
                all[at].admitted = (is_alike && !was_resized).then_some(found.written);
                place = at + 1;
            }
            (Some(at), None) => place = at + 1,
            (None, Some(_)) => {}
            (None, None) => {
                let inits = all.iter().filter(|own| own.is_init).count();
                place = if found.is_init { place.min(inits) } else { place.max(inits) };
                all.insert(place, found);
                place += 1;
            }
        }
    }
    // A pod with none of the template's containers was renamed, not injected.
    let shares_any = |template| {
        Container::all_in(template)
            .any(|own| Container::all_in(pod.get("spec")).any(|found| found.name() == own.name()))
    };
    Ok(if shares_any(spec) || source.is_some_and(shares_any) { all } else { Container::all_in(spec).collect() })
}

/// The API server writes the values of `keys` into a pod's own selectors.
fn unnarrowed(selector: &mut Option<Selector>, keys: &[Name]) {
    selector.iter_mut().for_each(|selector| selector.0.retain(|requirement| !keys.contains(&requirement.key)));
}

fn add_terms(own: &mut PodAffinity, pod: &PodAffinity, source: &PodAffinity) {
    let as_written = |term: &AffinityTerm| {
        let mut term = term.clone();
        unnarrowed(&mut term.selector, &[&term.match_label_keys[..], &term.mismatch_label_keys].concat());
        term
    };
    own.required.extend(pod.required.iter().skip(source.required.len()).map(as_written));
    own.preferred
        .extend(pod.preferred.iter().skip(source.preferred.len()).map(|(weight, term)| (*weight, as_written(term))));
}

/// The requirements that every term of `pod` has and no term of `source`, or with no `source`, its terms as they are.
fn narrow(own: &mut Option<Vec<NodeTerm>>, pod: &Option<Vec<NodeTerm>>, source: &Option<Vec<NodeTerm>>) {
    // Only a DaemonSet's controller adds the name of a node.
    let Some(terms) = pod.as_ref().filter(|terms| terms.iter().all(|term| term.names.is_empty())) else { return };
    if own.is_none() && source.is_none() {
        return own.clone_from(pod);
    }
    let mut added = terms.first().map_or(Vec::new(), |term| term.labels.0.clone());
    added.retain(|requirement| {
        terms.iter().all(|term| term.labels.0.contains(requirement))
            && !source.iter().flatten().flat_map(|term| &term.labels.0).any(|old| old.key == requirement.key)
    });
    if !added.is_empty() {
        let own = own.get_or_insert_with(|| vec![NodeTerm::default()]);
        own.iter_mut().for_each(|term| term.labels.0.extend(added.iter().cloned()));
    }
}

/// `pod` is the precedent's youngest, and `source` its template. Without that, a rule that the pod has and the workload
/// lacks may as well have been taken out, so only tolerations are carried over.
pub fn add_rules(rules: &mut PodRules, pod: &PodRules, source: Option<&PodRules>, precedent: &Precedent) {
    let known = [source.unwrap_or(rules).admitted_tolerations(), rules.tolerations.clone()].concat();
    rules.tolerations.extend(pod.tolerations.iter().filter(|toleration| !known.contains(toleration)).cloned());
    let Some(source) = source else { return };

    // What differs among the pods was given to each of them later, such as a leader's label.
    let values = |part: &'static str, map: &'static str, key: &Name| {
        let key = key.clone();
        precedent.pods().map(move |other| other.get(part).get(map).find(&key).map(Value::raw))
    };
    for (key, value) in pod.labels.iter() {
        let is_its_own = ADDED_LABELS.contains(&&**key)
            || [[ZONE_LABEL, REGION_LABEL], JOB_NAME_LABELS, JOB_UID_LABELS].as_flattened().contains(&&**key);
        if !is_its_own
            && source.labels.get(key).or(rules.labels.get(key)).is_none()
            && values("metadata", "labels", key).all(|other| other == Some(value))
        {
            rules.labels.set(key.clone(), value.clone());
        }
    }
    for (key, value) in pod.node_selector.iter() {
        if source.node_selector.get(key).or(rules.node_selector.get(key)).is_none()
            && values("spec", "nodeSelector", key).flatten().all(|other| other == &**value)
        {
            rules.node_selector.set(key.clone(), value.clone());
        }
    }
    let affinities =
        precedent.pods().filter_map(|other| other.get("spec").get("affinity").get("nodeAffinity").filled());
    if pod.node_affinity != source.node_affinity
        && affinities.clone().zip(affinities.skip(1)).all(|(one, other)| one.has_contents_of(other))
    {
        narrow(&mut rules.node_affinity.required, &pod.node_affinity.required, &source.node_affinity.required);
        rules
            .node_affinity
            .preferred
            .extend(pod.node_affinity.preferred.iter().skip(source.node_affinity.preferred.len()).cloned());
    }
    add_terms(&mut rules.affinity, &pod.affinity, &source.affinity);
    add_terms(&mut rules.anti_affinity, &pod.anti_affinity, &source.anti_affinity);
    for constraint in &pod.spread {
        if !source.spread.iter().chain(&rules.spread).any(|own| own.topology_key == constraint.topology_key) {
            let mut constraint = constraint.clone();
            unnarrowed(&mut constraint.selector, &constraint.match_label_keys);
            rules.spread.push(constraint);
        }
    }
    if [&rules.scheduler_name, &source.scheduler_name].iter().all(|name| &***name == DEFAULT_SCHEDULER) {
        rules.scheduler_name = pod.scheduler_name.clone();
    }
    if source.safe_to_evict.is_none() {
        rules.safe_to_evict = rules.safe_to_evict.or(pod.safe_to_evict);
    }
    rules.needs_its_disk |= pod.needs_its_disk && !source.needs_its_disk;
    if source.undisrupted_for == Time::ZERO {
        rules.undisrupted_for = rules.undisrupted_for.max(pod.undisrupted_for);
    }
}
