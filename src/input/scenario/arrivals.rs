//! Streams of bare pods.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::ScenarioReader;
use super::pod_trace::pod_rows;
use super::scalars::{delay, duration};
use crate::input::document::Value;
use crate::input::kube::Context;
use crate::input::kube::labels::{DNS_LABEL, SUBDOMAIN, unique};
use crate::input::limits::TRACE_SIZES;
use crate::input::table::{Details, Pairs, PodRow};
use crate::input::units::rate;
use crate::model::{
    ArrivalSource, ArrivalStream, Error, Name, NodeTerm, Operator, PodRules, PodTemplate, Requests, Requirement, Time,
    TracedPod,
};

impl ScenarioReader<'_> {
    pub(super) fn arrivals<'a>(
        &mut self,
        list: Value<'a>,
        context: &'a Context<'a>,
    ) -> Result<Vec<ArrivalStream>, Error> {
        let mut reader = context.reader();
        let streams = list.each(|stream| {
            let name = SUBDOMAIN.read(stream.get("name"))?;
            let template = stream.get("template").required()?;
            let namespace = DNS_LABEL.read_if_filled(template.get("metadata").get("namespace"))?;
            let template = reader
                .template(template, namespace.as_deref().unwrap_or(self.namespace), &|| format!("stream {name}"))?;
            let start = stream.get("start").or(Time::ZERO, duration)?;
            let stop = stream.get("stop").optional(duration)?;
            if stop.is_some_and(|stop| stop < start) {
                return Err(stream.get("stop").error(format!("is before the start, {start}")));
            }
            Ok(ArrivalStream {
                source: self.source(stream, &template)?,
                name,
                template,
                lifetime: stream.get("lifetime").optional(|time| delay(time, self.files))?,
                start,
                stop,
                count: stream.get("count").optional(|count| count.integer(0..=u64::MAX))?,
            })
        })?;
        unique(list.items(), "name", |stream| stream.get("name").raw())?;
        self.findings.merge(reader.findings);
        streams.iter().for_each(|stream| self.note_endless_pods(stream));
        Ok(streams)
    }

    /// A blank cell is easy to miss, and such pods fill the cluster.
    fn note_endless_pods(&mut self, stream: &ArrivalStream) {
        let (ArrivalSource::Trace(pods), None) = (&stream.source, &stream.lifetime) else { return };
        let endless = pods.iter().filter(|pod| pod.lifetime.is_none()).count();
        if endless > 0 {
            self.findings.note(
                "a traced pod with no duration runs for ever, unless its stream has a `lifetime`",
                format!("{endless} of {} in stream {}", pods.len(), stream.name),
            );
        }
    }

    fn source(&self, stream: Value, template: &PodTemplate) -> Result<ArrivalSource, Error> {
        let (source, repeat) = (stream.one_of(&["rate", "rates", "trace"])?, stream.get("repeatEvery"));
        match source.key() {
            "rates" => changing_rate(source, repeat),
            _ if repeat.exists() => Err(repeat.error("goes with `rates`")),
            "rate" => Ok(ArrivalSource::Poisson { steps: vec![(Time::ZERO, source.parse(rate)?)], period: None }),
            _ => {
                let (rows, mut known, most) = (pod_rows(source, self.files)?, Known::default(), TRACE_SIZES.get());
                let mut pods = Vec::with_capacity(rows.len());
                for row in rows.iter() {
                    pods.push(traced(row, template, &mut known));
                    if known.requests.len() > most && source.get("file").exists() {
                        return Err(source.error(TRACE_SIZES.refusal()));
                    }
                }
                Ok(ArrivalSource::Trace(pods))
            }
        }
    }
}

fn changing_rate(list: Value, repeat: Value) -> Result<ArrivalSource, Error> {
    let mut steps: Vec<(Time, f64)> = Vec::new();
    for step in list.non_empty()?.children() {
        let at = duration(step.get("at"))?;
        if steps.last().is_some_and(|(before, _)| at <= *before) {
            return Err(step.get("at").error("must be later than the step before"));
        }
        steps.push((at, step.get("rate").parse(rate)?));
    }
    let period = repeat.optional(duration)?;
    if period.zip(steps.last()).is_some_and(|(period, (last, _))| period <= *last) {
        return Err(repeat.error("must be later than the last step"));
    }
    Ok(ArrivalSource::Poisson { steps, period })
}

/// What rows that are alike share.
#[derive(Default)]
struct Known {
    /// By priority and node selector.
    rules: FxHashMap<(Option<i32>, Pairs<Name>), Arc<PodRules>>,
    requests: FxHashSet<Arc<Requests>>,
}

/// A row's amounts take the place of the whole pod's.
fn traced(row: &PodRow, template: &PodTemplate, known: &mut Known) -> TracedPod {
    let mut requests = template.requests.clone();
    let Requests { amounts, scored_incoming, scored_resident, instance, declared } = &mut requests;
    for (is_there, amount) in declared.has_requests.iter_mut().zip([row.millicores, row.bytes]) {
        *is_there |= amount.is_some();
        declared.is_best_effort &= amount <= Some(0);
    }
    for size in [&mut amounts.size, scored_incoming, scored_resident] {
        size.millicores = row.millicores.unwrap_or(size.millicores);
        size.bytes = row.bytes.unwrap_or(size.bytes);
    }
    instance.millicores = row.millicores.filter(|amount| *amount > 0).unwrap_or(instance.millicores);
    instance.bytes = row.bytes.filter(|amount| *amount > 0).unwrap_or(instance.bytes);
    let none = Details::default();
    let Details { resources, name, priority, node_selector } = row.details.as_deref().unwrap_or(&none);
    resources.0.iter().for_each(|(resource, amount)| amounts.set_other(resource, *amount));
    let rules = (priority.is_some() || !node_selector.is_empty()).then(|| {
        let make = |(priority, selector): &(_, _)| Arc::new(changed_rules(&template.rules, *priority, selector));
        known.rules.entry((*priority, node_selector.clone())).or_insert_with_key(make).clone()
    });
    let requests = known.requests.get(&requests).cloned().unwrap_or_else(|| {
        let requests = Arc::new(requests);
        known.requests.insert(requests.clone());
        requests
    });
    TracedPod { at: row.at, lifetime: row.lifetime, name: name.clone(), rules, requests }
}

fn changed_rules(template: &PodRules, priority: Option<i32>, selector: &Pairs<Name>) -> PodRules {
    let mut rules = template.clone();
    if let Some(priority) = priority {
        (rules.priority, rules.priority_class) = (priority, None);
    }
    for (key, choices) in &selector.0 {
        if choices.contains('|') {
            rules.node_selector.remove(key);
            let one_of =
                Requirement { key: key.clone(), operator: Operator::In(choices.split('|').map(Name::from).collect()) };
            let terms = rules.node_affinity.required.get_or_insert_with(|| vec![NodeTerm::default()]);
            terms.iter_mut().for_each(|term| term.labels.0.push(one_of.clone()));
        } else {
            rules.node_selector.set(key.clone(), choices.clone());
        }
    }
    rules
}
