//! Instance types: from the scenario or a CSV file, or else those of the nodes with a generic ladder of sizes.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Serialize;

use super::capacity::DISK_GIB;
use super::scalars::price;
use crate::input::columns::{heading, open};
use crate::input::document::{Kind, Value};
use crate::input::files::Files;
use crate::input::kube::labels::VALUE;
use crate::input::kube::requests::in_units;
use crate::input::table::TEXT;
use crate::input::units::quantity;
use crate::input::words::quoted;
use crate::model::{
    ARCH_LABEL, CPU, EPHEMERAL_STORAGE, Error, GPU, INSTANCE_TYPE_LABEL, InstanceType, Labels, MEMORY, Name, Node,
    Resources, Size, TYPE_LABEL_PREFIX, USUAL_PODS, relative_price,
};

const MIB: i64 = 1 << 20;
const MOST_TYPES: usize = 10_000;
const USUAL_ARCH: &str = "amd64";
/// Of the relative price.
pub const SPOT_SHARE: f64 = 0.35;
/// Each family with its category and its GiB for a vCPU.
const LADDER_FAMILIES: [(&str, &str, i64); 3] = [("general", "m", 4), ("compute", "c", 2), ("memory", "r", 8)];
const LADDER_VCPUS: [i64; 6] = [2, 4, 8, 16, 32, 64];
const LADDER_GENERATION: &str = "7";

/// A type as it was listed. It serializes as an item of `instanceTypes`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct TypeRow {
    name: Name,
    #[serde(rename = "cpu", serialize_with = "as_millicores")]
    millicores: i64,
    #[serde(rename = "memory")]
    bytes: i64,
    pods: u32,
    arch: Name,
    gpus: u32,
    price: f64,
    spot_price: Option<f64>,
}

fn as_millicores<S: serde::Serializer>(millicores: &i64, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&format!("{millicores}m"))
}

/// `value` is `cloud.instanceTypes`.
pub fn rows(value: Value, files: &Files) -> Result<Vec<TypeRow>, Error> {
    let rows = if value.kind() == Kind::List { value.non_empty()?.each(listed)? } else { filed(value, files)? };
    let mut seen = rustc_hash::FxHashSet::default();
    for row in &rows {
        VALUE.check(&row.name, value).and(VALUE.check(&row.arch, value))?;
        let fault = match row {
            _ if !seen.insert(&row.name) => "is there twice",
            TypeRow { millicores: 0, .. } => "has no cpu",
            _ if row.bytes < MIB => "has less than 1Mi of memory; is a unit such as Gi missing?",
            _ => continue,
        };
        return Err(value.error(format!("the type {} {fault}", quoted(&row.name))));
    }
    if rows.len() > MOST_TYPES {
        Err(value.error(format!("is past the limit of {MOST_TYPES} types")))
    } else {
        Ok(rows)
    }
}

fn listed(item: Value) -> Result<TypeRow, Error> {
    Ok(TypeRow {
        name: VALUE.read(item.get("name").non_empty()?)?,
        millicores: item.get(CPU).parse(quantity)?,
        bytes: in_units(MEMORY, item.get(MEMORY).parse(quantity)?),
        pods: item.get("pods").or(USUAL_PODS, Value::count)?,
        arch: item.get("arch").filled().map_or(USUAL_ARCH, Value::raw).into(),
        gpus: item.get("gpus").or(0, Value::count)?,
        price: price(item.get("price"))?,
        spot_price: item.get("spotPrice").optional(price)?,
    })
}

fn filed(value: Value, files: &Files) -> Result<Vec<TypeRow>, Error> {
    let fields = ["name", CPU, MEMORY, "price", "pods", "arch", "gpus", "spotPrice"].into_iter().enumerate();
    let measure = |field| match field {
        CPU | MEMORY => field,
        "name" | "arch" => TEXT,
        _ => "count",
    };
    let headings = fields.map(|(at, field)| heading(value, field, measure(field), at < 4)).collect::<Result<_, _>>()?;
    let table = open(value, if value.is_container() { value.get("file") } else { value }, files, headings)?;
    let (names, cpu) = (table.filled(0, table.texts(0)?)?, table.filled(1, table.amounts(1)?)?);
    let (memory, prices) = (table.filled(2, table.memory(2)?)?, table.filled(3, table.prices(3)?)?);
    let (pods, archs, gpus, spot_prices) = (table.counts(4)?, table.texts(5)?, table.counts(6)?, table.prices(7)?);
    let row = |at: usize| TypeRow {
        name: names[at].into(),
        millicores: cpu[at],
        bytes: in_units(MEMORY, memory[at]),
        pods: pods[at].unwrap_or(USUAL_PODS),
        arch: archs[at].unwrap_or(USUAL_ARCH).into(),
        gpus: gpus[at].unwrap_or(0),
        price: prices[at],
        spot_price: spot_prices[at],
    };
    Ok((0..names.len()).map(row).collect())
}

