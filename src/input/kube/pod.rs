//! Pods and pod templates.

use super::admission::PREEMPTION_POLICIES;
use super::labels::{DNS_LABEL, KEY, SUBDOMAIN, labels, unique};
use super::objects::Reader;
use super::placement::{doubled_label_key, node_affinity, pod_affinity, spread, toleration};
use super::requests::{Amounts, Containers, is_sidecar};
use super::status::history;
use crate::input::document::Value;
use crate::input::schema::kinds::DESCHEDULER;
use crate::input::words::quoted;
use crate::model::{EciAnnotations, Error, HostPort, Name, Pod, PodHistory, PodRules, PodTemplate, Requests, Time};

/// What warnings call the object.
pub type Subject<'s> = &'s dyn Fn() -> String;

impl<'a> Reader<'a> {
    pub(super) fn pod(
        &mut self,
        object: Value<'a>,
        name: Name,
        namespace: &str,
        subject: Subject,
    ) -> Result<Pod, Error> {
        let history = history(object, self.context.shared.dumped_at)?;
        let admitted =
            object.get("metadata").get("creationTimestamp").exists() || object.get("status").get("phase").exists();
        let (mut rules, requests) = self.pod_parts(object, namespace, admitted, subject)?;
        let node_name = rules.node_name.take();
        let history = (history != PodHistory::default()).then(|| Box::new(history));
        Ok(Pod { name, template: self.shared(rules, requests), node_name, history })
    }

    pub fn template(&mut self, template: Value<'a>, namespace: &str, subject: Subject) -> Result<PodTemplate, Error> {
        let (rules, requests) = self.pod_parts(template, namespace, false, subject)?;
        Ok(self.shared(rules, requests))
    }

