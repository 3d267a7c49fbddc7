//! Nominated pods that wait for their victims to go. Any change may open another node to them, but to equal pods alike.
//! So only the first of them is woken for that, and the others follow it.

use std::collections::BTreeMap;

use super::Store;
use super::pod::{QueueOrder, SubqueueId};
use crate::scheduler::Probe;
use crate::scheduler::ids::{ClassId, PodId, ShapeId};

type Key = (ClassId, ShapeId, QueueOrder);

/// The first of each class and shape waits as any pod does.
#[derive(Debug, Clone, Default)]
pub struct Followers(BTreeMap<Key, SubqueueId>);

impl Followers {
    fn first_like(&self, (class, shape, _): Key) -> Option<(QueueOrder, SubqueueId)> {
        let (key, &subqueue) = self.0.range((class, shape, QueueOrder::default())..).next()?;
        ((key.0, key.1) == (class, shape)).then_some((key.2, subqueue))
    }
}

impl Store {
    /// For a nominated pod whose turn it is. If it is sure to fail as an earlier one has, this parks it.
    pub(super) fn follows_another(&mut self, subqueue: SubqueueId, probe: Probe) -> bool {
        if !self.scheduler.attempt(probe).awaits_victims() {
            self.stop_following(probe.pod);
            return false;
        }
        let key = (probe.class, probe.shape, self.pods[probe.pod].order);
        self.followers.0.insert(key, subqueue);
        // A first failure leaves traces.
        let follows = self.queue.subqueues[subqueue].untried == 0
            && self.followers.first_like(key).is_some_and(|(first, _)| first < key.2);
        if follows {
            self.queue.skip_to(None);
            self.queue.mark_unschedulable(subqueue, None);
        }
        follows
    }

    /// If the pod was the first, the next takes over.
    pub(super) fn stop_following(&mut self, id: PodId) {
        let key = (self.pods[id].class, self.pods[id].shape, self.pods[id].order);
        if self.followers.0.remove(&key).is_some()
            && let Some((_, next)) = self.followers.first_like(key).filter(|&(first, _)| first > key.2)
        {
            self.queue.wake(next);
        }
    }
}
