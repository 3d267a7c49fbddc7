//! Finds the objects in parsed documents: lists are opened, and kinds that are not read are set aside.

use std::fmt;
use std::sync::Arc;

use super::document::{Kind, Position, Tree, Value};
use super::schema::checker::Checker;
use super::schema::field_type::FieldType;
use super::schema::kinds::{self, OUR_API_VERSION, ObjectKind, Role, Treatment};
use super::words::shortened;
use crate::model::{Code, DEFAULT_NAMESPACE, Error, Findings, Name, Notice, Time};

/// The kind under which a resolved input keeps what was said about the objects that it leaves out.
pub const NOTICE_KIND: &str = "Notice";
/// The kind that says that setting `path` to `value` means putting `standsFor` at the first `depth` steps of that path.
pub const VARIANT_KIND: &str = "Variant";

/// On a workload whose template `--set` has changed, so that its dumped pods were not made from that template.
pub const EDITED_ANNOTATION: &str = "zonesim/edited";

/// An object of a kind that is read.
#[derive(Clone)]
pub struct Manifest {
    pub tree: Arc<Tree>,
    position: Position,
    pub kind: &'static ObjectKind,
    /// Behind a pointer, since a dump has very many manifests and most have none.
    pub usage: Option<Arc<Usage>>,
}

/// How the scenario applies a manifest.
#[derive(PartialEq)]
pub struct Usage {
    /// The scenario's `namespace`, if it has one.
    pub namespace: Option<Name>,
    /// The time of the event that applies it.
    pub at: Option<Time>,
}

impl Manifest {
    /// The tree's first document.
    pub fn new(tree: Tree, kind: &'static ObjectKind) -> Manifest {
        Manifest { position: tree.first_document().position(), tree: Arc::new(tree), kind, usage: None }
    }

    pub fn applied_at(&self) -> Option<Time> {
        self.usage.as_ref()?.at
    }

    /// The same, with another tree's first document for its contents.
    pub fn with_contents(&self, tree: Tree) -> Manifest {
        Manifest { position: tree.first_document().position(), tree: Arc::new(tree), ..self.clone() }
    }

    pub fn value(&self) -> Value<'_> {
        self.tree.at(self.position)
    }

    pub fn name(&self) -> &str {
        self.value().get("metadata").get("name").raw()
    }

    /// For a kind that `leave_out` spares: the code of its warning, and what is lost.
    fn loss(&self) -> Option<(Code, &'static str)> {
        match self.kind.role {
            Role::Hpa | Role::ScaledObject => Some(("hpa", "scales nothing")),
            Role::DeschedulerPolicy | Role::DeschedulerConfig => Some(("descheduler", "moves no pod")),
            role if role.is_karpenters() => Some(("karpenter", "is unknown to Karpenter")),
            Role::AutoscalerConfig => Some(("autoscaler", "is unknown to cluster-autoscaler")),
            _ => None,
        }
    }

    /// Stored inputs may hold HPAs, NodePools and policies of any form, so one that cannot be read gets a warning. For any other kind,
    /// the error stands.
    pub fn leave_out(&self, error: Error, findings: &mut Findings) -> Result<(), Error> {
        let Some((code, loss)) = self.loss() else { return Err(error) };
        let text = error.to_string();
        findings.warn(code, &format!("what cannot be read {loss} ({})", self.value().within(&text)), self.to_string());
        Ok(())
    }

    /// Empty for a kind that has none.
    pub fn namespace(&self) -> &str {
        if !self.kind.role.is_namespaced() {
            return "";
        }
        self.value().get("metadata").get("namespace").filled().map_or(
            self.usage.as_ref().and_then(|usage| usage.namespace.as_deref()).unwrap_or(DEFAULT_NAMESPACE),
            Value::raw,
        )
    }
}

/// They read the same, wherever they were written.
impl PartialEq for Manifest {
    fn eq(&self, other: &Manifest) -> bool {
        let is_itself = Arc::ptr_eq(&self.tree, &other.tree) && self.position == other.position;
        self.usage == other.usage
            && (is_itself || self.kind.role == other.kind.role && self.value().has_contents_of(other.value()))
    }
}

impl fmt::Display for Manifest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&title(self.namespace(), self.kind.name, self.name()))
    }
}

/// As the command line names a workload.
pub fn title(namespace: &str, kind: &str, name: &str) -> String {
    let namespace =
        if matches!(namespace, "" | "default") { String::new() } else { format!("{}/", shortened(namespace)) };
    match name {
        "" => format!("{namespace}{}", shortened(kind)),
        _ => format!("{namespace}{}/{}", shortened(kind).to_lowercase(), shortened(name)),
    }
}

/// A Variant or an Event: it is kept apart from the manifests, and its fields are not checked.
#[derive(Clone)]
pub struct Aside {
    tree: Arc<Tree>,
    position: Position,
}

impl Aside {
    pub fn value(&self) -> Value<'_> {
        self.tree.at(self.position)
    }
}

#[derive(Clone, Default)]
pub struct Bundle {
    pub manifests: Vec<Manifest>,
    pub findings: Findings,
    pub variants: Vec<Aside>,
    pub events: Vec<Aside>,
}

/// What a typed list, such as a PodList, says of items that do not say it themselves.
#[derive(Clone, Copy, Default)]
struct Implied<'a> {
    in_list: bool,
    api_version: &'a str,
    kind: &'a str,
}

