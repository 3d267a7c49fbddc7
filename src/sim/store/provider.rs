//! The cloud behind the virtual nodes: it tries to create an instance for each pod.

use super::pod::{Ending, Failure, PodState};
use super::routing::Route;
use super::timers::PodStep;
use super::{Store, Writer};
use crate::model::{Name, OnFailure, Scenario, Size, Throttling, Time, ZONE_LABEL, ZoneChange, ZoneSettings};
use crate::scheduler::cluster::sets::Stage;
use crate::scheduler::ids::{NodeId, PodId, grown};
use crate::sim::random::Random;

/// Memory is billed in steps of this. An assumption: the offered sizes differ by region.
const MEMORY_STEP: i64 = 512 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CreationFailure {
    Chance,
    NoStock,
    NoAddress,
    Quota,
    Throttling,
    Outage,
}

impl CreationFailure {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Chance => "CreationFailed (by the zone's failure rate)",
            Self::NoStock => "NoStock (the zone is out of instances)",
            Self::NoAddress => "NoAddress (the vSwitch has no address left)",
            Self::Quota => "QuotaExceeded (the vCPU quota is used up)",
            Self::Throttling => "Throttling (too many creation calls)",
            Self::Outage => "ZoneOutage (the zone is down)",
        }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
enum Holding {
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
    holding: Holding,
    /// How the attempt under way will fail.
    fate: Option<CreationFailure>,
    last_failure: Option<CreationFailure>,
}

impl Instance {
    pub fn doom(&mut self) {
        self.fate = Some(CreationFailure::Outage);
    }

    pub fn last_failure(&self) -> CreationFailure {
        self.last_failure.unwrap_or(CreationFailure::Chance)
    }

    pub fn progress_text(&self) -> String {
        match self.last_failure {
            None => "its instance is being created".to_string(),
            Some(failure) => format!("its instance is being retried after {}", failure.as_str()),
        }
    }
}

#[derive(Debug, Clone)]
pub struct ElasticZone {
    pub name: Name,
    pub settings: ZoneSettings,
    /// `None` once an event has deleted it.
    pub node: Option<NodeId>,
    pub held: u32,
    luck: Random,
}

#[derive(Debug, Clone)]
pub struct Provider {
    /// Empty without elastic capacity.
    pub zones: Vec<ElasticZone>,
    is_mixed: bool,
    sizes_millicores: Vec<i64>,
    quota_millicores: i64,
    held_millicores: i64,
    throttling: Option<Throttling>,
    /// What the token bucket held, and when.
    tokens: (f64, Time),
    pub picks: Random,
    /// By class. Emptied when a namespace or ResourcePolicy changes.
    pub routes: Vec<Option<Route>>,
    /// By class: whether its rules have been checked for what virtual nodes don't support.
    checked: Vec<bool>,
}

impl Provider {
    pub fn new(scenario: &Scenario) -> Provider {
        let elastic = scenario.elastic.as_ref();
        let zones = elastic.iter().flat_map(|elastic| &elastic.zones).map(|(name, settings)| ElasticZone {
            name: name.clone(),
            settings: settings.clone(),
            node: None,
            held: 0,
            luck: Random::new(scenario.seed, &format!("creations/{name}")),
        });
        let throttling = elastic.and_then(|elastic| elastic.throttling);
        Provider {
            zones: zones.collect(),
            is_mixed: elastic.is_some_and(|elastic| elastic.mixed),
            sizes_millicores: elastic.map(|elastic| elastic.sizes_millicores.clone()).unwrap_or_default(),
            quota_millicores: elastic.and_then(|elastic| elastic.quota_millicores).unwrap_or(i64::MAX),
            held_millicores: 0,
            throttling,
            tokens: (throttling.map_or(0.0, |bucket| bucket.burst.into()), Time::ZERO),
            picks: Random::new(scenario.seed, "provider"),
            routes: Vec::new(),
            checked: Vec::new(),
        }
    }

    pub fn is_mixed(&self) -> bool {
        self.is_mixed
    }

    pub fn has_stock(&self, zone: usize) -> bool {
        self.shortage(zone, Size::default()).is_none()
    }

