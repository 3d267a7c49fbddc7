//! Reads all the manifests, in parallel, to the same result on any number of threads.

use std::sync::{Arc, Mutex, PoisonError};

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::admission::Admitters;
use super::eci::dumped_vswitches;
use super::hpa::hpa;
use super::identity::TemplateText;
use super::job::JobSettings;
use super::karpenter::{node_claim, node_class, node_pool};
use super::keda::scaled_object;
use super::labels::{DNS_LABEL, PATH_SEGMENT, SUBDOMAIN, labels};
use super::policies::{budget, quota};
use super::precedents::Precedents;
use super::resource_policy::resource_policy;
use super::status::timestamp;
use super::storage;
use crate::input::document::Value;
use crate::input::manifest::Manifest;
use crate::input::schema::checker::{Checker, Passed};
use crate::input::schema::field_type::FieldType;
use crate::input::schema::kinds::{HPA_V1, Role};
use crate::model::{
    Admission, DEFAULT_EPOCH, Error, Findings, Name, Object, Owner, PodRules, PodTemplate, RequestRange, Service,
    WorkloadKind, WorkloadRef,
};

/// Manifests to a task. A smaller input is read without waking any thread.
pub const BATCH: usize = 512;

/// What the scenario says about objects.
#[derive(Clone, PartialEq)]
pub struct Settings {
    pub jobs: Vec<JobSettings>,
    /// Each vSwitch's id and zone.
    pub vswitches: Vec<(Name, Name)>,
    pub elastic_zones: Vec<Name>,
}

/// Numbers templates as they first appear.
pub type TemplateIds = FxHashMap<TemplateText, u32>;

/// What objects that are read at different times have to agree on.
pub struct Shared {
    /// Time 0, in microseconds since 1970: the latest moment that pods, Jobs and CronJobs tell of.
    pub(super) dumped_at: i64,
    pub(super) precedents: Precedents,
    /// As in `Settings`, of those that dumped pods tell of.
    pub(super) vswitches: Vec<(Name, Name)>,
    rules: Mutex<FxHashSet<Arc<PodRules>>>,
}

fn moments(manifest: &Manifest) -> impl Iterator<Item = Value<'_>> {
    let paths: &[_] = match manifest.kind.role {
        Role::Pod => &[("metadata", "creationTimestamp"), ("status", "startTime")],
        Role::Workload(WorkloadKind::Job) => &[("status", "startTime"), ("status", "completionTime")],
        Role::Workload(WorkloadKind::CronJob) => &[("metadata", "creationTimestamp"), ("status", "lastScheduleTime")],
        _ => &[],
    };
    paths.iter().map(|(part, key)| manifest.value().get(part).get(key)).filter(|moment| moment.exists())
}

impl Shared {
    /// The first `initial` manifests are those of time 0.
    pub fn of(manifests: &[Manifest], initial: usize, settings: &Settings) -> Result<Shared, Error> {
        let latest = |latest: Option<i64>, moment: Value| Ok::<_, Error>(latest.max(Some(timestamp(moment)?)));
        let (dumped_at, precedents) = rayon::join(
            || manifests.iter().flat_map(moments).try_fold(None, latest),
            || Precedents::of(&manifests[..initial]),
        );
        let dumped_at = dumped_at?.unwrap_or(DEFAULT_EPOCH);
        let vswitches = dumped_vswitches(&manifests[..initial], &settings.elastic_zones);
        Ok(Shared { dumped_at, vswitches, precedents: precedents?, rules: Mutex::default() })
    }
}

/// Whether `Shared` or `Context` reads the manifest, so that it can change how another is read.
pub fn informs_others(manifest: &Manifest) -> bool {
    match manifest.kind.role {
        Role::Pod | Role::Workload(_) => moments(manifest).next().is_some(),
        Role::PriorityClass | Role::RuntimeClass | Role::LimitRange => true,
        Role::Volume | Role::StorageClass | Role::CsiNode => false,
        Role::Node | Role::Namespace | Role::Service | Role::Budget | Role::EciProfile => false,
        Role::Hpa | Role::ScaledObject | Role::DeschedulerPolicy | Role::DeschedulerConfig => false,
        Role::NodePool | Role::NodeClass | Role::NodeClaim | Role::AutoscalerConfig => false,
        Role::Claim | Role::Quota | Role::ResourcePolicy | Role::SchedulerConfig | Role::Scenario => false,
    }
}

