//! cluster-autoscaler's settings: from `clusterAutoscaler`, then from its own Deployment and ConfigMaps in a dump.

use std::ops::RangeInclusive;

use regex_lite::Regex;

use super::ScenarioReader;
use super::scalars::{chance, duration, positive_duration};
use crate::input::document::{self, Tree, Value};
use crate::input::manifest::Manifest;
use crate::input::schema::field_type::flags;
use crate::input::schema::kinds::{Role, template_of};
use crate::input::schema::provisioners::{
    NODES_FLAG, PRIORITY_CONFIG_MAP, STATUS_CONFIG_MAP, UNMODELLED_FLAGS, field_of_flag, is_flag,
};
use crate::input::words::{quoted, suggestion};
use crate::model::{ClusterAutoscaler, Error, Expander, Name, ScaleDown, Time, WorkloadKind};

const EXPANDERS: [(&str, Expander); 6] = [
    ("least-waste", Expander::LeastWaste),
    ("least-nodes", Expander::LeastNodes),
    ("most-pods", Expander::MostPods),
    ("price", Expander::Price),
    ("priority", Expander::Priority),
    ("random", Expander::Random),
];

/// All that the input tells of it.
pub struct Autoscaler {
    pub flags: ClusterAutoscaler,
    pub is_enabled: bool,
    /// Its Deployment or its status is among the objects.
    pub is_dumped: bool,
    /// The scenario has `clusterAutoscaler`.
    pub is_written: bool,
    pub scan_interval: Time,
    pub unneeded_time: Time,
    /// The groups as the cloud names them, with their limits.
    pub groups: Vec<(Name, RangeInclusive<u32>)>,
    pub priorities: Option<Vec<(i64, Regex)>>,
}

fn container_in(manifest: &Manifest) -> Option<Value<'_>> {
    let is_it = |image: &str| {
        let base = image.rsplit('/').next().and_then(|base| base.split([':', '@']).next());
        base.is_some_and(|base| base.starts_with("cluster-autoscaler") && !base.ends_with("operator"))
    };
    let containers = template_of(manifest.value()).get("spec").get("containers");
    containers.items().find(|own| is_it(own.get("image").raw()))
}

fn config_map<'a>(manifests: &'a [Manifest], name: &str) -> Option<&'a Manifest> {
    manifests.iter().rfind(|own| own.kind.role == Role::AutoscalerConfig && own.name() == name)
}

impl ScenarioReader<'_> {
    pub(super) fn autoscaler(&mut self, written: Value, manifests: &[Manifest]) -> Result<Autoscaler, Error> {
        let mut deployments =
            manifests.iter().rev().filter(|own| own.kind.role == Role::Workload(WorkloadKind::Deployment));
        let runner = deployments.find_map(|own| Some((own, container_in(own)?)));
        let is_stopped = runner.is_some_and(|(own, _)| own.value().get("spec").get("replicas").raw() == "0");
        let status = config_map(manifests, STATUS_CONFIG_MAP);
        let is_dumped = (runner.is_some() || status.is_some()) && !is_stopped;
        let mut groups = Vec::new();
        let dumped = self.dumped_flags(runner, &mut groups)?;
        let dumped = dumped.first_document();
        // Such a scenario asks for nodes as they are needed, and not for the timing of one program's defaults.
        let is_prompt = !written.exists() && !is_dumped;
        let mut own =
            read_flags(&|key| if written.get(key).exists() { written.get(key) } else { dumped.get(key) }, is_prompt)?;
        (own.is_dumped, own.is_written) = (is_dumped, written.exists());
        if let Some(manifest) = status {
            groups.extend(limits_in(manifest.value().get("data").get("status").raw()));
        }
        groups.sort_by(|one, other| one.0.cmp(&other.0));
        groups.dedup_by(|one, other| one.0 == other.0);
        own.groups = groups;
        if let Some(manifest) = config_map(manifests, PRIORITY_CONFIG_MAP) {
            match priorities(manifest.value().get("data").get("priorities").raw()) {
                Ok(priorities) => own.priorities = Some(priorities),
                Err(error) => manifest.leave_out(error, &mut self.findings)?,
            }
        }
        Ok(own)
    }

    /// As the fields of `clusterAutoscaler`. One that cannot be read is left out, with a warning.
    fn dumped_flags(
        &mut self,
        runner: Option<(&Manifest, Value)>,
        groups: &mut Vec<(Name, RangeInclusive<u32>)>,
    ) -> Result<Tree, Error> {
        let as_tree = |fields: &serde_json::Map<String, serde_json::Value>| {
            document::parse("cluster-autoscaler's flags".into(), serde_json::Value::from(fields.clone()).to_string())
        };
        let mut fields = serde_json::Map::new();
        let words =
            |(_, container): (_, Value)| ["command", "args"].map(|key| flags(container.get(key), is_flag)).concat();
        for flag in runner.map(words).unwrap_or_default() {
            let (name, value) = flag.split_once('=').unwrap_or((&flag, "true"));
            let Some(field) = field_of_flag(name) else {
                if name == NODES_FLAG {
                    groups.extend(group_of_flag(value));
                }
                if UNMODELLED_FLAGS.contains(&name) && value != "false" {
                    self.findings.warn("autoscaler", "some of cluster-autoscaler's flags are not modelled", name);
                }
                continue;
            };
            let earlier = fields.get(field).and_then(|own| own.as_str()).filter(|_| field == "balancingIgnoreLabel");
            let value = earlier.map_or(value.into(), |earlier| format!("{earlier},{value}"));
            let alone = as_tree(&[(field.into(), value.as_str().into())].into_iter().collect())?;
            match read_flags(&|key| alone.first_document().get(key), false) {
                Ok(_) => _ = fields.insert(field.into(), value.into()),
                Err(_) => self.findings.warn(
                    "autoscaler",
                    "cluster-autoscaler's flags that cannot be read are left at their defaults",
                    &flag,
                ),
            }
        }
        as_tree(&fields)
    }
}

