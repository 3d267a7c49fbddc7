//! The fields of a KubeSchedulerConfiguration, and of its plugins' arguments.

use super::field_type::FieldType::{Bool, Embedded, Integer, List, String, Unmodelled};
use super::field_type::{FieldType, Others, Struct, field};
use super::kubernetes::{NO_OTHERS, NODE_AFFINITY, SPREAD, STRINGS, fields, nested};
use crate::input::document::Value;

const PLUGIN_LIST: FieldType = List(&nested!("a plugin" { "name": String, "weight": Integer } NO_OTHERS));
const PLUGIN_SET: FieldType = nested!("a plugin set" { "enabled": PLUGIN_LIST, "disabled": PLUGIN_LIST } NO_OTHERS);
pub static PLUGINS: Struct = fields!("a profile's plugins" {
    "multiPoint": PLUGIN_SET, "preEnqueue": PLUGIN_SET, "queueSort": PLUGIN_SET, "preFilter": PLUGIN_SET,
    "filter": PLUGIN_SET, "postFilter": PLUGIN_SET, "preScore": PLUGIN_SET, "score": PLUGIN_SET,
    "reserve": PLUGIN_SET, "permit": PLUGIN_SET, "preBind": PLUGIN_SET, "bind": PLUGIN_SET, "postBind": PLUGIN_SET,
} NO_OTHERS);
pub static PLUGIN_CONFIG: Struct = fields!("pluginConfig" { "name": String, "args": Embedded } NO_OTHERS);
pub static CONFIG: Struct = fields!("a KubeSchedulerConfiguration" {
    "percentageOfNodesToScore": Integer,
    "extenders": Unmodelled("scheduler-extender", "scheduler extenders are not modelled, so they neither filter nor score"),
    "profiles": List(&nested!("a scheduler profile" {
        "schedulerName": String, "percentageOfNodesToScore": Integer,
        "pluginConfig": List(&FieldType::Struct(&PLUGIN_CONFIG)),
        "plugins": FieldType::Struct(&PLUGINS),
    } NO_OTHERS)),
    "podInitialBackoffSeconds": BACK_OFF, "podMaxBackoffSeconds": BACK_OFF,
} Others::Named(
    "apiVersion kind metadata parallelism leaderElection clientConnection enableProfiling enableContentionProfiling \
     delayCacheUntilActive"
));
const BACK_OFF: FieldType = Unmodelled(
    "scheduler-backoff",
    "podInitialBackoffSeconds and podMaxBackoffSeconds are not modelled: there is no back-off",
);

const TYPED: Others = Others::Named("apiVersion kind");
const WEIGHTS: FieldType = List(&nested!("a scored resource" { "name": String, "weight": Integer } NO_OTHERS));
const CURVE: FieldType = List(&nested!("a point" { "utilization": Integer, "score": Integer } NO_OTHERS));
static ARGS: [Struct; 7] = [
    fields!("NodeResourcesFit" {
        "ignoredResources": STRINGS, "ignoredResourceGroups": STRINGS,
        "scoringStrategy": nested!("scoringStrategy" {
            "type": String, "resources": WEIGHTS,
            "requestedToCapacityRatio": nested!("requestedToCapacityRatio" { "shape": CURVE } NO_OTHERS),
        } NO_OTHERS),
    } TYPED),
    fields!("NodeResourcesBalancedAllocation" { "resources": WEIGHTS } TYPED),
    fields!("InterPodAffinity" { "hardPodAffinityWeight": Integer, "ignorePreferredTermsOfExistingPods": Bool } TYPED),
    fields!("PodTopologySpread" { "defaultingType": String, "defaultConstraints": SPREAD } TYPED),
    fields!("NodeAffinity" { "addedAffinity": NODE_AFFINITY } TYPED),
    fields!("DefaultPreemption" { "minCandidateNodesPercentage": Integer, "minCandidateNodesAbsolute": Integer } TYPED),
    fields!("VolumeBinding" {
        "shape": Unmodelled("storage-capacity", "VolumeBinding's shape is not modelled, so storage capacity is not scored")
    } Others::Named("apiVersion kind bindTimeoutSeconds")),
];

/// `None` if the plugin's arguments are not read.
pub fn type_of_args(plugin_config: Value) -> Option<FieldType> {
    ARGS.iter().find(|args| args.name == plugin_config.get("name").raw()).map(FieldType::Struct)
}
