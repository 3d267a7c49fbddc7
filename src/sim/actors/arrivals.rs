//! Streams of bare pods: a Poisson process whose rate may change, or a recorded trace.

use std::sync::Arc;

use crate::model::{ArrivalSource, ArrivalStream, Error, Time};
use crate::sim::actor::Actor;
use crate::sim::random::Random;
use crate::sim::store::{Api, NewPod, Outlook, RevisionId, Store};

/// A timer's key is an index into both.
#[derive(Clone)]
struct Arrivals {
    specs: Arc<Vec<ArrivalStream>>,
    streams: Vec<Stream>,
}

#[derive(Clone)]
struct Stream {
    revision: RevisionId,
    arrived: u64,
    /// Seconds from the stream's start to its latest arrival, unrounded so that high rates keep their mean.
    elapsed: f64,
    gaps: Random,
    lifetimes: Random,
}

pub fn start(api: &mut Api<'_>) -> Option<Box<dyn Actor>> {
    let (specs, seed) = (api.scenario().arrivals.clone(), api.scenario().seed);
    let open = |(index, spec): (usize, &ArrivalStream)| {
        let random = |purpose: &str| Random::new(seed, &format!("{purpose}/{}", spec.name));
        let revision = api.add_stream(index, is_endless(spec));
        let mut stream =
            Stream { revision, arrived: 0, elapsed: 0.0, gaps: random("arrivals"), lifetimes: random("lifetimes") };
        stream.plan_arrival(spec, index as u64, api);
        stream
    };
    let streams: Vec<Stream> = specs.iter().enumerate().map(open).collect();
    (!streams.is_empty()).then(|| Box::new(Arrivals { specs, streams }) as _)
}

fn is_endless(spec: &ArrivalStream) -> bool {
    let ArrivalSource::Poisson { steps, period } = &spec.source else { return false };
    let recurring = if period.is_some() { &steps[..] } else { &steps[steps.len().saturating_sub(1)..] };
    spec.stop.is_none() && spec.count.is_none() && recurring.iter().any(|&(_, rate)| rate > 0.0)
}

/// The time after `from` by which the rates add up to `expected` arrivals.
fn time_to_expect(steps: &[(Time, f64)], period: Option<Time>, from: f64, mut expected: f64) -> Option<f64> {
    let period = period.map_or(f64::INFINITY, Time::seconds);
    let span = |index: usize| (steps[index].0.seconds(), steps.get(index + 1).map_or(period, |next| next.0.seconds()));
    let mut cycle_start = if period.is_finite() { (from / period).floor() * period } else { 0.0 };
    let mut offset = from - cycle_start;
    // The rest of this cycle, then whole cycles in one jump, then part of one, with one to spare for rounding.
    for _ in 0..3 {
        let first = steps.partition_point(|step| step.0.seconds() <= offset).saturating_sub(1);
        for (index, &(_, rate)) in steps.iter().enumerate().skip(first).filter(|(_, step)| step.1 > 0.0) {
            let (start, end) = (span(index).0.max(offset), span(index).1);
            if expected <= (end - start) * rate {
                return Some(cycle_start + start + expected / rate);
            }
            expected -= (end - start).max(0.0) * rate;
        }
        let a_cycle: f64 = (0..steps.len()).map(|index| (span(index).1 - span(index).0) * steps[index].1).sum();
        if !(period.is_finite() && a_cycle > 0.0) {
            return None;
        }
        let cycles = (expected / a_cycle).floor();
        (cycle_start, offset, expected) =
            (cycle_start + (cycles + 1.0) * period, 0.0, (expected - cycles * a_cycle).max(0.0));
    }
    None
}

impl Stream {
    fn plan_arrival(&mut self, spec: &ArrivalStream, key: u64, api: &mut Api<'_>) {
        let offset = match &spec.source {
            _ if spec.count.is_some_and(|count| self.arrived >= count) => None,
            ArrivalSource::Trace(pods) => pods.get(self.arrived as usize).map(|pod| pod.at),
            ArrivalSource::Poisson { steps, period } => {
                time_to_expect(steps, *period, self.elapsed, self.gaps.exponential()).map(|seconds| {
                    self.elapsed = seconds;
                    Time((seconds * Time::MICROS_PER_SECOND as f64 + 0.5) as u64)
                })
            }
        };
        if let Some(at) = offset.map(|offset| spec.start + offset).filter(|&at| spec.stop.is_none_or(|stop| at <= stop))
        {
            api.wake_at(at.max(api.now()), key);
        }
    }
}

impl Actor for Arrivals {
    fn wake(&mut self, key: u64, api: &mut Api<'_>) -> Result<(), Error> {
        let (spec, stream) = (&self.specs[key as usize], &mut self.streams[key as usize]);
        let lifetime = spec.lifetime.as_ref().map(|delay| stream.lifetimes.delay(delay));
        let mut pod = NewPod { lifetime, ..NewPod::of(stream.revision) };
        if let Some(traced) = spec.traced().get(stream.arrived as usize) {
            (pod.traced, pod.lifetime) = (Some(traced), traced.lifetime.or(lifetime));
        }
        stream.arrived += 1;
        if !api.workload(api.revision(stream.revision).workload).is_endless() {
            api.note_progress();
        }
        api.create_pod(pod)?;
        stream.plan_arrival(spec, key, api);
        Ok(())
    }

    fn outlook(&self, key: u64, _: &Store) -> Outlook {
        if is_endless(&self.specs[key as usize]) { Outlook::Endless } else { Outlook::Finite }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn expected_arrivals_add_up_across_steps_and_cycles() {
        let steps = [(10, 2.0), (20, 0.0), (30, 0.5)].map(|(at, rate)| (Time::from_seconds(at), rate));
        let period = Some(Time::from_seconds(40));
        for (period, from, expected, wanted) in [
            (None, 0.0, 4.0, Some(12.0)),
            (None, 15.0, 11.0, Some(32.0)),
            (None, 50.0, 10.0, Some(70.0)),
            (period, 35.0, 4.5, Some(51.0)),
            (period, 0.0, 25.0 * 1000.0 + 2.0, Some(40_011.0)),
        ] {
            assert_eq!(time_to_expect(&steps, period, from, expected), wanted);
        }
        assert_eq!(time_to_expect(&steps[..2], None, 19.0, 3.0), None);
    }
}
