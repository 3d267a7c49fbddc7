//! NodeUnschedulable: a cordoned node takes only the pods that tolerate the cordon.
//!
//! Follows Kubernetes' `pkg/scheduler/framework/plugins/nodeunschedulable/node_unschedulable.go`.

use crate::model::{Effect, Taint, UNSCHEDULABLE_TAINT};
use crate::scheduler::cluster::rules::NodeRule;
use crate::scheduler::plan::Draft;
use crate::scheduler::refusal::Refusal;

pub fn add_filters(draft: &mut Draft<'_>) {
    let cordon = Taint::without_value(UNSCHEDULABLE_TAINT, Effect::NoSchedule);
    if !cordon.is_tolerated_by(&draft.tolerations) {
        draft.refuse(NodeRule::Cordoned, Refusal::Unschedulable);
    }
}