    fn offered_size(&self, wanted: Size) -> Size {
        let offered = self.sizes_millicores.iter().copied().find(|&offered| offered >= wanted.millicores);
        let steps = (wanted.bytes.saturating_add(MEMORY_STEP - 1) / MEMORY_STEP).max(1);
        Size { millicores: offered.unwrap_or(wanted.millicores), bytes: steps.saturating_mul(MEMORY_STEP) }
    }

    fn take_token(&mut self, now: Time) -> bool {
        let Some(bucket) = self.throttling else { return true };
        let tokens =
            (self.tokens.0 + (now - self.tokens.1).seconds() * bucket.refill_per_second).min(bucket.burst.into());
        self.tokens = (if tokens >= 1.0 { tokens - 1.0 } else { tokens }, now);
        tokens >= 1.0
    }

    fn shortage(&self, zone: usize, size: Size) -> Option<CreationFailure> {
        let ElasticZone { settings, held, .. } = &self.zones[zone];
        let is_used_up = |limit: Option<u32>| limit.is_some_and(|limit| *held >= limit);
        (is_used_up(settings.stock).then_some(CreationFailure::NoStock))
            .or(is_used_up(settings.addresses).then_some(CreationFailure::NoAddress))
            .or((self.held_millicores.saturating_add(size.millicores) > self.quota_millicores)
                .then_some(CreationFailure::Quota))
    }
}

impl Store {
    pub(super) fn change_elastic(&mut self, zone: Option<&Name>, change: &ZoneChange) {
        let zones = self.provider.zones.iter_mut().filter(|each| zone.is_none_or(|zone| *zone == each.name));
        zones.for_each(|zone| zone.settings.change(change));
    }

    /// The pod's zone among the provider's, and its instance's size.
    fn order_for(&self, id: PodId) -> Option<(usize, Size)> {
        let pod = &self.pods[id];
        let zone = self.nodes[pod.node].elastic_zone?;
        Some((zone, self.provider.offered_size(self.scheduler.cluster.shape(pod.shape).requests.instance)))
    }

    fn reserve(&mut self, id: PodId, zone: usize, size: Size) {
        self.pods[id].instance.holding = Holding::Reserved;
        self.provider.zones[zone].held += 1;
        self.provider.held_millicores = self.provider.held_millicores.wrapping_add(size.millicores);
    }

    fn check_support(&mut self, id: PodId, size: Size) {
        let class = self.pods[id].class;
        if std::mem::replace(grown(&mut self.provider.checked, class.index()), true) {
            return;
        }
        let pod = self.rules(class);
        let terms = pod.affinity_terms();
        let keys =
            pod.spread.iter().map(|constraint| &constraint.topology_key).chain(terms.map(|term| &term.topology_key));
        let mut warnings: Vec<String> = (keys.filter(|key| &***key != ZONE_LABEL))
            .map(|key| format!("uses the topology key {key}, but virtual nodes support only {ZONE_LABEL}"))
            .collect();
        if self.provider.sizes_millicores.last().is_some_and(|&largest| size.millicores > largest) {
            warnings
                .push("is larger than any of `elastic.sizes`. It is created and billed at its own size".to_string());
        }
        for warning in warnings {
            self.warn("elastic-support", format!("{} runs on elastic capacity and {warning}", self.subject(id)));
        }
    }

    /// With the retry delay. `None`: nothing more happens to the pod.
    fn after_failure(&self, id: PodId) -> Option<(OnFailure, Time)> {
        let settings = &self.provider.zones[self.order_for(id)?.0].settings;
        let annotations = &self.rules(self.pods[id].class).eci;
        match (annotations.fail_on_error, annotations.fail_fast) {
            (true, _) => Some((OnFailure::Replace, Time::ZERO)),
            (false, true) => None,
            (false, false) => Some((settings.on_failure, settings.retry_delay)),
        }
    }