    /// A pod that a cluster has `admitted` has its defaults already.
    pub(super) fn pod_parts(
        &mut self,
        pod: Value<'a>,
        namespace: &str,
        admitted: bool,
        subject: Subject,
    ) -> Result<(PodRules, Requests), Error> {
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
                "volumes" => volumes(value, metadata.get("annotations"), &mut rules)?,
                _ => {}
            }
        }
        if rules.node_name.is_some() && !rules.scheduling_gates.is_empty() {
            return Err(spec.get("nodeName").error("cannot be set while there are schedulingGates"));
        }
        if let Some(key) = doubled_label_key(&rules).filter(|_| !admitted) {
            let cause = format!(
                "`{key}` is in both matchLabelKeys and labelSelector; the API server would refuse these pods, \
                    but they are simulated"
            );
            self.findings.warn(&cause, subject());
        }
        self.containers(spec, &mut rules, subject)?;
        self.priority(spec, &mut rules, subject)?;
        if let Some(annotations) = metadata.get("annotations").filled() {
            self.annotations(annotations, &mut rules, subject)?;
        }
        let requests = self.requests(pod, &mut rules, admitted, subject)?;
        Ok((rules, requests))
    }

    fn containers(&mut self, spec: Value, rules: &mut PodRules, subject: Subject) -> Result<(), Error> {
        let (init, main) = (spec.get("initContainers"), spec.get("containers").non_empty()?);
        for container in init.children().chain(main.children()) {
            DNS_LABEL.check(container.get("name").text()?, container.get("name"))?;
            let image = container.get("image").non_empty()?.raw();
            let (_, base_name) = image.rsplit_once('/').unwrap_or(("", image));
            if base_name.starts_with("descheduler") {
                self.findings.warn(DESCHEDULER, subject());
            }
            rules.images.push(if base_name.contains(':') { image.into() } else { format!("{image}:latest").into() });
        }
        unique(init.items().chain(main.items()), "name", |container| container.get("name").raw())?;
        let published = main.items().flat_map(|container| container.get("ports").items());
        let published = published.filter(|port| !matches!(port.get("hostPort").raw(), "" | "0"));
        unique(published, "hostPort", |port| {
            (port.get("hostPort").raw(), port.get("hostIP").raw(), port.get("protocol").raw().trim_start_matches("TCP"))
        })?;
        for container in init.items().filter(|container| is_sidecar(*container)).chain(main.items()) {
            for port in container.get("ports").items() {
                rules.host_ports.extend(host_port(port, rules.host_network)?);
            }
        }
        Ok(())
    }

    fn priority(&mut self, spec: Value, rules: &mut PodRules, subject: Subject) -> Result<(), Error> {
        let admission = &self.context.admission;
        let stated = spec.get("priority").optional(|priority| priority.integer(i32::MIN..=i32::MAX))?;
        let name = SUBDOMAIN.read_if_filled(spec.get("priorityClassName"))?;
        let class = match &name {
            Some(name) => admission.priority_classes.get(&**name).copied(),
            None => admission.default_priority.filter(|_| stated.is_none()),
        };
        if let (Some(name), None, None) = (name, class, stated) {
            let cause = format!(
                "the PriorityClass `{name}` is not in the input, so priority 0 is used (a cluster without it \
                    would refuse the pods)"
            );
            self.findings.warn(&cause, subject());
        }
        rules.priority = stated.or(class.map(|class| class.value)).unwrap_or(0);
        let by_class = class.is_none_or(|class| class.may_preempt);
        rules.may_preempt = spec.get("preemptionPolicy").or(by_class, |policy| policy.choice(&PREEMPTION_POLICIES))?;
        Ok(())
    }

    fn requests(
        &mut self,
        pod: Value<'a>,
        rules: &mut PodRules,
        admitted: bool,
        subject: Subject,
    ) -> Result<Requests, Error> {
        let (admission, spec) = (&self.context.admission, pod.get("spec"));
        let mut containers = Containers::read(spec, pod.get("status"))?;
        let mut overhead = Amounts::read(spec.get("overhead"))?;
        if admitted {
            return containers.requests(spec, &overhead);
        }
        for range in admission.limit_ranges.get(&*rules.namespace).into_iter().flatten() {
            if !range.admits(&mut containers) {
                self.findings.warn("a LimitRange would refuse these pods, but they are simulated", subject());
            }
        }
        if let Some(name) = SUBDOMAIN.read_if_filled(spec.get("runtimeClassName"))? {
            if let Some(class) = admission.runtime_classes.get(&*name) {
                overhead.fill_from(&class.overhead);
                rules.tolerations.extend(class.tolerations.iter().cloned());
                for (key, value) in class.node_selector.iter() {
                    if rules.node_selector.get(key).is_some_and(|own| own != value) {
                        return Err(spec
                            .get("nodeSelector")
                            .error(format!("`{key}` conflicts with the RuntimeClass `{name}`")));
                    }
                    rules.node_selector.set(key.clone(), value.clone());
                }
            } else {
                let cause = format!(
                    "the RuntimeClass `{name}` is not in the input, so any overhead or node selector of its own \
                        is left out"
                );
                self.findings.warn(&cause, subject());
            }
        }
        containers.requests(spec, &overhead)
    }

    fn annotations(&mut self, annotations: Value, rules: &mut PodRules, subject: Subject) -> Result<(), Error> {
        let cost = annotations.get("controller.kubernetes.io/pod-deletion-cost");
        rules.deletion_cost = cost.or(0, |cost| cost.integer(i32::MIN..=i32::MAX))?;
        let mut is = |key: &'static str, wanted: &str, others: &[&str]| {
            let text = annotations.get(key).filled()?.raw();
            if text != wanted && !others.contains(&text) {
                let cause = format!("{key}: {} is ignored (it can be {wanted}, {})", quoted(text), others.join(", "));
                self.findings.warn(&cause, subject());
                return None;
            }
            Some(text == wanted)
        };
        let safe_to_evict = is("cluster-autoscaler.kubernetes.io/safe-to-evict", "true", &["false"]);
        rules.safe_to_evict = safe_to_evict.or(rules.safe_to_evict);
        rules.eci = EciAnnotations {
            fail_fast: is("k8s.aliyun.com/eci-fail-strategy", "fail-fast", &["fail-back", "fail-over"]) == Some(true),
            fail_on_error: is("k8s.aliyun.com/pod-fail-on-create-err", "true", &["false"]) == Some(true),
            ordered: is("k8s.aliyun.com/eci-schedule-strategy", "VSwitchOrdered", &["VSwitchRandom"]) == Some(true),
            zones: Vec::new(),
        };
        let vswitches = &self.context.settings.vswitches;
        let ids = annotations.get("k8s.aliyun.com/eci-vswitch").raw().split(',').map(str::trim);
        for id in ids.filter(|id| !id.is_empty()) {
            match vswitches.iter().find(|(known, _)| **known == *id) {
                Some((_, zone)) if rules.eci.zones.contains(zone) => {}
                Some((_, zone)) => rules.eci.zones.push(zone.clone()),
                None => {
                    let cause = "k8s.aliyun.com/eci-vswitch names a vSwitch that elastic.vswitches lacks, so \
                        all of elastic.zones are used, in order";
                    self.findings.warn(cause, subject());
                    rules.eci.zones.clear();
                    break;
                }
            }
        }
        Ok(())
    }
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

fn volumes(list: Value, annotations: Value, rules: &mut PodRules) -> Result<(), Error> {
    let expendable = annotations.get("cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes").raw();
    unique(list.items(), "name", |volume| volume.get("name").raw())?;
    for volume in list.items() {
        let on_disk = volume.get("emptyDir").exists() && volume.get("emptyDir").get("medium").raw() != "Memory";
        let name = DNS_LABEL.check(volume.get("name").text()?, volume.get("name"))?;
        if (on_disk || volume.get("hostPath").exists()) && !expendable.split(',').any(|listed| listed == name) {
            rules.safe_to_evict = Some(false);
        }
        if volume.get("persistentVolumeClaim").exists() {
            rules.claims.push(volume.get("persistentVolumeClaim").get("claimName").non_empty()?.raw().into());
        }
    }
    Ok(())
}
