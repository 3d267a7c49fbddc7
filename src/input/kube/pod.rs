//! Pods and pod templates.

use super::additions;
use super::admission::PREEMPTION_POLICIES;
use super::eci::BOOLEANS;
use super::labels::{DNS_LABEL, KEY, SUBDOMAIN, labels, unique};
use super::limit_ranges::LimitRanges;
use super::objects::Reader;
use super::placement::{doubled_label_key, node_affinity, pod_affinity, spread, toleration};
use super::precedents::Precedent;
use super::requests::{Amounts, Container, Containers};
use super::status::{creation_failure, history, phase};
use super::storage::pod_volumes;
use crate::input::document::Value;
use crate::input::units::duration;
use crate::model::{Admission, Error, HostPort, Name, Pod, PodHistory, PodRules, PodTemplate, Time};

/// What warnings call the object.
pub type Subject<'s> = &'s dyn Fn() -> String;

/// How far admission has come with a pod.
#[derive(Clone, Copy)]
pub enum Standing<'a> {
    /// It has its defaults already.
    Admitted,
    New(Option<&'a Precedent>),
}

impl<'a> Reader<'a> {
    pub(super) fn pod(
        &mut self,
        object: Value<'a>,
        name: Name,
        namespace: &str,
        subject: Subject,
    ) -> Result<Pod, Error> {
        let mut history = history(object, self.context.shared.dumped_at)?;
        if history.owner != self.last_owner {
            self.last_owner = history.owner.take();
        }
        history.owner.clone_from(&self.last_owner);
        if let Some(fault) = &history.fault {
            let cause = format!(
                "pods in {} stay so, and so do their replacements if all the pods of their revision are",
                fault.reason
            );
            self.findings.note(&cause, subject());
        }
        if let Some(reason) = creation_failure(object.get("status")).filter(|_| !history.is_stalled) {
            let cause = format!(
                "the dump has pods whose elastic instances are failing ({reason}). Here they are tried anew, and fail only \
                 by the `stock` or `failureRate` of their zone"
            );
            self.findings.warn("failing-in-cluster", &cause, subject());
        }
        let is_admitted = object.get("metadata").get("creationTimestamp").exists() || phase(object).is_some();
        let standing = if is_admitted { Standing::Admitted } else { Standing::New(None) };
        let (mut rules, admission, _) = self.pod_parts(object, namespace, standing, subject)?;
        let node_name = rules.node_name.take();
        let history = (history != PodHistory::default()).then(|| Box::new(history));
        Ok(Pod { name, template: self.shared(rules, admission), node_name, is_admitted, history })
    }

    pub fn template(&mut self, template: Value<'a>, namespace: &str, subject: Subject) -> Result<PodTemplate, Error> {
        let (rules, admission, _) = self.pod_parts(template, namespace, Standing::New(None), subject)?;
        Ok(self.shared(rules, admission))
    }

    /// The second part is never empty. The third is as it is admitted in the end.
    pub(super) fn pod_parts(
        &mut self,
        pod: Value<'a>,
        namespace: &str,
        standing: Standing<'a>,
        subject: Subject,
    ) -> Result<(PodRules, Vec<Admission>, Containers<'a>), Error> {
        let (spec, mut rules) = (pod.get("spec"), self.written_rules(pod, namespace, subject)?);
        if let (Some(key), Standing::New(_)) = (doubled_label_key(&rules), standing) {
            let cause = format!(
                "`{key}` is in both matchLabelKeys and labelSelector; the API server would refuse these pods, but they are simulated"
            );
            self.findings.warn("doubled-label-key", &cause, subject());
        }
        check_containers(spec)?;
        let (containers, dumped) = match standing {
            Standing::New(Some(precedent)) => {
                // Whatever is wrong with these is said where they are read for themselves.
                let mut quiet = self.context.reader();
                let mut read = |object| quiet.written_rules(object, namespace, subject);
                let (dumped, source) =
                    (precedent.pods().next().unwrap_or(pod), precedent.template().map(&mut read).transpose()?);
                additions::add_rules(&mut rules, &read(dumped)?, source.as_ref(), precedent);
                (additions::containers(spec, precedent)?, Some(dumped.get("spec")))
            }
            _ => (Container::all_in(spec).collect(), None),
        };
        Self::images_and_ports(&containers, &mut rules)?;
        self.priority(spec, dumped, &mut rules, subject)?;
        let mut containers = Containers::read(&containers, pod.get("status"))?;
        let admission = match standing {
            Standing::Admitted => {
                let requests = containers.requests(spec, &Amounts::read(spec.get("overhead"))?)?;
                vec![Admission { from: Time::ZERO, requests, refusal: None }]
            }
            Standing::New(_) => {
                let overhead = self.overhead(spec, dumped, &mut rules, subject)?;
                self.admit(spec, &mut containers, &overhead, namespace)?
            }
        };
        Ok((rules, admission, containers))
    }

