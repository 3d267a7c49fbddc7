//! Gathers the scenario and every manifest, with the overrides applied.

use std::io;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::document::{self, Position, Value};
use super::files::{Files, Loaded, load, read_bundle, real_path};
use super::manifest::{Aside, Bundle, EDITED_ANNOTATION, Manifest, Usage, at_most_one};
use super::node_table;
use super::overrides::Override;
use super::schema::checker::Checker;
use super::schema::field_type::FieldType;
use super::schema::kinds::{Role, SCENARIO};
use super::units::duration;
use super::variants;
use super::words::{error, suggestion};
use crate::model::{DEFAULT_NAMESPACE, Error, Findings, Name, Notice, WorkloadPattern};

const BUILT_IN_GROUPS: &str =
    "[{name: default, zones: [a, b, c], nodesPerZone: 10, allocatable: {cpu: 16, memory: 64Gi}}]";
const BUILT_IN_NOTE: &str = "the input has no Node, NodePool, node group or `elastic`, so a built-in cluster is used: unless you \
    change it, zones a, b and c with 10 nodes each, of 16 CPUs and 64Gi (as in --set \
    nodeGroups.default.nodesPerZone=20)";

/// Where input comes from.
#[derive(Debug, Clone)]
pub enum Source {
    /// A YAML or JSON file, or a folder of them.
    Path(PathBuf),
    /// Standard input.
    Stdin,
    /// YAML or JSON that is already in memory.
    Text {
        /// What messages call it.
        name: String,
        /// The documents.
        text: String,
    },
}

/// What the command line named.
pub struct Given {
    /// Without the scenario.
    bundle: Bundle,
    scenario: Manifest,
    /// How many manifests came before the scenario.
    scenario_at: usize,
    pub files: Files,
}

impl Given {
    pub fn read(sources: &[Source]) -> Result<Given, Error> {
        let nameless = |bundle| vec![Loaded { path: PathBuf::new(), found: false, bundle }];
        let mut all = Vec::new();
        let mut files = Files::default();
        for source in sources {
            let loaded: Result<_, Error> = match source {
                Source::Path(path) => load(path),
                Source::Stdin => read_bundle("standard input", io::stdin()).map(nameless),
                Source::Text { name, text } => read_bundle(name, text.as_bytes()).map(nameless),
            };
            for file in loaded? {
                if file.bundle.manifests.iter().any(|manifest| manifest.kind.role == Role::Scenario) {
                    files = match source {
                        Source::Path(_) if file.found => Files::beside(&file.path),
                        Source::Path(path) if path.is_file() => Files::beside(path),
                        _ => Files::default(),
                    };
                }
                all.push(file);
            }
        }
        let scenarios: Vec<Manifest> = all
            .iter()
            .flat_map(|file| &file.bundle.manifests)
            .filter(|m| m.kind.role == Role::Scenario)
            .cloned()
            .collect();
        let scenario = match at_most_one(&scenarios, Role::Scenario)? {
            Some(at) => scenarios[at].clone(),
            None => Manifest::new(document::parse("the scenario".into(), "{}".into())?, &SCENARIO),
        };
        // What the scenario names is applied when it says, even if it lies in a folder that was given.
        let named = named_paths(scenario.value(), &files);
        let mut bundle = Bundle::default();
        for file in all.iter().filter(|file| !file.found || !named.iter().any(|path| file.path.starts_with(path))) {
            bundle.extend(&file.bundle);
        }
        let scenario_at = bundle.manifests.iter().position(|manifest| manifest.kind.role == Role::Scenario);
        bundle.manifests.retain(|manifest| manifest.kind.role != Role::Scenario);
        Ok(Given { scenario_at: scenario_at.unwrap_or(bundle.manifests.len()), bundle, scenario, files })
    }

    pub fn events(&self) -> impl Iterator<Item = Value<'_>> + Clone {
        self.bundle.events.iter().map(Aside::value)
    }

    pub fn variant_of(&self, change: &Override) -> Option<&Aside> {
        self.bundle.variants.iter().find(|variant| variants::is_of(variant, change))
    }
}

/// The items of `manifests`, then those of each event's `apply`.
fn entries(scenario: Value) -> (impl Iterator<Item = Value>, impl Iterator<Item = Value>) {
    (scenario.get("manifests").items(), scenario.get("events").items().flat_map(|event| event.get("apply").items()))
}