fn read_flags<'a>(get: &dyn Fn(&'static str) -> Value<'a>, is_prompt: bool) -> Result<Autoscaler, Error> {
    let switch = |key, usual| match get(key) {
        value if value.kind() == document::Kind::Bool => Ok(value.is_true()),
        value => value.or(usual, |value| value.choice(&[("true", true), ("false", false)])),
    };
    let time = |key, seconds| get(key).or(Time::from_seconds(seconds), duration);
    let count = |key, usual| get(key).or(usual, Value::count);
    let limit = |key, usual| count(key, usual).map(|most| if most == 0 { u32::MAX } else { most });
    let range = |key, unit: i64| {
        let read = |text: &str| {
            let (least, most) = text.split_once(':')?;
            let [least, most] = [least, most].map(|part| part.parse::<u32>().ok().map(|count| i64::from(count) * unit));
            least.zip(most).filter(|(least, most)| least <= most)
        };
        get(key).or((0, i64::MAX), |value| {
            read(value.raw()).ok_or_else(|| value.error("is not MIN:MAX, such as \"0:320\""))
        })
    };
    let words = |key| {
        let value: Value = get(key);
        let texts = value.items().map(Value::raw).chain([value.raw()]);
        texts.flat_map(|text| text.split(',')).map(str::trim).filter(|word| !word.is_empty()).collect::<Vec<_>>()
    };
    let expander = |word: &str| {
        let known = EXPANDERS.iter().find(|(name, _)| *name == word).map(|(_, own)| *own);
        let names = EXPANDERS.map(|(name, _)| name);
        known.ok_or_else(|| {
            get("expander").error(format!("there is no expander {}{}", quoted(word), suggestion(word, names)))
        })
    };
    let expanders: Vec<Expander> = words("expander").into_iter().map(expander).collect::<Result<_, _>>()?;
    let percentage = |value: Value| {
        value.parse(|text| {
            text.parse::<f64>().ok().filter(|own| (0.0..=100.0).contains(own)).ok_or("is not from 0 to 100".into())
        })
    };
    let system_pods_time = time("blockingSystemPodDistruptionTimeout", 3_600)?;
    let scale_down = ScaleDown {
        threshold: get("scaleDownUtilizationThreshold").or(0.5, chance)?,
        gpu_threshold: get("scaleDownGpuUtilizationThreshold").or(0.5, chance)?,
        ignores_daemon_sets: switch("ignoreDaemonsetsUtilization", false)?,
        unready_time: switch("scaleDownUnreadyEnabled", true)?.then_some(time("scaleDownUnreadyTime", 1_200)?),
        delay_after_add: time("scaleDownDelayAfterAdd", 600)?,
        delay_after_delete: time("scaleDownDelayAfterDelete", 0)?,
        delay_after_failure: time("scaleDownDelayAfterFailure", 180)?,
        delays_are_local: switch("scaleDownDelayTypeLocal", false)?,
        recheck_after: time("unremovableNodeRecheckTimeout", 300)?,
        most_at_once: count("maxScaleDownParallelism", 10)?,
        most_drains_at_once: count("maxDrainParallelism", 1)?,
        longest_termination: Time::from_seconds(count("maxGracefulTerminationSec", 600)?.into()),
        spares_system_pods_for: if switch("skipNodesWithSystemPods", true)? { system_pods_time } else { Time::ZERO },
        spares_local_storage: switch("skipNodesWithLocalStorage", true)?,
        spares_custom_controllers: switch("skipNodesWithCustomControllerPods", true)?,
    };
    let flags = ClusterAutoscaler {
        expanders: if expanders.is_empty() { vec![Expander::LeastWaste] } else { expanders },
        balances_similar_groups: switch("balanceSimilarNodeGroups", false)?,
        labels_ignored_in_balancing: words("balancingIgnoreLabel").into_iter().map(Name::from).collect(),
        enforces_min_size: switch("enforceNodeGroupMinSize", is_prompt)?,
        has_frequent_loops: switch("frequentLoopsEnabled", is_prompt)?,
        expendable_below: get("expendablePodsPriorityCutoff").or(-10, |value| value.integer(i32::MIN..=i32::MAX))?,
        new_pod_delay: time("newPodScaleUpDelay", 0)?,
        max_nodes: limit("maxNodesTotal", 0)?,
        max_nodes_per_scale_up: limit("maxNodesPerScaleup", 1_000)?,
        millicores: range("coresTotal", 1_000)?,
        bytes: range("memoryTotal", 1 << 30)?,
        max_provision_time: get("maxNodeProvisionTime").or(Time::from_seconds(900), positive_duration)?,
        first_backoff: get("initialNodeGroupBackoffDuration").or(Time::from_seconds(300), positive_duration)?,
        longest_backoff: get("maxNodeGroupBackoffDuration").or(Time::from_seconds(1_800), positive_duration)?,
        backoff_reset: time("nodeGroupBackoffResetTimeout", 10_800)?,
        ok_unready_count: count("okTotalUnreadyCount", 3)?,
        ok_unready_share: get("maxTotalUnreadyPercentage").or(45.0, percentage)? / 100.0,
        scale_down: switch("scaleDownEnabled", true)?.then_some(scale_down),
    };
    Ok(Autoscaler {
        flags,
        is_enabled: switch("enabled", true)?,
        is_dumped: false,
        is_written: false,
        scan_interval: get("scanInterval").or(Time::from_seconds(10), positive_duration)?,
        unneeded_time: time("scaleDownUnneededTime", 600)?,
        groups: Vec::new(),
        priorities: None,
    })
}

