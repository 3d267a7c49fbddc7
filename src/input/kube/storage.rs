//! Claims, PersistentVolumes, StorageClasses, CSINodes, and the volumes of a pod.

use super::labels::{DNS_LABEL, KEY, labels, selector, unique};
use super::placement::node_terms;
use super::status::timestamp;
use crate::input::document::Value;
use crate::input::units::quantity;
use crate::model::{
    AccessModes, Claim, ClaimKey, ClaimPhase, ClaimSpec, CsiDriver, CsiNode, Disk, Error, Name, NodeTerm,
    OLD_REGION_LABEL, OLD_ZONE_LABEL, Operator, PodRules, REGION_LABEL, Reach, Requirement, Selector, StorageClass,
    Volume, ZONE_LABEL,
};

/// An in-tree plugin's field in a volume, its name as a provisioner, and the CSI driver that now does its work.
const MIGRATED: [(&str, &str, &str); 5] = [
    ("awsElasticBlockStore", "kubernetes.io/aws-ebs", "ebs.csi.aws.com"),
    ("gcePersistentDisk", "kubernetes.io/gce-pd", "pd.csi.storage.gke.io"),
    ("azureDisk", "kubernetes.io/azure-disk", "disk.csi.azure.com"),
    ("cinder", "kubernetes.io/cinder", "cinder.csi.openstack.org"),
    ("vsphereVolume", "kubernetes.io/vsphere-volume", "csi.vsphere.vmware.com"),
];

fn access_modes(spec: Value) -> Result<AccessModes, Error> {
    let names = [
        ("ReadWriteOnce", AccessModes::ONE_NODE),
        ("ReadWriteOncePod", AccessModes::ONE_POD),
        ("ReadOnlyMany", AccessModes::MANY_READERS),
        ("ReadWriteMany", AccessModes::MANY_WRITERS),
    ];
    spec.get("accessModes")
        .items()
        .try_fold(AccessModes(0), |all, mode| Ok(AccessModes(all.0 | mode.choice(&names)?.0)))
}

fn is_block(spec: Value) -> Result<bool, Error> {
    spec.get("volumeMode").choice_or_first(&[("Filesystem", false), ("Block", true)])
}

fn bytes(amounts: Value) -> Result<i64, Error> {
    amounts.get("storage").or(0, |size| Ok(size.parse(quantity)? / 1000))
}

/// The old annotation still wins over the field.
fn class_of(object: Value) -> Option<Name> {
    let annotation = object.get("metadata").get("annotations").get("volume.beta.kubernetes.io/storage-class");
    let named = [annotation, object.get("spec").get("storageClassName")].into_iter().find(|name| name.exists());
    named.map(|name| name.raw().into())
}

/// Of a claim, or a template of one.
pub fn claim_spec(object: Value) -> Result<ClaimSpec, Error> {
    let spec = object.get("spec");
    Ok(ClaimSpec {
        class: class_of(object),
        bytes: bytes(spec.get("resources").get("requests"))?,
        modes: access_modes(spec)?,
        is_block: is_block(spec)?,
        selector: spec.get("selector").optional(selector)?,
        volume: spec.get("volumeName").filled().map(|name| name.raw().into()),
    })
}

pub fn claim(object: Value, key: ClaimKey) -> Result<Claim, Error> {
    let metadata = object.get("metadata");
    Ok(Claim {
        key,
        spec: claim_spec(object)?,
        phase: match object.get("status").get("phase").raw() {
            "Pending" => Some(ClaimPhase::Pending),
            "Bound" => Some(ClaimPhase::Bound),
            "Lost" => Some(ClaimPhase::Lost),
            _ => None,
        },
        selected_node: metadata
            .get("annotations")
            .get("volume.kubernetes.io/selected-node")
            .filled()
            .map(|node| node.raw().into()),
        is_being_deleted: metadata.get("deletionTimestamp").exists(),
    })
}

pub fn volume(object: Value, name: Name) -> Result<Volume, Error> {
    let (metadata, spec) = (object.get("metadata"), object.get("spec"));
    let labels = labels(metadata.get("labels"))?;
    let zones = |key: &str| Some((key.into(), labels.get(key)?.split("__").map(Name::from).collect()));
    let in_tree = MIGRATED.iter().find(|(field, ..)| spec.get(field).exists()).map(|(.., driver)| *driver);
    let claim = spec.get("claimRef");
    Ok(Volume {
        name,
        class: class_of(object).unwrap_or_default(),
        bytes: bytes(spec.get("capacity"))?,
        modes: access_modes(spec)?,
        is_block: is_block(spec)?,
        reach: Reach {
            node_affinity: spec.get("nodeAffinity").optional(|affinity| node_terms(affinity.get("required")))?,
            zone_labels: [OLD_ZONE_LABEL, OLD_REGION_LABEL, ZONE_LABEL, REGION_LABEL]
                .into_iter()
                .filter_map(zones)
                .collect(),
        },
        labels,
        driver: spec.get("csi").get("driver").filled().map(Value::raw).or(in_tree).map(Name::from),
        claim: claim.get("name").filled().map(|name| (claim.get("namespace").raw().into(), name.raw().into())),
        is_retired: matches!(object.get("status").get("phase").raw(), "Released" | "Failed")
            || metadata.get("deletionTimestamp").exists(),
    })
}

