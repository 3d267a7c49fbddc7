//! Follows one workload's pods against its load: when they were too few, and what the missing ones were waiting for.

use smallvec::SmallVec;

use crate::model::{Signal, TOLERATED, Time};
use crate::sim::LoadState;

/// Where a pod that the load needs may be held up, in the order in which the last of them would serve.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Holdup {
    Starting,
    /// With the strict gate, which only the pods' own records tell apart.
    NoNode,
    /// It is wanted, but lost, unready or not yet made.
    Absent,
    Hpa,
    /// `maxReplicas`, or with no HPA the count of replicas.
    Limit,
}

impl Holdup {
    pub const ALL: [Holdup; 5] = [Holdup::Starting, Holdup::NoNode, Holdup::Absent, Holdup::Hpa, Holdup::Limit];
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct LoadFigures {
    /// In seconds, like the next two. `None` with no demand for cpu, or no request of it.
    pub overloaded: Option<f64>,
    /// `None` with no HPA.
    pub at_max_replicas: Option<f64>,
    /// The time that its load needed more pods than served.
    pub behind: f64,
    pub ends_behind: bool,
    /// It is overloaded at the end, and nothing is left to happen.
    pub stays_overloaded: bool,
}

impl LoadFigures {
    /// Of a run: the worst of its workloads.
    pub fn with(self, other: LoadFigures) -> LoadFigures {
        let worse = |one: Option<f64>, other| [one, other].into_iter().flatten().reduce(f64::max);
        LoadFigures {
            overloaded: worse(self.overloaded, other.overloaded),
            at_max_replicas: worse(self.at_max_replicas, other.at_max_replicas),
            behind: self.behind.max(other.behind),
            ends_behind: self.ends_behind || other.ends_behind,
            stays_overloaded: self.stays_overloaded || other.stays_overloaded,
        }
    }
}

#[derive(Debug, Clone)]
pub struct LoadTracker {
    /// What has held since `since`.
    pub state: LoadState,
    wanted: u32,
    serving: u32,
    since: Time,
    is_deleted: bool,
    has_started: bool,

    figures: LoadFigures,
    /// The pod-seconds that were missing, by `Holdup`.
    pub missing: [f64; 5],
    /// The seconds of overload before all its pods first served.
    pub overloaded_at_start: f64,
    /// The fewest and the most replicas that it wanted.
    pub range: (u32, u32),
}

/// For how much of a span a straight line is above 0, and the mean of what is above.
fn above_zero([first, last]: [f64; 2]) -> (f64, f64) {
    let (low, high) = (first.min(last), first.max(last));
    let share = if high <= 0.0 {
        0.0
    } else if low >= 0.0 {
        1.0
    } else {
        high / (high - low)
    };
    (share, share * (high + low.max(0.0)) / 2.0)
}

impl LoadTracker {
    pub fn new(now: Time, state: &LoadState, wanted: u32) -> LoadTracker {
        LoadTracker {
            state: state.clone(),
            wanted,
            serving: 0,
            since: now,
            is_deleted: false,
            has_started: false,
            figures: LoadFigures::default(),
            missing: [0.0; 5],
            overloaded_at_start: 0.0,
            range: (wanted, wanted),
        }
    }

    pub fn update(&mut self, now: Time, state: Option<&LoadState>, (wanted, serving): (u32, u32)) {
        self.advance(now);
        (self.wanted, self.serving, self.is_deleted) = (wanted, serving, state.is_none());
        let Some(state) = state else { return };
        self.state = state.clone();
        self.range = (self.range.0.min(wanted), self.range.1.max(wanted));
        // A first start is no delay in following the load.
        if serving >= wanted
            && !std::mem::replace(&mut self.has_started, true)
            && now < state.load.next_change(Time::ZERO)
        {
            (self.missing, self.figures.behind) = ([0.0; 5], 0.0);
            self.overloaded_at_start = self.figures.overloaded.unwrap_or(0.0);
        }
    }

    pub fn restart(&mut self, at: Time) {
        (self.since, self.figures, self.missing) = (at, LoadFigures::default(), [0.0; 5]);
        (self.overloaded_at_start, self.range) = (0.0, (self.wanted, self.wanted));
    }