impl Bundle {
    pub fn extend(&mut self, other: &Bundle) {
        self.manifests.extend_from_slice(&other.manifests);
        self.findings.merge(other.findings.clone());
        self.variants.extend_from_slice(&other.variants);
        self.events.extend_from_slice(&other.events);
    }

    /// Adds an object, or a list of them.
    pub fn add(&mut self, tree: &Arc<Tree>, value: Value) -> Result<(), Error> {
        self.add_as(tree, value, Implied::default())
    }

    fn add_as(&mut self, tree: &Arc<Tree>, value: Value, implied: Implied) -> Result<(), Error> {
        match value.kind() {
            Kind::List => return value.items().try_for_each(|item| self.add_as(tree, item, implied)),
            Kind::Map if value.filled().is_some() => {}
            Kind::Map | Kind::Null => return Ok(()),
            _ => return Err(value.error("expected a Kubernetes object or a Scenario, but this is plain text")),
        }
        if let Some(second) = value.children().filter(|child| child.has_key("kind")).nth(1) {
            return Err(second.error("is given twice; is a `---` missing between two objects?"));
        }
        let or = |key, implied| value.get(key).filled().map_or(implied, Value::raw);
        let (api_version, mut kind) = (or("apiVersion", implied.api_version), or("kind", implied.kind));
        if is_list(value) {
            let items = value.get("items");
            if items.exists() && items.kind() != Kind::List {
                return Err(items.error("expected a list"));
            }
            let kind = kind.strip_suffix("List").unwrap_or_default();
            let api_version = if kind.is_empty() { "" } else { api_version };
            return self.add_as(tree, items, Implied { in_list: true, api_version, kind });
        }
        if kind.is_empty() {
            let guessed = kinds::guess(value).filter(|_| implied.in_list || value.get("metadata").get("uid").exists());
            kind = guessed.map_or_else(|| value.get("kind").non_empty().map(Value::raw), Ok)?;
        }
        let api_version = match (api_version, kinds::named(kind)) {
            ("", Some(known)) if !value.get("kind").exists() => known.api_version,
            ("", _) => value.get("apiVersion").non_empty()?.raw(),
            _ => api_version,
        };
        if (api_version, kind) == (OUR_API_VERSION, NOTICE_KIND) {
            let said = value.one_of(&["warning", "note"])?;
            let notice = if said.has_key("warning") { Notice::Warning } else { Notice::Note };
            self.findings.add(&notice(said.raw().to_owned()));
            return Ok(());
        }
        if (api_version, kind) == (OUR_API_VERSION, VARIANT_KIND) {
            self.variants.push(Aside { tree: tree.clone(), position: value.position() });
            return Ok(());
        }
        match kinds::treatment(api_version, kind, value).map_err(|(field, cause)| value.get(field).error(cause))? {
            Treatment::Read(kind) => {
                let manifest = Manifest { tree: tree.clone(), position: value.position(), kind, usage: None };
                // A value of the wrong type would not survive in a resolved input, so its warning has to.
                let mut checker = Checker { findings: &mut Findings::default(), subject: &String::new };
                match manifest.loss().map(|_| checker.check(value, FieldType::Struct(kind.fields))) {
                    Some(Err(error)) => manifest.leave_out(error, &mut self.findings)?,
                    _ => self.manifests.push(manifest),
                }
            }
            Treatment::Skip => {}
            Treatment::Evidence => self.events.push(Aside { tree: tree.clone(), position: value.position() }),
            Treatment::Unmodelled(code, warning) => {
                let metadata = value.get("metadata");
                self.findings.warn(
                    code,
                    warning,
                    title(metadata.get("namespace").raw(), kind, metadata.get("name").raw()),
                );
            }
            Treatment::Custom => self.findings.warn_of_all(
                "custom-resource",
                "custom resources are not modelled, so any pods that they make or rules that they set are left out",
                format!("{} ({})", shortened(kind), shortened(api_version)),
            ),
        }
        Ok(())
    }
}

/// Whether anything in it is meant as a Kubernetes object, even a faulty one.
pub fn holds_objects(value: Value) -> bool {
    let has = |key| value.get(key).filled().is_some();
    match value.kind() {
        Kind::List => value.items().any(holds_objects),
        _ if is_list(value) => {
            has("kind") || value.get("items").items().next().is_none() || holds_objects(value.get("items"))
        }
        _ => {
            has("apiVersion") && (has("kind") || has("metadata"))
                || kinds::named(value.get("kind").raw()).is_some() && !has("verbs")
                || has("metadata") && kinds::guess(value).is_some()
        }
    }
}

pub fn is_list(value: Value) -> bool {
    let kind = value.get("kind").raw();
    kind == "List" || (kind.is_empty() || kind.ends_with("List")) && value.find("items").is_some()
}

/// The one manifest of this role, if there is any.
pub fn at_most_one(manifests: &[Manifest], role: Role) -> Result<Option<usize>, Error> {
    let mut found = manifests.iter().enumerate().filter(|(_, manifest)| manifest.kind.role == role);
    match (found.next(), found.next()) {
        (Some((_, first)), Some((_, second))) => Err(second.value().error(format!(
            "the input can hold only one {}, and there is another at {}",
            first.kind.name,
            first.value().place()
        ))),
        (first, _) => Ok(first.map(|(position, _)| position)),
    }
}
