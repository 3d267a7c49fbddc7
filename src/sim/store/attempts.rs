//! The provider's attempts to create an instance for a pod on a virtual node.

use super::limits::Turn;
use super::pod::{Ending, Failure, PodState};
use super::provider::Order;
use super::routing::Route;
use super::timers::PodStep;
use super::{Store, Writer};
use crate::model::{OnFailure, Time, ZONE_LABEL};
use crate::scheduler::cluster::sets::Stage;
use crate::scheduler::ids::{PodId, grown};

/// Unless the pod says otherwise, an instance that has not started by then is ended.
const LONGEST_START: Time = Time::from_seconds(240 * 60);
/// What it costs a scheduler to look up the stock for a pod.
const STOCK_LOOKUP: Time = Time::from_seconds(1);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CreationFailure {
    Chance,
    NoStock,
    NoSpotStock,
    NoAddress,
    Quota,
    Throttling,
    Outage,
    TooSlow,
    InInput,
}

impl CreationFailure {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Chance => "CreationFailed (by the zone's failure rate)",
            Self::NoStock => "NoStock (the zone is out of instances)",
            Self::NoSpotStock => "NoStock (the zone is out of spot instances)",
            Self::NoAddress => "NoAddress (the vSwitch has no address left)",
            Self::Quota => "QuotaExceeded (the vCPU quota is used up)",
            Self::Throttling => "Throttling (too many creation calls)",
            Self::Outage => "ZoneOutage (the zone is down)",
            Self::TooSlow => "PendingTooLong (its instance did not start within eci-max-pending-minute)",
            Self::InInput => "ContainerInstanceScheduleFailed (as in the input)",
        }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Holding {
    #[default]
    Nothing,
    /// Stock, an address and quota.
    Reserved,
    Billed,
}

/// A pod's dealings with the provider.
#[derive(Debug, Clone, Copy, Default)]
pub struct Instance {
    pub attempts: u32,
    pub(super) holding: Holding,
    pub(super) is_spot: bool,
    /// How the attempt under way will fail.
    fate: Option<CreationFailure>,
    last_failure: Option<CreationFailure>,
}

impl Instance {
    pub fn doom(&mut self) {
        self.fate = Some(CreationFailure::Outage);
    }

    pub fn last_failure(&self) -> CreationFailure {
        self.last_failure.unwrap_or(CreationFailure::InInput)
    }

    pub fn progress_text(&self) -> String {
        match self.last_failure {
            None => "its instance is being created".to_string(),
            Some(failure) => format!("its instance is being retried after {}", failure.as_str()),
        }
    }
}

impl Store {
    fn check_support(&mut self, id: PodId, order: Order) {
        let class = self.pods[id].class;
        if std::mem::replace(grown(&mut self.provider.checked, class.index()), true) {
            return;
        }
        let (pod, subject) = (self.rules(class), self.subject(id));
        let terms = pod.affinity_terms();
        let keys =
            pod.spread.iter().map(|constraint| &constraint.topology_key).chain(terms.map(|term| &term.topology_key));
        let mut warnings: Vec<String> = (keys.filter(|key| &***key != ZONE_LABEL))
            .map(|key| format!("uses the topology key {key}, but virtual nodes support only {ZONE_LABEL}"))
            .collect();
        let requested = self.cluster().shape(self.pods[id].shape).requests.instance;
        if self.provider.offered_size(requested, pod.eci(), order.is_spot).is_err() {
            warnings
                .push("is larger than any of `elastic.sizes`. It is created and billed at its own size".to_string());
        }
        if pod.has_topology_rules() && self.is_sent_to_elastic(pod) {
            let cause = "a label or the eci-profile sends pods to elastic capacity, which turns spreading off: the \
                provider picks the zone, and no spread mode has any effect";
            self.findings.warn("eci-no-spread", cause, subject.clone());
        }
        for warning in warnings {
            self.warn("elastic-support", format!("{subject} runs on elastic capacity and {warning}"));
        }
    }

    /// With the retry delay. `None`: nothing more happens to the pod.
    fn after_failure(&self, id: PodId) -> Option<(OnFailure, Time)> {
        let settings = &self.provider.zones[self.order_for(id)?.zone].settings;
        let annotations = self.rules(self.pods[id].class).eci();
        match (annotations.fail_on_error == Some(true), annotations.fails_fast()) {
            (true, _) => Some((OnFailure::Replace, Time::ZERO)),
            (false, true) => None,
            (false, false) => Some((settings.on_failure, settings.retry_delay)),
        }
    }