fn named_paths(scenario: Value, files: &Files) -> Vec<PathBuf> {
    let (listed, applied) = entries(scenario);
    listed.chain(applied).filter(|entry| !entry.raw().is_empty()).map(|entry| real_path(&files.path(entry))).collect()
}

pub struct Assembly<'a> {
    /// Its fields have been checked.
    pub scenario: Manifest,
    /// Of the objects and names that give none.
    pub namespace: Name,
    /// Those of time 0 in order, then those of each event as written.
    pub manifests: Vec<Manifest>,
    /// How many are of time 0.
    pub initial: usize,
    /// Those of time 0 that the scenario names.
    pub listed: Range<usize>,
    /// By the position in the scenario's tree of the item that names them.
    spans: FxHashMap<Position, Range<usize>>,
    /// What was said about things that a resolved input leaves out.
    pub notices: Vec<Notice>,
    pub findings: Findings,
    /// The built-in cluster, with no override on it. A resolved input leaves it out, since a varied value may add capacity.
    pub has_default_cluster: bool,
    pub files: &'a Files,
}

impl<'a> Assembly<'a> {
    pub fn new(given: &'a Given, overrides: &[Override]) -> Result<Assembly<'a>, Error> {
        let mut scenario = given.scenario.clone();
        let (mut on_objects, mut on_built_in) = (Vec::new(), Vec::new());
        for change in overrides {
            let target = change.target()?;
            let has_groups = scenario.value().get("nodeGroups").filled().is_some();
            match (target.object, &target.steps[..]) {
                (Some(object), _) => on_objects.push((change, object, target.steps)),
                (None, ["nodeGroups", _, _, ..]) if !has_groups => on_built_in.push((change, target.steps)),
                (None, steps) => {
                    scenario = match given.variant_of(change) {
                        Some(variant) => variants::apply(variant, change, &scenario, steps)?,
                        None => change.apply(&scenario, steps)?,
                    }
                }
            }
        }
        check_fields(&scenario)?;

        let (before, after) = given.bundle.manifests.split_at(given.scenario_at);
        let mut bundle =
            Bundle { manifests: before.to_vec(), findings: given.bundle.findings.clone(), ..Bundle::default() };
        let named = named_paths(scenario.value(), &given.files);
        let mut spans = Vec::new();
        let mut expand = |entries: &mut dyn Iterator<Item = Value>, bundle: &mut Bundle| {
            for entry in entries {
                let start = bundle.manifests.len();
                add_entry(bundle, &scenario, entry, &given.files, &named)?;
                spans.push(start..bundle.manifests.len());
            }
            Ok::<_, Error>(bundle.manifests.len())
        };
        let listed = before.len()..expand(&mut entries(scenario.value()).0, &mut bundle)?;
        bundle.manifests.extend_from_slice(after);
        let initial = bundle.manifests.len();
        expand(&mut entries(scenario.value()).1, &mut bundle)?;

        let times = scenario.value().get("events").items().flat_map(|event| {
            // A time that cannot be read is refused with its event.
            event.get("apply").items().map(move |_| duration(&event.get("at").plain()).ok())
        });
        let own_namespace = scenario.value().get("namespace").filled().map(|name| Name::from(name.raw()));
        let applied = spans.iter().skip(entries(scenario.value()).0.count()).cloned().zip(times);
        for (span, at) in applied.chain(own_namespace.is_some().then_some((0..initial, None))) {
            let usage = Arc::new(Usage { namespace: own_namespace.clone(), at });
            bundle.manifests[span].iter_mut().for_each(|manifest| manifest.usage = Some(usage.clone()));
        }
        let namespace = own_namespace.unwrap_or(DEFAULT_NAMESPACE.into());

        let is_built_in = lacks_capacity(scenario.value(), &bundle.manifests);
        let has_default_cluster = is_built_in && on_built_in.is_empty();
        if is_built_in {
            scenario = Override::new("nodeGroups", BUILT_IN_GROUPS).apply(&scenario, &["nodeGroups"])?;
        }
        for (change, steps) in on_built_in {
            if scenario.value().get("nodeGroups").filled().is_none() && steps[1] != "0" {
                return Err(change.error("the scenario has no node group"));
            }
            scenario = change.apply(&scenario, &steps)?;
        }
        for (change, (role, id), steps) in on_objects {
            change_object(&mut bundle.manifests, change, role, &id.or_in(&namespace), &steps)?;
        }
        let (listed_entries, applied_entries) = entries(scenario.value());
        let spans = listed_entries.chain(applied_entries).map(Value::position).zip(spans).collect();
        let mut findings = Findings::default();
        if is_built_in {
            let kept_in = if has_default_cluster { &mut findings } else { &mut bundle.findings };
            kept_in.add(&Notice::Note(BUILT_IN_NOTE.into()));
        }
        findings.merge(check_fields(&scenario)?);
        let notices = bundle.findings.notices(&[]);
        Ok(Assembly {
            scenario,
            namespace,
            manifests: bundle.manifests,
            initial,
            listed,
            spans,
            notices,
            findings,
            has_default_cluster,
            files: &given.files,
        })
    }

    /// The positions of the manifests that an item of `manifests` or `apply` stands for.
    pub fn span(&self, entry: Value) -> Range<usize> {
        self.spans.get(&entry.position()).cloned().unwrap_or_default()
    }
}

fn check_fields(scenario: &Manifest) -> Result<Findings, Error> {
    let mut findings = Findings::default();
    let mut checker = Checker { findings: &mut findings, subject: &|| "an arrival stream".to_owned() };
    checker.check(scenario.value(), FieldType::Struct(SCENARIO.fields))?;
    Ok(findings)
}

fn add_entry(
    bundle: &mut Bundle,
    scenario: &Manifest,
    entry: Value,
    files: &Files,
    named: &[PathBuf],
) -> Result<(), Error> {
    let start = bundle.manifests.len();
    if node_table::is_one(entry) {
        bundle.extend(&node_table::read(entry, scenario.value(), files)?);
    } else if entry.is_container() {
        bundle.add(&scenario.tree, entry)?;
    } else {
        let folder = real_path(&files.path(entry));
        for file in files.objects(entry)?.iter() {
            let has_own_entry = named.iter().any(|path| file.path.starts_with(path) && !folder.starts_with(path));
            if !file.found {
                bundle.extend(&file.bundle);
            } else if !has_own_entry {
                let mut found = file.bundle.clone();
                found.manifests.retain(|manifest| manifest.kind.role != Role::Scenario);
                bundle.extend(&found);
            }
        }
    }
    match bundle.manifests[start..].iter().any(|manifest| manifest.kind.role == Role::Scenario) {
        true => Err(entry.error("a Scenario cannot hold another")),
        false => Ok(()),
    }
}

fn lacks_capacity(scenario: Value, manifests: &[Manifest]) -> bool {
    let has = |wanted: fn(Role) -> bool| manifests.iter().any(|manifest| wanted(manifest.kind.role));
    scenario.get("nodeGroups").items().next().is_none()
        && !scenario.get("elastic").exists()
        && !has(|role| matches!(role, Role::Node | Role::NodePool))
        && (scenario.get("arrivals").filled().is_some() || has(|role| matches!(role, Role::Pod | Role::Workload(_))))
}

/// Changes every manifest of the object, so that a later `apply` does not undo the change.
fn change_object(
    manifests: &mut [Manifest],
    change: &Override,
    role: Role,
    id: &WorkloadPattern,
    steps: &[&str],
) -> Result<(), Error> {
    let is_it = |m: &Manifest| {
        m.kind.role == role && m.name() == &*id.name && (!role.is_namespaced() || m.namespace() == &*id.namespace)
    };
    let is_workload = |role| matches!(role, Role::Workload(_));
    if !manifests.iter().any(is_it) {
        let is_alike = |m: &&Manifest| m.kind.role == role || is_workload(m.kind.role) && is_workload(role);
        let (known, id) = (manifests.iter().filter(is_alike).map(Manifest::to_string), id.to_string());
        let id = id.strip_prefix("default/").unwrap_or(&id);
        let noun = if is_workload(role) { "workload" } else { "object" };
        return Err(error(format!("on the command line: there is no {noun} `{id}`{}", suggestion(id, known))));
    }
    let edits_dump = is_workload(role)
        && matches!(steps, ["spec"] | ["spec", "template" | "jobTemplate", ..])
        && manifests.iter().any(|manifest| manifest.kind.role == Role::Pod);
    for manifest in manifests.iter_mut().filter(|manifest| is_it(manifest)) {
        *manifest = change.apply(manifest, steps)?;
        if edits_dump {
            *manifest = Override::new(EDITED_ANNOTATION, "'true'")
                .apply(manifest, &["metadata", "annotations", EDITED_ANNOTATION])?;
        }
    }
    Ok(())
}