pub fn storage_class(object: Value, name: Name) -> Result<StorageClass, Error> {
    let (metadata, provisioner) = (object.get("metadata"), object.get("provisioner").raw());
    let migrated = MIGRATED.iter().find(|(_, in_tree, _)| *in_tree == provisioner).map(|(.., driver)| *driver);
    let requirement = |expression: Value| {
        let values = expression.get("values").non_empty()?.items().map(|value| value.raw().into()).collect();
        Ok(Requirement { key: KEY.read(expression.get("key"))?, operator: Operator::In(values) })
    };
    let term = |term: Value| {
        Ok(NodeTerm { labels: Selector(term.get("matchLabelExpressions").each(requirement)?), names: Vec::new() })
    };
    let is_default =
        ["storageclass.kubernetes.io/is-default-class", "storageclass.beta.kubernetes.io/is-default-class"]
            .iter()
            .any(|key| metadata.get("annotations").get(key).raw() == "true");
    Ok(StorageClass {
        name,
        provisioner: (provisioner != "kubernetes.io/no-provisioner").then(|| migrated.unwrap_or(provisioner).into()),
        waits_for_pod: object
            .get("volumeBindingMode")
            .choice_or_first(&[("Immediate", false), ("WaitForFirstConsumer", true)])?,
        allowed_topologies: object.get("allowedTopologies").filled().map(|terms| terms.each(term)).transpose()?,
        default_since: Some(metadata.get("creationTimestamp").or(i64::MAX, timestamp)?).filter(|_| is_default),
    })
}

pub fn csi_node(object: Value, name: Name) -> Result<CsiNode, Error> {
    let driver = |driver: Value| {
        Ok(CsiDriver {
            name: driver.get("name").non_empty()?.raw().into(),
            attach_limit: driver.get("allocatable").get("count").optional(Value::count)?,
            topology_keys: KEY.read_all(driver.get("topologyKeys"))?,
        })
    };
    Ok(CsiNode { name, drivers: object.get("spec").get("drivers").each(driver)? })
}

pub fn pod_volumes(list: Value, annotations: Value, rules: &mut PodRules) -> Result<(), Error> {
    let expendable = annotations.get("cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes").raw();
    unique(list.items(), "name", |volume| volume.get("name").raw())?;
    for volume in list.items() {
        let on_disk = volume.get("emptyDir").exists() && volume.get("emptyDir").get("medium").raw() != "Memory";
        let name = DNS_LABEL.check(volume.get("name").text()?, volume.get("name"))?;
        if (on_disk || volume.get("hostPath").exists()) && !expendable.split(',').any(|listed| listed == name) {
            rules.needs_its_disk = true;
        }
        rules.eviction.has_local_storage |= volume.get("emptyDir").exists() || volume.get("hostPath").exists();
        for source in volume.items().filter(|source| source.is_container()) {
            match source.key() {
                "persistentVolumeClaim" => rules.claims.push(source.get("claimName").non_empty()?.raw().into()),
                "ephemeral" => rules.ephemeral_claims.push(claim_spec(source.get("volumeClaimTemplate"))?),
                _ => rules.disks.extend(disks(source)),
            }
        }
    }
    Ok(())
}

/// Two Ceph images are the same if they share any monitor, so there is a disk for each.
fn disks(source: Value) -> Vec<Disk> {
    let (kind, text) = (source.key(), |key| source.get(key).raw());
    let ids = match kind {
        "awsElasticBlockStore" => vec![text("volumeID").to_owned()],
        "gcePersistentDisk" => vec![text("pdName").to_owned()],
        "iscsi" => vec![text("iqn").to_owned()],
        "rbd" => {
            let pool = source.get("pool").filled().map_or("rbd", Value::raw);
            source
                .get("monitors")
                .items()
                .map(|monitor| format!("{}/{pool}/{}", monitor.raw(), text("image")))
                .collect()
        }
        _ => Vec::new(),
    };
    let is_shareable = || source.get("readOnly").is_true() && kind != "awsElasticBlockStore";
    ids.into_iter().map(|id| Disk { id: format!("{kind}/{id}").into(), is_shareable: is_shareable() }).collect()
}