    /// All but what depends on its containers, or on other objects.
    fn written_rules(&mut self, pod: Value<'a>, namespace: &str, subject: Subject) -> Result<PodRules, Error> {
        let (metadata, spec) = (pod.get("metadata"), pod.get("spec").required()?);
        let mut rules = PodRules { labels: labels(metadata.get("labels"))?, ..self.plain_rules.clone() };
        if namespace != &*rules.namespace {
            rules.namespace = namespace.into();
        }
        // One pass over the fields that are there: most pods have few of them.
        for value in spec.children() {
            match value.key() {
                "nodeName" => rules.node_name = SUBDOMAIN.read_if_filled(value)?,
                "schedulerName" if value.filled().is_some() => rules.scheduler_name = value.raw().into(),
                "nodeSelector" => rules.node_selector = labels(value)?,
                "tolerations" => rules.tolerations = value.each(toleration)?,
                "topologySpreadConstraints" => rules.spread = spread(value)?,
                "activeDeadlineSeconds" => rules.has_deadline = value.exists(),
                "hostNetwork" => rules.host_network = value.is_true(),
                "affinity" => {
                    rules.node_affinity = node_affinity(value.get("nodeAffinity"))?;
                    rules.affinity = pod_affinity(value.get("podAffinity"))?;
                    rules.anti_affinity = pod_affinity(value.get("podAntiAffinity"))?;
                }
                "schedulingGates" => {
                    unique(value.items(), "name", |gate| gate.get("name").raw())?;
                    rules.scheduling_gates = value.each(|gate| KEY.read(gate.get("name")))?;
                }
                "terminationGracePeriodSeconds" if value.exists() => {
                    // The API server reads a negative period as one second.
                    let seconds = value.integer(i64::MIN..=i64::MAX)?;
                    rules.termination_grace = Time::from_seconds(u64::try_from(seconds).unwrap_or(1));
                }
                "volumes" => pod_volumes(value, metadata.get("annotations"), &mut rules)?,
                _ => {}
            }
        }
        if rules.node_name.is_some() && !rules.scheduling_gates.is_empty() {
            return Err(spec.get("nodeName").error("cannot be set while there are schedulingGates"));
        }
        self.annotations(pod, &mut rules, subject)?;
        Ok(rules)
    }

    fn images_and_ports(containers: &[Container], rules: &mut PodRules) -> Result<(), Error> {
        for container in containers {
            let image = container.written.get("image").non_empty()?.raw();
            let (_, base_name) = image.rsplit_once('/').unwrap_or(("", image));
            rules.images.push(if base_name.contains(':') { image.into() } else { format!("{image}:latest").into() });
            for port in container.written.get("ports").items().filter(|_| container.keeps_running()) {
                rules.host_ports.extend(host_port(port, rules.host_network)?);
            }
        }
        Ok(())
    }

    /// `dumped` is the spec of a pod of the same workload, which knows of classes that the input leaves out.
    fn priority(
        &mut self,
        spec: Value,
        dumped: Option<Value>,
        rules: &mut PodRules,
        subject: Subject,
    ) -> Result<(), Error> {
        let admitters = &self.context.admitters;
        let mut name = SUBDOMAIN.read_if_filled(spec.get("priorityClassName"))?;
        let class = match (&name, admitters.default_priority) {
            (Some(name), _) => admitters.priority_classes.get(&**name).copied(),
            (None, Some((class, default))) if !spec.get("priority").exists() => {
                name = Some(default.into());
                Some(class)
            }
            (None, _) => None,
        };
        let knows_better = |dumped: &Value| {
            class.is_none()
                && !spec.get("priority").exists()
                && name.as_deref().is_none_or(|name| name == dumped.get("priorityClassName").raw())
        };
        let spec = dumped.filter(knows_better).filter(|dumped| dumped.get("priority").exists()).unwrap_or(spec);
        let stated = spec.get("priority").optional(|priority| priority.integer(i32::MIN..=i32::MAX))?;
        if let (Some(name), None, None) = (&name, class, stated) {
            let cause = format!(
                "the PriorityClass `{name}` is not in the input, so priority 0 is used (a cluster without it would refuse the pods)"
            );
            self.findings.warn("priority-class", &cause, subject());
        }
        rules.priority = stated.or(class.map(|class| class.value)).unwrap_or(0);
        rules.priority_class = name.or_else(|| spec.get("priorityClassName").filled().map(|name| name.raw().into()));
        let by_class = class.is_none_or(|class| class.may_preempt);
        rules.may_preempt = spec.get("preemptionPolicy").or(by_class, |policy| policy.choice(&PREEMPTION_POLICIES))?;
        Ok(())
    }

