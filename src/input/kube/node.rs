//! Node objects, and the parts that node groups share with them.

use super::eci::virtual_zone;
use super::labels::{KEY, VALUE, labels, unique};
use super::objects::Reader;
use super::requests::Amounts;
use super::status::{condition_status, time_before};
use crate::input::document::Value;
use crate::model::{Effect, Error, Name, Node, Resources, Size, Taint, VolumeLabels};

pub const EFFECTS: [(&str, Effect); 3] = [
    ("NoSchedule", Effect::NoSchedule),
    ("PreferNoSchedule", Effect::PreferNoSchedule),
    ("NoExecute", Effect::NoExecute),
];

pub fn taints(list: Value) -> Result<Vec<Taint>, Error> {
    unique(list.items(), "key and effect", |taint| (taint.get("key").raw(), taint.get("effect").raw()))?;
    list.each(|taint| {
        Ok(Taint {
            key: KEY.read(taint.get("key"))?,
            value: VALUE.read_if_filled(taint.get("value"))?.unwrap_or_default(),
            effect: taint.get("effect").choice(&EFFECTS)?,
        })
    })
}

/// The resources, and the pod slots if they are given.
pub fn allocatable(map: Value) -> Result<(Resources, Option<i64>), Error> {
    let mut amounts = Amounts::read(map)?;
    let is_counted = |name: &str| name == "pods" || name.contains('/') && !name.contains("kubernetes.io/");
    if let Some((name, _)) = amounts.iter().find(|(name, thousandths)| thousandths % 1000 != 0 && is_counted(name)) {
        return Err(map.find(name).unwrap_or(map).error("comes in whole units"));
    }
    let slots = amounts.remove("pods").map(|thousandths| thousandths / 1000);
    Ok((amounts.resources(map)?, slots))
}

impl Reader<'_> {
    pub(super) fn node(&mut self, object: Value, name: Name) -> Result<Node, Error> {
        let (spec, status) = (object.get("spec"), object.get("status"));
        let (allocatable, slots) = allocatable(status.get("allocatable").filled().unwrap_or(status.get("capacity")))?;
        let elastic_zone = virtual_zone(object, &self.context.settings.elastic_zones).map(Name::from);
        if slots.is_none() && elastic_zone.is_none() {
            self.findings.warn("no-pod-slots", "a Node with no status.allocatable.pods has room for no pod", &*name);
        }
        let is_silent = condition_status(status, "Ready") == "Unknown";
        if is_silent {
            self.findings.note("nodes that have stopped reporting are taken to be in an outage", &*name);
        }
        let mut images = Vec::new();
        for image in status.get("images").items() {
            let size = image.get("sizeBytes").or(0, |size| size.integer(-1..=1i64 << 50))?;
            images.extend(image.get("names").items().map(|name| (Name::from(name.raw()), size.max(0))));
        }
        let labels = labels(object.get("metadata").get("labels"))?;
        let capacity = Amounts::read(status.get("capacity"))?.resources(status.get("capacity"))?.size;
        let is_annotated = |key| object.get("metadata").get("annotations").get(key).raw() == "true";
        let created = object.get("metadata").get("creationTimestamp");
        let node = Node {
            name,
            capacity: Size {
                millicores: capacity.millicores.max(allocatable.size.millicores),
                bytes: capacity.bytes.max(allocatable.size.bytes),
            },
            age: created
                .filled()
                .and_then(|at| time_before(at, self.context.shared.dumped_at).ok())
                .unwrap_or_default(),
            is_kept_from_scale_down: is_annotated("cluster-autoscaler.kubernetes.io/scale-down-disabled"),
            is_kept_from_disruption: is_annotated("karpenter.sh/do-not-disrupt"),
            labels,
            taints: taints(spec.get("taints"))?,
            unschedulable: spec.get("unschedulable").is_true(),
            is_silent,
            allocatable,
            pod_slots: slots.unwrap_or(0),
            images,
            ..Node::default()
        };
        Ok(match elastic_zone {
            Some(zone) => node.into_virtual(&zone, &VolumeLabels::default()),
            None => node,
        })
    }
}