    /// Does nothing on an ordinary node. A dumped pod that is Running comes here with no attempt.
    pub(super) fn create_instance(&mut self, id: PodId) {
        let Some((zone, size)) = self.order_for(id) else { return };
        if self.pods[id].instance.holding == Holding::Nothing {
            self.reserve(id, zone, size);
        }
        let pod = &mut self.pods[id];
        pod.instance = Instance { holding: Holding::Billed, last_failure: None, ..pod.instance };
        self.census.add_instance(pod.zone, size, true);
        self.scheduler.cluster.set_stage(pod.resident, Stage::Created);
    }

    /// The pod stays bound, and no longer counts as created.
    pub(super) fn lose_instance(&mut self, id: PodId) {
        if self.pods[id].instance.holding != Holding::Nothing {
            self.release_instance(id);
            self.scheduler.cluster.set_stage(self.pods[id].resident, Stage::NotTerminating);
        }
    }

    #[inline]
    pub(super) fn release_instance(&mut self, id: PodId) {
        let holding = std::mem::take(&mut self.pods[id].instance.holding);
        if holding != Holding::Nothing
            && let Some((zone, size)) = self.order_for(id)
        {
            self.provider.zones[zone].held -= 1;
            self.provider.held_millicores = self.provider.held_millicores.wrapping_sub(size.millicores);
            if holding == Holding::Billed {
                self.census.add_instance(self.pods[id].zone, size, false);
            }
        }
    }

    /// Whether the pod's attempts, and those of its replacements, can come to an end if nothing else changes.
    pub(super) fn creation_can_end(&self, id: PodId, next: PodStep) -> bool {
        let (pod, Some((zone, size))) = (&self.pods[id], self.order_for(id)) else { return true };
        let will_succeed = next == PodStep::AttemptEnded && pod.instance.fate.is_none();
        let is_last = match self.after_failure(id) {
            None => true,
            Some((OnFailure::Replace, _)) => !self.is_replaced_without_end(id),
            Some((OnFailure::Retry, _)) => false,
        };
        let could_succeed = self.provider.zones[zone].settings.failure_rate < 1.0
            && self.nodes[pod.node].is_up()
            && (pod.instance.holding != Holding::Nothing || self.provider.shortage(zone, size).is_none());
        will_succeed || is_last || could_succeed
    }
}

impl Writer<'_> {
    pub(super) fn begin_attempt(&mut self, id: PodId) {
        let Some((index, size)) = self.order_for(id) else { return };
        self.check_support(id, size);
        // Every attempt takes the same draws, so that two modes meet the same luck.
        let store = &mut *self.store;
        let timing = store.timing_of(id);
        let (own, zone) =
            (timing.as_ref().and_then(|timing| timing.creation.as_ref()), &mut store.provider.zones[index]);
        let duration = zone.luck.delay_in_two_draws(own.unwrap_or(&zone.settings.creation_time));
        let is_unlucky = zone.luck.unit() < zone.settings.failure_rate;
        let refusal = match store.nodes[store.pods[id].node].outages {
            0 if store.provider.take_token(store.now) => store.provider.shortage(index, size),
            0 => Some(CreationFailure::Throttling),
            _ => Some(CreationFailure::Outage),
        };
        if refusal.is_none() {
            self.reserve(id, index, size);
        }
        let instance = &mut self.pods[id].instance;
        instance.attempts = instance.attempts.saturating_add(1);
        instance.fate = refusal.or(is_unlucky.then_some(CreationFailure::Chance));
        self.set_pod_timer(id, duration, PodStep::AttemptEnded);
        self.log_pod("creation-started", id, None);
    }

    pub(super) fn end_attempt(&mut self, id: PodId) {
        let instance = &mut self.pods[id].instance;
        let Some(failure) = instance.fate.take() else {
            self.create_instance(id);
            return self.run_pod(id);
        };
        instance.last_failure = Some(failure);
        self.release_instance(id);
        self.log_pod("creation-failed", id, Some(failure.as_str()));
        match self.after_failure(id) {
            Some((OnFailure::Replace, _)) => self.end_pod(id, Ending::Failed(Failure::Creation(failure))),
            Some((OnFailure::Retry, delay)) => self.set_pod_timer(id, delay, PodStep::Retry),
            None => self.set_state(id, PodState::Stalled),
        }
    }
}
