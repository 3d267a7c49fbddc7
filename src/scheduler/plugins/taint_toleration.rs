//! TaintToleration: hard taints refuse a pod, and `PreferNoSchedule` ones lower the score.
//!
//! Follows Kubernetes' `pkg/scheduler/framework/plugins/tainttoleration/taint_toleration.go`.

use super::RuleScorer;
use crate::scheduler::cluster::rules::NodeRule;
use crate::scheduler::plan::{Draft, Scorer};
use crate::scheduler::refusal::Refusal;

pub fn add_filters(draft: &mut Draft<'_>) {
    draft.refuse(NodeRule::Untolerated(draft.tolerations.clone()), Refusal::Taint);
}

pub fn scorer(draft: &mut Draft<'_>) -> Box<dyn Scorer> {
    let rule = draft.rule(NodeRule::Discouraged(draft.tolerations.clone()));
    Box::new(RuleScorer { rule, lower_is_better: true })
}