impl TypeRow {
    pub fn into_type(self, has_eks_reserve: bool) -> InstanceType {
        let nominal = Size { millicores: self.millicores, bytes: self.bytes };
        // The clouds' own word for it is `x86_64`.
        let arch = if &*self.arch == "x86_64" { USUAL_ARCH.into() } else { self.arch };
        let (capacity, size) =
            if has_eks_reserve { eks_sizes(nominal, self.pods.into(), &*arch == "arm64") } else { (nominal, nominal) };
        let gpus = (self.gpus > 0).then(|| (GPU.into(), self.gpus.into()));
        let others = [(EPHEMERAL_STORAGE.into(), DISK_GIB << 30)].into_iter().chain(gpus).collect();
        InstanceType {
            labels: labels_of(&self.name, &arch, nominal, self.gpus.into()),
            name: self.name,
            capacity,
            allocatable: Resources { size, others },
            pod_slots: self.pods.into(),
            price: self.price,
            spot_price: self.spot_price,
        }
    }
}

/// The capacity that a kubelet on EKS reports, and what it leaves to pods.
fn eks_sizes(nominal: Size, pods: i64, is_arm: bool) -> (Size, Size) {
    // From which millicore to which, and how many of ten thousand are kept there.
    let bands = [(0, 1000, 600), (1000, 2000, 100), (2000, 4000, 50), (4000, i64::MAX, 25)];
    let in_band = |(from, to, share): (i64, i64, i64)| {
        (i128::from(nominal.millicores.clamp(from, to) - from) * i128::from(share) / 10_000) as i64
    };
    let mebibytes = (nominal.bytes / MIB - if is_arm { 64 } else { 0 }).max(0);
    let seen = mebibytes - (mebibytes * 75 + 999) / 1000;
    let left = Size {
        millicores: nominal.millicores - bands.into_iter().map(in_band).sum::<i64>(),
        bytes: (seen - (11 * pods + 255) - 100).max(0) * MIB,
    };
    (Size { bytes: seen * MIB, ..nominal }, left)
}

/// A name such as `m6i.2xlarge` tells its category, generation, family and size.
fn labels_of(name: &Name, arch: &Name, nominal: Size, gpus: i64) -> Labels {
    let mut labels: Labels = [(INSTANCE_TYPE_LABEL, name.clone()), (ARCH_LABEL, arch.clone())].into_iter().collect();
    let mut set = |key: &str, value: &str| labels.set(format!("{TYPE_LABEL_PREFIX}{key}"), value);
    set(CPU, &(nominal.millicores / 1000).to_string());
    set(MEMORY, &(nominal.bytes / MIB).to_string());
    if gpus > 0 {
        set("gpu-count", &gpus.to_string());
    }
    if let Some((family, size)) = name.rsplit_once('.')
        && let Some(digit) = family.find(|c: char| c.is_ascii_digit())
    {
        let (category, rest) = family.split_at(digit);
        set("category", category.trim_end_matches('-'));
        set("generation", rest.split(|c: char| !c.is_ascii_digit()).next().unwrap_or_default());
        set("family", family);
        set("size", size);
    }
    labels
}

fn relatively_priced(own: InstanceType) -> InstanceType {
    let price = relative_price(own.capacity, own.allocatable.get(GPU));
    InstanceType { price, spot_price: Some(price * SPOT_SHARE), ..own }
}

/// By name, each as its first node shows it.
pub fn of_nodes<'a>(nodes: impl Iterator<Item = &'a Arc<Node>>) -> Vec<InstanceType> {
    let mut firsts = BTreeMap::new();
    nodes.for_each(|node| node.instance_type().into_iter().for_each(|name| _ = firsts.entry(name).or_insert(node)));
    let of_node = |(name, node): (&Name, &Arc<Node>)| {
        let arch = node.labels.get(ARCH_LABEL).cloned().unwrap_or(USUAL_ARCH.into());
        let mut labels = labels_of(name, &arch, node.capacity, node.allocatable.get(GPU));
        let told = node.labels.iter().filter(|(key, _)| key.starts_with(TYPE_LABEL_PREFIX));
        told.for_each(|(key, value)| labels.set(key.clone(), value.clone()));
        let (capacity, allocatable, pod_slots) = (node.capacity, node.allocatable.clone(), node.pod_slots);
        InstanceType { name: name.clone(), capacity, allocatable, pod_slots, labels, price: 0.0, spot_price: None }
    };
    firsts.into_iter().map(of_node).map(relatively_priced).collect()
}

/// `general-2` to `memory-64`, and the same ending in `-arm64` if that is wanted.
pub fn ladder(has_arm: bool, has_eks_reserve: bool) -> Vec<InstanceType> {
    let mut types = Vec::new();
    for (arch, ending) in [(USUAL_ARCH, "")].into_iter().chain(has_arm.then_some(("arm64", "-arm64"))) {
        for ((family, category, gib), vcpus) in
            LADDER_FAMILIES.into_iter().flat_map(|own| LADDER_VCPUS.map(|n| (own, n)))
        {
            let (name, nominal) = (
                format!("{family}-{vcpus}{ending}").into(),
                Size { millicores: 1000 * vcpus, bytes: (gib * vcpus) << 30 },
            );
            let price = relative_price(nominal, 0);
            let Size { millicores, bytes } = nominal;
            let spot_price = Some(price * SPOT_SHARE);
            let row =
                TypeRow { name, millicores, bytes, pods: USUAL_PODS, arch: arch.into(), gpus: 0, price, spot_price };
            let mut own = row.into_type(has_eks_reserve);
            for (key, value) in [("family", family), ("category", category), ("generation", LADDER_GENERATION)] {
                own.labels.set(format!("{TYPE_LABEL_PREFIX}{key}"), value);
            }
            types.push(own);
        }
    }
    types
}