    /// Each signal with what one pod takes of it: at the HPA's target, or with no HPA at the pod's request.
    fn shares(&self) -> SmallVec<[(Signal, f64); 2]> {
        let LoadState { hpa, meter, load, .. } = &self.state;
        let of_hpa = hpa.iter().flat_map(|hpa| &hpa.metrics);
        let of_hpa = of_hpa.filter_map(|own| Some((meter.signal(own)?, own.share_of_a_pod(own.target, meter)?)));
        let of_request = hpa.is_none().then(|| (Signal::Cpu, meter.cpu() as f64));
        of_hpa.chain(of_request).filter(|(signal, share)| *share > 0.0 && load.curve(signal).is_some()).collect()
    }

    /// The pods that the load calls for. `None` if no count of them would change its metrics.
    pub fn needed(&self, time: Time) -> Option<f64> {
        self.shares().iter().map(|(signal, share)| self.state.load.at(signal, time) / share).reduce(f64::max)
    }

    /// An HPA is content with a little more than its target.
    fn leeway(&self) -> f64 {
        if self.state.hpa.is_some() { *TOLERATED.end() } else { 1.0 }
    }

    /// Of cpu, over what its serving pods request.
    fn excess(&self, span: [Time; 2]) -> Option<[f64; 2]> {
        let LoadState { load, meter, serving_millicores, .. } = &self.state;
        load.curve(&Signal::Cpu).filter(|_| meter.cpu() > 0)?;
        Some(load.across(&Signal::Cpu, span).map(|demand| demand.round() - serving_millicores))
    }

    fn advance(&mut self, now: Time) {
        let mut from = std::mem::replace(&mut self.since, now);
        if self.is_deleted {
            return;
        }
        let LoadState { load, hpa, starting, waiting, .. } = &self.state;
        if let Some(hpa) = hpa {
            let at_max = if self.wanted >= hpa.max { now - from } else { Time::ZERO };
            *self.figures.at_max_replicas.get_or_insert(0.0) += at_max.seconds();
        }
        let made = self.serving + starting + waiting;
        let asked = made.max(self.wanted);
        let levels =
            [self.serving, self.serving + starting, made, asked, asked.max(hpa.as_ref().map_or(0, |hpa| hpa.max))];
        let (shares, leeway) = (self.shares(), self.leeway());
        loop {
            let span = [from, now.min(load.next_corner(from))];
            let seconds = (span[1] - from).seconds();
            if let Some(excess) = self.excess(span) {
                *self.figures.overloaded.get_or_insert(0.0) += seconds * above_zero(excess).0;
            }
            let of_signals =
                shares.iter().map(|(signal, share)| load.across(signal, span).map(|own| own / share / leeway));
            let needed = of_signals.fold([0.0f64; 2], |most, own| [most[0].max(own[0]), most[1].max(own[1])]);
            let beyond = levels.map(|pods| above_zero(needed.map(|own| own - f64::from(pods))));
            self.figures.behind += seconds * beyond[0].0;
            for (at, missing) in self.missing.iter_mut().enumerate() {
                *missing += seconds * (beyond[at].1 - beyond.get(at + 1).map_or(0.0, |next| next.1));
            }
            from = span[1];
            if from >= now {
                break;
            }
        }
    }

    pub fn figures(&mut self, end: Time, is_final: bool) -> LoadFigures {
        self.advance(end);
        let is_overloaded = !self.is_deleted && self.excess([end; 2]).is_some_and(|[excess, _]| excess > 0.0);
        // To the microsecond, like all times.
        let tidy = |seconds: f64| (seconds * 1e6).round() / 1e6;
        let LoadFigures { overloaded, at_max_replicas, behind, .. } = self.figures;
        LoadFigures {
            overloaded: overloaded.map(tidy),
            at_max_replicas: at_max_replicas.map(tidy),
            behind: tidy(behind),
            ends_behind: !self.is_deleted
                && self.needed(end).is_some_and(|pods| pods / self.leeway() > self.serving.into()),
            stays_overloaded: is_overloaded && is_final,
        }
    }
}
