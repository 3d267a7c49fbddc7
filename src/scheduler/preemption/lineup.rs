//! A node's pods in the order in which preemption tries to spare them, with all that it asks of each in one place.

use std::cmp::Reverse;

use crate::model::Size;
use crate::scheduler::cluster::Cluster;
use crate::scheduler::cluster::nodes::NodeState;
use crate::scheduler::ids::ResidentId;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Member {
    pub id: ResidentId,
    pub priority: i32,
    pub started: i64,
    pub size: Size,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Lineup {
    /// That of the node.
    pub stamp: u64,
    /// The most deserving first.
    pub members: Vec<Member>,
    /// The place of each member that a budget counts, with the budget. By place.
    pub charges: Vec<(u32, u32)>,
}

impl Lineup {
    pub fn renew(&mut self, node: &NodeState, cluster: &Cluster) {
        self.stamp = node.stamp;
        self.members.clear();
        self.members.extend(node.residents.iter().map(|&id| {
            let pod = &cluster.residents[id];
            let (priority, size) = (cluster.classes[pod.class].priority, cluster.shape(pod.shape).size());
            Member { id, priority, started: pod.started, size }
        }));
        self.members.sort_by_key(|member| (Reverse(member.priority), member.started));
        self.charges.clear();
        for (place, member) in self.members.iter().enumerate() {
            let class = cluster.residents[member.id].class;
            for (index, budget) in cluster.budgets.selecting(&cluster.matchers, class) {
                // Unlike an eviction, preemption passes over empty selectors and unlabelled pods.
                if budget.selector.as_ref().is_some_and(|selector| !selector.is_empty())
                    && !cluster.classes.key(class).rules.labels.is_empty()
                {
                    self.charges.push((place as u32, *index as u32));
                }
            }
        }
    }
}
