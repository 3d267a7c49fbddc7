//! Refuses, before it starts, a run that is sure to pass the scenario's `limits`.

use rustc_hash::FxHashMap;

use super::known_names::GroupNames;
use crate::input::assembly::Assembly;
use crate::input::manifest::Manifest;
use crate::input::run_limits::within;
use crate::input::schema::kinds::Role;
use crate::model::{Action, ArrivalSource, ArrivalStream, Error, Object, Scenario, Time, Workload};

pub fn check(scenario: &Scenario, assembly: &Assembly) -> Result<(), Error> {
    let (root, limits) = (assembly.scenario.value(), scenario.limits);
    let first =
        |role| assembly.manifests.iter().find(|manifest| manifest.kind.role == role).map_or(root, |m| m.value());
    let manifest_of = |workload: &Workload| {
        let mut manifests = assembly.manifests.iter().filter(|m| m.kind.role == Role::Workload(workload.id.kind));
        manifests
            .rfind(|m| m.name() == &*workload.id.name && m.namespace() == &*workload.id.namespace)
            .map_or(root, |m| m.value())
    };
    let count = |wanted: fn(&Object) -> bool| scenario.objects.iter().filter(|object| wanted(object)).count() as u64;

    let mut nodes = count(|object| matches!(object, Object::Node(_)));
    if nodes > limits.nodes {
        within(nodes, limits.nodes, "nodes", first(Role::Node))?;
    }
    let names = GroupNames::new(&scenario.node_groups);
    for (at, (group, value)) in scenario.node_groups.iter().zip(root.get("nodeGroups").items()).enumerate() {
        let least = group.autoscaling.as_ref().map_or(0, |autoscaling| autoscaling.min_per_zone);
        nodes += group.zones.iter().map(|(_, count)| u64::from(least.max(*count))).sum::<u64>();
        within(nodes, limits.nodes, "nodes", value)?;
        for name in (0..group.zones.len()).map(|zone| group.node_name(zone, 0)) {
            if names.find(&name).is_some_and(|(other, ..)| other != at) {
                return Err(value.get("name").error(format!("another group also names a node `{name}`")));
            }
        }
    }

    // A dump's pods are also its workloads' replicas, so the two are not added up.
    let bare = count(|object| matches!(object, Object::Pod(_)));
    if bare > limits.live_pods {
        within(bare, limits.live_pods, "livePods", first(Role::Pod))?;
    }
    let applied =
        scenario.events.iter().map(|event| if let Action::Apply(objects) = &event.action { &objects[..] } else { &[] });
    for objects in [&scenario.objects[..]].into_iter().chain(applied) {
        let mut replicas = FxHashMap::default();
        let mut total = 0;
        for workload in objects.iter().filter_map(Object::as_workload) {
            let most = workload.job().and_then(|job| job.completions);
            let own = u64::from(workload.replicas.unwrap_or(1).min(most.unwrap_or(u32::MAX)))
                * u64::from(!workload.is_revision());
            total = total + own - replicas.insert(&workload.id, own).unwrap_or(0);
            if total > limits.live_pods.min(limits.pods) {
                let place = manifest_of(workload).get("spec").get("replicas");
                within(total, limits.live_pods, "livePods", place).and(within(total, limits.pods, "pods", place))?;
            }
        }
    }

    for hpa in scenario.all_objects().filter_map(Object::as_hpa).filter(|hpa| u64::from(hpa.min) > limits.live_pods) {
        let is_it = |own: &&Manifest| (own.kind.name, own.name()) == (hpa.object().0, &**hpa.object().1);
        within(
            hpa.min.into(),
            limits.live_pods,
            "livePods",
            assembly.manifests.iter().find(is_it).map_or(root, Manifest::value),
        )?;
    }

    let (mut arriving, mut staying, cut_off) = (0.0, 0.0, scenario.cut_off());
    for (stream, value) in scenario.arrivals.iter().zip(root.get("arrivals").items()) {
        let expected = expected_arrivals(stream, scenario.until, cut_off);
        arriving += expected;
        within(arriving as u64, limits.pods, "pods", value)?;
        if stream.lifetime.is_none() && matches!(stream.source, ArrivalSource::Poisson { .. }) {
            staying += expected;
            within(staying as u64, limits.live_pods, "livePods", value)?;
        }
    }
    Ok(())
}

fn expected_arrivals(stream: &ArrivalStream, until: Option<Time>, cut_off: Time) -> f64 {
    let end = [stream.stop, until].into_iter().flatten().min();
    let span = end.unwrap_or(if stream.count.is_some() { Time::NEVER } else { cut_off }) - stream.start;
    let expected = match &stream.source {
        ArrivalSource::Trace(pods) => pods.partition_point(|pod| pod.at <= span) as f64,
        ArrivalSource::Poisson { steps, period } => {
            let during = |span: Time| -> f64 {
                let ends = steps.iter().skip(1).map(|(at, _)| *at).chain([Time::NEVER]);
                steps.iter().zip(ends).map(|((from, rate), to)| rate * (to.min(span) - *from).seconds()).sum()
            };
            period.map_or_else(
                || during(span),
                |period| (span.0 / period.0) as f64 * during(period) + during(Time(span.0 % period.0)),
            )
        }
    };
    stream.count.map_or(expected, |count| expected.min(count as f64))
}