/// All that reading one object needs to know of the others.
pub struct Context<'a> {
    pub(super) settings: &'a Settings,
    pub(super) shared: &'a Shared,
    pub(super) admitters: Admitters<'a>,
}

impl<'a> Context<'a> {
    pub fn new(manifests: &'a [Manifest], settings: &'a Settings, shared: &'a Shared) -> Result<Context<'a>, Error> {
        Ok(Context { settings, shared, admitters: Admitters::read(manifests)? })
    }

    /// Of all the LimitRanges that are ever applied.
    pub fn request_ranges(&self) -> Arc<[RequestRange]> {
        let mut namespaces: Vec<_> = self.admitters.limit_ranges.iter().collect();
        namespaces.sort_by_key(|(namespace, _)| **namespace);
        let stages = namespaces.into_iter().flat_map(|(name, stages)| stages.iter().map(move |(_, it)| (name, it)));
        stages.flat_map(|(namespace, ranges)| ranges.request_ranges(namespace)).collect()
    }

    pub fn reader(&'a self) -> Reader<'a> {
        Reader {
            context: self,
            findings: Findings::default(),
            plain_rules: PodRules::default(),
            last_rules: None,
            last_owner: None,
        }
    }
}

/// Reads objects on one thread.
pub struct Reader<'a> {
    pub(super) context: &'a Context<'a>,
    pub findings: Findings,
    pub(super) plain_rules: PodRules,
    last_rules: Option<Arc<PodRules>>,
    /// Of the last pod, whose names the next can often share.
    pub(super) last_owner: Option<Owner>,
}

impl<'a> Reader<'a> {
    /// Equal rules share one allocation. Neighbours are often equal, which spares the lock.
    pub(super) fn shared(&mut self, rules: PodRules, mut stages: Vec<Admission>) -> PodTemplate {
        let rules = self.last_rules.take().filter(|last| **last == rules).unwrap_or_else(|| {
            let mut known = self.context.shared.rules.lock().unwrap_or_else(PoisonError::into_inner);
            known.get(&rules).cloned().unwrap_or_else(|| {
                let rules = Arc::new(rules);
                known.insert(rules.clone());
                rules
            })
        });
        self.last_rules = Some(rules.clone());
        let admission =
            (stages.len() > 1 || stages.iter().any(|stage| stage.refusal.is_some())).then(|| stages[..].into());
        stages.truncate(1);
        PodTemplate { rules, requests: stages.pop().map(|first| first.requests).unwrap_or_default(), admission }
    }