    /// Adds the rules of the pod's RuntimeClass too.
    fn overhead(
        &mut self,
        spec: Value<'a>,
        dumped: Option<Value<'a>>,
        rules: &mut PodRules,
        subject: Subject,
    ) -> Result<Amounts<'a>, Error> {
        let mut overhead = Amounts::read(spec.get("overhead"))?;
        let name = SUBDOMAIN.read_if_filled(spec.get("runtimeClassName"))?;
        let class = name.as_ref().and_then(|name| self.context.admitters.runtime_classes.get(&**name));
        let dumped =
            dumped.filter(|dumped| name.as_deref().is_none_or(|name| name == dumped.get("runtimeClassName").raw()));
        match (name, class, dumped) {
            (Some(name), Some(class), _) => {
                overhead.fill_from(&class.overhead);
                rules.tolerations.extend(class.tolerations.iter().cloned());
                for (key, value) in class.node_selector.iter() {
                    if spec.get("nodeSelector").find(key).is_some_and(|own| own.raw() != &**value) {
                        return Err(spec
                            .get("nodeSelector")
                            .error(format!("`{key}` conflicts with the RuntimeClass `{name}`")));
                    }
                    rules.node_selector.set(key.clone(), value.clone());
                }
            }
            (.., Some(dumped)) => overhead.fill_from(&Amounts::read(dumped.get("overhead"))?),
            (Some(name), None, None) => {
                let cause = format!(
                    "the RuntimeClass `{name}` is not in the input, so any overhead or node selector of its own is left out"
                );
                self.findings.warn("runtime-class", &cause, subject());
            }
            (None, ..) => {}
        }
        Ok(overhead)
    }

    fn admit(
        &self,
        spec: Value<'a>,
        containers: &mut Containers<'a>,
        overhead: &Amounts<'a>,
        namespace: &str,
    ) -> Result<Vec<Admission>, Error> {
        let admitters = &self.context.admitters;
        let closed = admitters
            .terminating_namespaces
            .contains(namespace)
            .then(|| format!("namespace {namespace} is being deleted"));
        let Some(stages) = admitters.limit_ranges.get(namespace) else {
            return Ok(vec![Admission {
                from: Time::ZERO,
                requests: containers.requests(spec, overhead)?,
                refusal: closed.map(Name::from),
            }]);
        };
        let written = containers.clone();
        let stage = |(from, ranges): &(Time, LimitRanges<'a>)| {
            containers.clone_from(&written);
            let refusal = closed.clone().or(ranges.admit(containers)).map(Name::from);
            Ok(Admission { from: *from, requests: containers.requests(spec, overhead)?, refusal })
        };
        stages.iter().map(stage).collect()
    }

    fn annotations(&mut self, pod: Value, rules: &mut PodRules, subject: Subject) -> Result<(), Error> {
        let Some(annotations) = pod.get("metadata").get("annotations").filled() else { return Ok(()) };
        let cost = annotations.get("controller.kubernetes.io/pod-deletion-cost");
        rules.deletion_cost = cost.or(0, |cost| cost.integer(i32::MIN..=i32::MAX))?;
        let safe_to_evict = annotations.get("cluster-autoscaler.kubernetes.io/safe-to-evict");
        rules.safe_to_evict = self.annotation(safe_to_evict, &BOOLEANS, subject);
        rules.undisrupted_for = match annotations.get("karpenter.sh/do-not-disrupt").raw() {
            "true" => Time::NEVER,
            span => duration(span).unwrap_or_default(),
        };
        rules.eviction.is_always_evictable = annotations.find("descheduler.alpha.kubernetes.io/evict").is_some();
        rules.eviction.prefers_no_eviction =
            annotations.find("descheduler.alpha.kubernetes.io/prefer-no-eviction").is_some();
        rules.set_eci(self.eci_annotations(annotations, rules.node_name.is_some(), subject));
        Ok(())
    }
}

fn check_containers(spec: Value) -> Result<(), Error> {
    let (init, main) = (spec.get("initContainers"), spec.get("containers").non_empty()?);
    for container in init.children().chain(main.children()) {
        DNS_LABEL.check(container.get("name").text()?, container.get("name"))?;
    }
    unique(init.items().chain(main.items()), "name", |container| container.get("name").raw())?;
    let published = main.items().flat_map(|container| container.get("ports").items());
    let published = published.filter(|port| !matches!(port.get("hostPort").raw(), "" | "0"));
    unique(published, "hostPort", |port| {
        (port.get("hostPort").raw(), port.get("hostIP").raw(), port.get("protocol").raw().trim_start_matches("TCP"))
    })
}

fn host_port(port: Value, host_network: bool) -> Result<Option<HostPort>, Error> {
    let inside = port.get("containerPort").integer(1..=u16::MAX)?;
    let outside = port.get("hostPort").or(0, |number| number.integer(0..=u16::MAX))?;
    let protocol = port.get("protocol").choice_or_first(&["TCP", "UDP", "SCTP"].map(|name| (name, name)))?;
    if host_network && outside != 0 && outside != inside {
        return Err(port.get("hostPort").error("must equal containerPort when hostNetwork is true"));
    }
    let ip = Some(port.get("hostIP").raw()).filter(|ip| !matches!(*ip, "" | "0.0.0.0"));
    let port = if host_network { inside } else { outside };
    Ok((port != 0).then(|| HostPort { port, protocol: protocol.into(), ip: ip.map(Name::from) }))
}
