//! The rules of the house, read off the source: imports run one way, and the store keeps its fields to itself.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use syn::visit::{self, Visit};
use syn::{Item, ItemMod, UseTree, Visibility};
use walkdir::WalkDir;

/// A module's children, lowest first. Each may import only from those before it, and never from the parent itself.
const LAYERS: [(&str, &str); 4] = [
    ("", "model input scheduler sim metrics study output cli api"),
    ("sim", "random records store actor actors engine inspection explain"),
    (
        "input",
        "words limits units document run_limits table schema manifest files columns node_table overrides variants assembly kube lint \
         scenario patch replay calibration dump",
    ),
    // With none listed, no child may import another.
    ("sim::actors", ""),
];

type ModulePath = Vec<String>;

/// Collects every path that starts with `crate`, `super` or `self`, made absolute.
struct Imports {
    module: ModulePath,
    found: Vec<ModulePath>,
}

impl Imports {
    fn add(&mut self, path: ModulePath) {
        let ups = path.iter().take_while(|step| *step == "super").count();
        let (kept, skipped) = match path[0].as_str() {
            "crate" => (0, 1),
            "self" => (self.module.len(), 1),
            "super" => (self.module.len() - ups, ups),
            _ => return,
        };
        if path.len() > skipped {
            self.found.push([&self.module[..kept], &path[skipped..]].concat());
        }
    }

    fn add_tree(&mut self, prefix: &[String], tree: &UseTree) {
        let then = |step: &dyn ToString| [prefix, &[step.to_string()]].concat();
        match tree {
            UseTree::Path(path) => self.add_tree(&then(&path.ident), &path.tree),
            UseTree::Group(group) => group.items.iter().for_each(|item| self.add_tree(prefix, item)),
            UseTree::Name(name) => self.add(then(&name.ident)),
            UseTree::Rename(rename) => self.add(then(&rename.ident)),
            UseTree::Glob(_) => self.add(then(&"*")),
        }
    }
}

impl Visit<'_> for Imports {
    fn visit_use_tree(&mut self, tree: &UseTree) {
        self.add_tree(&[], tree);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.add(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        visit::visit_path(self, path);
    }

    fn visit_item_mod(&mut self, item: &ItemMod) {
        if item.ident != "tests" {
            self.module.push(item.ident.to_string());
            visit::visit_item_mod(self, item);
            self.module.pop();
        }
    }
}

fn faults_of(module: &[&str], source: &str) -> BTreeSet<String> {
    let mut imports = Imports { module: module.iter().map(ToString::to_string).collect(), found: Vec::new() };
    imports.visit_file(&syn::parse_file(source).unwrap());
    let mut faults = BTreeSet::new();
    for (parent, children) in LAYERS {
        let parent: Vec<&str> = parent.split_terminator("::").collect();
        let Some(&own) = module.strip_prefix(&parent[..]).and_then(<[_]>::first) else { continue };
        let place = |child: &str| children.split_whitespace().position(|listed| listed == child);
        if !children.is_empty() && place(own).is_none() {
            faults.insert(format!("`{own}` has no place among the layers"));
        }
        for import in imports.found.iter().filter(|import| import.iter().take(parent.len()).eq(&parent)) {
            let other = &import[parent.len()];
            if other != own && !(place(other).is_some() && place(other) < place(own)) {
                faults.insert(format!("{} imports {}", module.join("::"), import.join("::")));
            }
        }
    }
    faults
}

fn source_folder() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/src"))
}

#[test]
fn imports_run_one_way() {
    let (mut faults, mut files) = (BTreeSet::new(), 0);
    for file in WalkDir::new(source_folder()).into_iter().map(|entry| entry.unwrap().into_path()) {
        let name = file.strip_prefix(source_folder()).unwrap().with_extension("");
        let module: Vec<&str> = name.iter().map(|step| step.to_str().unwrap()).filter(|step| *step != "mod").collect();
        let is_exempt = module.iter().any(|step| ["lib", "main", "tests", "fuzzing"].contains(step));
        if file.extension().is_some_and(|extension| extension == "rs") && !is_exempt {
            faults.extend(faults_of(&module, &fs::read_to_string(&file).unwrap()));
            files += 1;
        }
    }
    assert!(files > 100);
    assert_eq!(faults, BTreeSet::new());
}

#[test]
fn an_import_that_runs_the_wrong_way_is_found() {
    for (module, source, wanted) in [
        (
            "sim::store::pods",
            "use crate::sim::{records::Cause, actor::Actor};",
            "sim::store::pods imports sim::actor::Actor",
        ),
        ("sim::store::pods", "fn f() { crate::sim::simulate(); }", "sim::store::pods imports sim::simulate"),
        ("sim::actors::drains", "use super::workloads::*;", "sim::actors::drains imports sim::actors::workloads::*"),
        ("model::pod", "use super::super::sim as s;", "model::pod imports sim"),
        ("sim::extra", "", "`extra` has no place among the layers"),
    ] {
        assert_eq!(Vec::from_iter(faults_of(&module.split("::").collect::<Vec<_>>(), source)), [wanted]);
    }
}

#[test]
fn the_stores_fields_are_private() {
    let mut seen = Vec::new();
    for name in ["mod.rs", "api.rs", "what_if.rs"] {
        let source = fs::read_to_string(source_folder().join("sim/store").join(name)).unwrap();
        for item in syn::parse_file(&source).unwrap().items {
            if let Item::Struct(item) = item {
                assert!(item.fields.iter().all(|field| matches!(field.vis, Visibility::Inherited)), "{}", item.ident);
                seen.push(item.ident.to_string());
            }
        }
    }
    assert_eq!(seen, ["Store", "Writer", "Api", "WhatIf"]);
}
