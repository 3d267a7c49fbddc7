//! Changes to a user's manifests: as JSON Patches (RFC 6902) for kubectl, and as objects to try in a run.

use serde::Serialize;
use serde_json::{Value as Json, json};

use super::assembly::Assembly;
use super::files::read_bundle;
use super::manifest::Manifest;
use super::overrides::Override;
use super::words::error;
use crate::model::{Error, Name};

#[derive(Debug, Clone, PartialEq)]
pub enum Edit {
    /// `path` is a JSON Pointer that needs no escapes, and a last step of `-` adds to a list. What is missing on the way is
    /// made. A null `value` removes the field, if it is there.
    Set {
        kind: &'static str,
        namespace: Name,
        name: Name,
        path: String,
        value: Json,
    },
    Create(Json),
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Patch {
    pub kind: &'static str,
    pub namespace: Name,
    pub name: Name,
    pub patch: Vec<Json>,
}

/// The manifests as they are after the edits, and a patch for each that was there before.
pub fn edit(assembly: &Assembly, edits: &[Edit]) -> Result<(Vec<Manifest>, Vec<Patch>), Error> {
    let (mut edited, mut created) = (Vec::<(Manifest, Patch)>::new(), Vec::new());
    for edit in edits {
        let (kind, namespace, name, path, value) = match edit {
            Edit::Set { kind, namespace, name, path, value } => (*kind, namespace, name, path, value),
            Edit::Create(object) => {
                created.extend(read_bundle("a fix", object.to_string().as_bytes())?.manifests);
                continue;
            }
        };
        let is_it = |own: &Manifest| own.kind.name == kind && own.name() == &**name && own.namespace() == &**namespace;
        let at = edited.iter().position(|(own, _)| is_it(own)).unwrap_or(edited.len());
        if at == edited.len() {
            let last_applied = assembly.manifests.iter().filter(|own| is_it(own)).max_by_key(|own| own.applied_at());
            let manifest = last_applied.ok_or_else(|| error(format!("there is no {kind} {namespace}/{name}")))?;
            // As with kubectl, the status is not the patch's to give.
            let manifest = Override::new("status", "null").apply(manifest, &["status"])?;
            edited
                .push((manifest, Patch { kind, namespace: namespace.clone(), name: name.clone(), patch: Vec::new() }));
        }
        let (manifest, patch) = &mut edited[at];
        patch.patch.extend(set(manifest, path, value)?);
    }
    let (manifests, patches): (Vec<_>, _) = edited.into_iter().unzip();
    Ok(([manifests, created].concat(), patches))
}

/// Gives the operation that does the same, if any is needed.
fn set(manifest: &mut Manifest, path: &str, value: &Json) -> Result<Option<Json>, Error> {
    let steps: Vec<&str> = path.split('/').skip(1).collect();
    let (mut parent, mut depth) = (manifest.value(), 0);
    while let Some(step) = steps.get(depth)
        && let Some(child) = step.parse().map_or_else(|_| parent.find(step), |index| parent.items().nth(index))
        && child.exists()
    {
        (parent, depth) = (child, depth + 1);
    }
    if value.is_null() && depth < steps.len() {
        return Ok(None);
    }
    let (reached, rest) = steps.split_at(steps.len().min(depth + 1));
    let nest = |inner, step: &&str| if *step == "-" { json!([inner]) } else { json!({*step: inner}) };
    let (pointer, value) = (format!("/{}", reached.join("/")), rest.iter().rev().fold(value.clone(), nest));
    let end = parent.items().count().to_string();
    let reached: Vec<&str> = reached.iter().map(|&step| if step == "-" { &end } else { step }).collect();
    *manifest = Override::new(path, value.to_string()).apply(manifest, &reached)?;
    Ok(Some(match value {
        Json::Null => json!({"op": "remove", "path": pointer}),
        value => json!({"op": "add", "path": pointer, "value": value}),
    }))
}