/// `MIN:MAX:GROUP`.
fn group_of_flag(value: &str) -> Option<(Name, RangeInclusive<u32>)> {
    let mut parts = value.splitn(3, ':');
    let limits = parts.next()?.parse().ok()?..=parts.next()?.parse().ok()?;
    Some((parts.next()?.into(), limits))
}

/// The status is YAML since 1.30, and was prose before. In both, a group's name comes before its two limits.
fn limits_in(status: &str) -> Vec<(Name, RangeInclusive<u32>)> {
    let pattern = Regex::new(r#"(?s)\b[Nn]ame:\s+["']?([^\s"']+).*?minSize[:=]\s*(\d+).*?maxSize[:=]\s*(\d+)"#);
    let found = pattern.iter().flat_map(|pattern| pattern.captures_iter(status));
    found.filter_map(|own| Some((own[1].into(), own[2].parse().ok()?..=own[3].parse().ok()?))).collect()
}

fn priorities(text: &str) -> Result<Vec<(i64, Regex)>, Error> {
    let (tree, mut all) = (document::parse("priorities".into(), text.into())?, Vec::new());
    for entry in tree.first_document().non_empty()?.children() {
        let priority = entry.key().parse().map_err(|_| entry.error("is not under a whole number"))?;
        for pattern in entry.non_empty()?.items() {
            all.push((
                priority,
                pattern.parse(|text| Regex::new(text).map_err(|_| "is no regular expression".into()))?,
            ));
        }
    }
    Ok(all)
}