    /// Does nothing on an ordinary node. A dumped pod that is Running comes here with no attempt.
    pub(super) fn create_instance(&mut self, id: PodId) {
        let Some(order) = self.order_for(id) else { return };
        if self.pods[id].instance.holding == Holding::Nothing {
            self.reserve(id, order);
        }
        self.begin_billing(id);
        self.plan_spot_check(order.zone);
        self.pods[id].instance.last_failure = None;
        self.scheduler.cluster.set_stage(self.pods[id].resident, Stage::Created);
    }

    /// The pod stays bound, and no longer counts as created.
    pub(super) fn lose_instance(&mut self, id: PodId) {
        if self.pods[id].instance.holding != Holding::Nothing {
            self.release_instance(id);
            self.scheduler.cluster.set_stage(self.pods[id].resident, Stage::NotTerminating);
        }
    }

    /// Whether the pod's attempts, and those of its replacements, can come to an end if nothing else changes.
    pub(super) fn creation_can_end(&self, id: PodId, next: PodStep) -> bool {
        let (pod, Some(order)) = (&self.pods[id], self.order_for(id)) else { return true };
        let will_succeed = next == PodStep::AttemptEnded && pod.instance.fate.is_none();
        let is_last = match self.after_failure(id) {
            None => true,
            Some((OnFailure::Replace, _)) => !self.is_replaced_without_end(id),
            Some((OnFailure::Retry, _)) => false,
        };
        let could_succeed = self.provider.zones[order.zone].settings.failure_rate < 1.0
            && self.nodes[pod.node].is_up()
            && (pod.instance.holding != Holding::Nothing || self.provider.shortage(order).is_none());
        will_succeed || is_last || could_succeed
    }

    /// It is added to the first attempt, since a lookup does not hold up the pods behind it.
    fn lookup_time(&mut self, id: PodId) -> Time {
        let (class, is_first) = (self.pods[id].class, self.pods[id].instance.attempts == 0);
        let was_looked_up = self.cluster().sees_stock && is_first && self.route(class) == Route::Scheduler;
        if was_looked_up { STOCK_LOOKUP } else { Time::ZERO }
    }
}

impl Writer<'_> {
    pub(super) fn begin_attempt(&mut self, id: PodId) {
        let Some(order) = self.order_for(id) else { return };
        self.check_support(id, order);
        // Every attempt takes the same draws, so that two modes meet the same luck.
        let store = &mut *self.store;
        let (timing, lookup) = (store.timing_of(id), store.lookup_time(id));
        let (own, zone) =
            (timing.as_ref().and_then(|timing| timing.creation.as_ref()), &mut store.provider.zones[order.zone]);
        let needed = zone.luck.delay_in_two_draws(own.unwrap_or(&zone.settings.creation_time));
        let is_unlucky = zone.luck.unit() < zone.settings.failure_rate;
        let refusal = match store.nodes[store.pods[id].node].outages {
            0 if store.provider.take_token(store.now) => store.provider.shortage(order),
            0 => Some(CreationFailure::Throttling),
            _ => Some(CreationFailure::Outage),
        };
        if refusal.is_none() {
            store.reserve(id, order);
        }
        let (mut fate, mut duration) = (refusal.or(is_unlucky.then_some(CreationFailure::Chance)), needed);
        if fate.is_none() {
            duration = needed.min(store.rules(store.pods[id].class).eci().longest_start.unwrap_or(LONGEST_START));
            fate = (duration < needed).then_some(CreationFailure::TooSlow);
            let share = store.scenario.elastic.as_ref().map_or(0.0, |elastic| elastic.billed_share);
            let billed = Time((duration.0 as f64 * share) as u64);
            if billed > Time::ZERO {
                store.set_pod_timer(id, lookup + duration - billed, PodStep::HostFound);
            }
        }
        let instance = &mut store.pods[id].instance;
        (instance.attempts, instance.fate) = (instance.attempts.saturating_add(1), fate);
        self.set_pod_timer(id, lookup + duration, PodStep::AttemptEnded);
        self.log_pod("creation-started", id, None);
    }

    pub(super) fn end_attempt(&mut self, id: PodId) {
        let instance = &mut self.pods[id].instance;
        let Some(failure) = instance.fate.take() else {
            self.work.note_success();
            self.create_instance(id);
            return self.run_pod(id);
        };
        instance.last_failure = Some(failure);
        self.release_instance(id);
        self.log_pod("creation-failed", id, Some(failure.as_str()));
        match self.after_failure(id) {
            Some((OnFailure::Retry, delay)) if failure != CreationFailure::TooSlow => {
                self.note_turn(id, Turn::CreationRetried);
                self.set_pod_timer(id, delay, PodStep::Retry);
            }
            None if failure != CreationFailure::TooSlow => self.set_state(id, PodState::Stalled),
            _ => {
                self.note_turn(id, Turn::CreationAbandoned);
                self.end_pod(id, Ending::Failed(Failure::Creation(failure)));
            }
        }
    }
}