    /// `None` for a manifest that only informs the reading of others.
    fn object(
        &mut self,
        manifest: &'a Manifest,
        position: usize,
        passed: &mut Passed,
    ) -> Result<Option<Object>, Error> {
        let (value, role) = (manifest.value(), manifest.kind.role);
        let subject = &|| manifest.to_string();
        let mut checker = Checker { findings: &mut self.findings, subject };
        checker.check_unless(passed, value, FieldType::Struct(manifest.kind.fields))?;
        match role {
            Role::SchedulerConfig => return Ok(None),
            Role::DeschedulerPolicy => {
                return Ok(Some(Object::DeschedulerPolicy(self.descheduler_policy(value)?.into())));
            }
            _ => {}
        }
        let (metadata, name, namespace) = (value.get("metadata"), name(manifest, position)?, manifest.namespace());
        if role.is_namespaced() {
            DNS_LABEL.check(namespace, metadata.get("namespace"))?;
        }
        Ok(Some(match role {
            Role::Pod => Object::Pod(self.pod(value, name, namespace, subject)?),
            Role::Node => Object::Node(Arc::new(self.node(value, name)?)),
            Role::Namespace => {
                let mut labels = labels(metadata.get("labels"))?;
                labels.set("kubernetes.io/metadata.name", name.clone());
                Object::Namespace { name, labels }
            }
            Role::Workload(kind) => {
                let id = WorkloadRef { namespace: namespace.into(), kind, name };
                Object::Workload(Arc::new(self.workload(value, id, subject)?))
            }
            Role::Service => {
                let selector = labels(value.get("spec").get("selector"))?;
                Object::Service(Arc::new(Service { namespace: namespace.into(), name, selector }))
            }
            Role::Budget => Object::Budget(Arc::new(budget(value, namespace.into(), name)?)),
            Role::Quota => Object::Quota(Arc::new(quota(value, namespace.into(), name, &mut self.findings)?)),
            Role::ResourcePolicy => {
                Object::ResourcePolicy(Arc::new(resource_policy(value, namespace.into(), name, &mut self.findings)?))
            }
            Role::EciProfile => Object::EciProfile(self.eci_profile(value, subject).into()),
            Role::Hpa => Object::Hpa(hpa(value, namespace, name, std::ptr::eq(manifest.kind, &HPA_V1))?.into()),
            Role::ScaledObject => {
                Object::Hpa(scaled_object(value, (namespace, name), &mut self.findings, subject)?.into())
            }
            Role::DeschedulerConfig => Object::DeschedulerPolicy(self.policy_of_config_map(value, subject)?.into()),
            Role::NodePool => Object::NodePool(node_pool(value, name, self.context.shared)?.into()),
            Role::NodeClass => Object::NodeClass(node_class(value, name)?.into()),
            Role::NodeClaim => Object::NodeClaim(node_claim(value, self.context.shared)?.into()),
            Role::Claim => Object::Claim(Arc::new(storage::claim(value, (namespace.into(), name))?)),
            Role::Volume => Object::Volume(Arc::new(storage::volume(value, name)?)),
            Role::StorageClass => Object::StorageClass(Arc::new(storage::storage_class(value, name)?)),
            Role::CsiNode => Object::CsiNode(Arc::new(storage::csi_node(value, name)?)),
            _ => return Ok(None),
        }))
    }
}

/// A generated name ends in the manifest's position.
fn name(manifest: &Manifest, position: usize) -> Result<Name, Error> {
    let syntax = match manifest.kind.role {
        Role::Namespace | Role::Service | Role::Workload(WorkloadKind::StatefulSet) => DNS_LABEL,
        Role::Budget => PATH_SEGMENT,
        _ => SUBDOMAIN,
    };
    let metadata = manifest.value().get("metadata");
    match (metadata.get("name"), metadata.get("generateName").filled()) {
        (name, Some(prefix)) if name.filled().is_none() => {
            syntax.check(&format!("{:.58}{position:05}", prefix.raw()), prefix).map(Name::from)
        }
        (name, _) => syntax.read(name),
    }
}

/// One result for each manifest, and the templates that are not among the `known`. `before` manifests were read earlier.
pub fn read_objects<'a>(
    manifests: &'a [Manifest],
    before: usize,
    known: &TemplateIds,
    context: &'a Context<'a>,
    findings: &mut Findings,
) -> Result<(Vec<Option<Object>>, TemplateIds), Error> {
    let mut objects = Vec::new();
    objects.resize_with(manifests.len(), || None);
    let read_batch = |(batch, objects): (usize, &mut [Option<Object>])| {
        let (mut reader, mut templates, mut passed) = (context.reader(), Vec::new(), Passed::default());
        for (position, object) in (batch * BATCH..).zip(objects) {
            let manifest = &manifests[position];
            *object = match reader.object(manifest, before + position, &mut passed) {
                Ok(object) => object,
                Err(error) => manifest.leave_out(error, &mut reader.findings).map(|()| None)?,
            };
            if let Some(Object::Workload(_)) = object {
                templates.push((position, TemplateText::of(manifests[position].value())));
            }
        }
        Ok((reader.findings, templates))
    };
    let batches: Vec<Result<_, Error>> = if manifests.len() <= BATCH {
        vec![read_batch((0, &mut objects))]
    } else {
        objects.par_chunks_mut(BATCH).enumerate().map(read_batch).collect()
    };
    let mut new = TemplateIds::default();
    for batch in batches {
        let (found, templates) = batch?;
        findings.merge(found);
        for (position, template) in templates {
            let next = (known.len() + new.len()) as u32;
            if let Some(Object::Workload(workload)) = &mut objects[position] {
                Arc::make_mut(workload).template_id =
                    known.get(&template).copied().unwrap_or_else(|| *new.entry(template).or_insert(next));
            }
        }
    }
    Ok((objects, new))
}
