//! Which pod selectors match which classes. Both sides are indexed by label, so that neither is searched in full.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::model::{Labels, Name, Operator, PodRules, Selector};
use crate::scheduler::ids::{ClassId, Interned, MatcherId};

/// Pods of some namespaces, with some labels.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Matcher {
    pub namespaces: Vec<Name>,
    pub namespace_selector: Option<Selector>,
    /// `None` matches no pod.
    pub selector: Option<Selector>,
}

impl Matcher {
    pub fn within(namespace: &Name, selector: Option<Selector>) -> Matcher {
        Matcher { namespaces: vec![namespace.clone()], namespace_selector: None, selector }
    }
}

/// Something that a class has, and without which a matcher cannot match it.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
enum Clue {
    Label(Name, Name),
    Namespace(Name),
    Nothing,
}

#[derive(Debug, Clone)]
struct Subject {
    rules: Arc<PodRules>,
    matched_by: Vec<MatcherId>,
}

#[derive(Debug, Clone, Default)]
pub struct Matchers {
    matchers: Interned<MatcherId, Matcher, Vec<ClassId>>,
    subjects: index_vec::IndexVec<ClassId, Subject>,
    classes_by_clue: FxHashMap<Clue, Vec<ClassId>>,
    matchers_by_clue: FxHashMap<Clue, Vec<MatcherId>>,
    namespaces: FxHashMap<Name, Labels>,
}

impl Matchers {
    /// Classes are added in the order of their ids.
    pub fn add_class(&mut self, rules: &Arc<PodRules>) {
        let PodRules { namespace, labels, .. } = &**rules;
        if !self.namespaces.contains_key(namespace) {
            let labels = [("kubernetes.io/metadata.name", namespace.clone())].into_iter().collect();
            self.namespaces.insert(namespace.clone(), labels);
        }
        let class = self.subjects.push(Subject { rules: rules.clone(), matched_by: Vec::new() });
        let by_label = labels.iter().map(|(key, value)| Clue::Label(key.clone(), value.clone()));
        for clue in by_label.chain([Clue::Namespace(namespace.clone()), Clue::Nothing]) {
            for matcher in self.matchers_by_clue.get(&clue).cloned().unwrap_or_default() {
                self.link_if_matching(matcher, class);
            }
            self.classes_by_clue.entry(clue).or_default().push(class);
        }
    }

    pub fn intern(&mut self, matcher: Matcher) -> MatcherId {
        let (id, new) = self.matchers.intern(matcher, |_| Vec::new());
        if new {
            for clue in self.rarest_clues(self.matchers.key(id)) {
                for class in self.classes_by_clue.get(&clue).cloned().unwrap_or_default() {
                    self.link_if_matching(id, class);
                }
                self.matchers_by_clue.entry(clue).or_default().push(id);
            }
        }
        id
    }

    /// Clues of which a matching class has exactly one.
    fn rarest_clues(&self, matcher: &Matcher) -> Vec<Clue> {
        let Some(selector) = &matcher.selector else { return Vec::new() };
        let distinct = |names: &[Name]| names.iter().cloned().collect::<std::collections::BTreeSet<_>>().into_iter();
        let by_label = selector.0.iter().filter_map(|requirement| match &requirement.operator {
            Operator::In(values) => Some(distinct(values).map(|v| Clue::Label(requirement.key.clone(), v)).collect()),
            _ => None,
        });
        let by_namespace = match matcher.namespace_selector {
            None => distinct(&matcher.namespaces).map(Clue::Namespace).collect(),
            Some(_) => vec![Clue::Nothing],
        };
        let crowd = |clue: &Clue| {
            self.classes_by_clue.get(clue).map_or(0, Vec::len) + self.matchers_by_clue.get(clue).map_or(0, Vec::len)
        };
        by_label
            .chain([by_namespace])
            .min_by_key(|clues: &Vec<Clue>| clues.iter().map(crowd).sum::<usize>())
            .unwrap_or_default()
    }

    fn link_if_matching(&mut self, id: MatcherId, class: ClassId) {
        let (matcher, subject) = (self.matchers.key(id), &self.subjects[class].rules);
        let in_scope = matcher.namespaces.contains(&subject.namespace)
            || matcher.namespace_selector.as_ref().is_some_and(|s| s.matches(&self.namespaces[&subject.namespace]));
        if in_scope && matcher.selector.as_ref().is_some_and(|selector| selector.matches(&subject.labels)) {
            self.matchers[id].push(class);
            self.subjects[class].matched_by.push(id);
        }
    }

    /// Says whether any match may have changed.
    pub fn set_namespace(&mut self, name: &Name, labels: &Labels) -> bool {
        if self.namespaces.insert(name.clone(), labels.clone()).is_none_or(|old| old == *labels) {
            return false;
        }
        let affected: Vec<MatcherId> =
            self.matchers.ids().filter(|&id| self.matchers.key(id).namespace_selector.is_some()).collect();
        for &id in &affected {
            for class in std::mem::take(&mut self.matchers[id]) {
                self.subjects[class].matched_by.retain(|&other| other != id);
            }
            self.subjects.indices().for_each(|class| self.link_if_matching(id, class));
        }
        !affected.is_empty()
    }

    pub fn namespace_labels(&self, name: &str) -> Option<&Labels> {
        self.namespaces.get(name)
    }

    pub fn get(&self, matcher: MatcherId) -> &Matcher {
        self.matchers.key(matcher)
    }

    pub fn classes(&self, matcher: MatcherId) -> &[ClassId] {
        &self.matchers[matcher]
    }

    pub fn matching(&self, class: ClassId) -> &[MatcherId] {
        &self.subjects[class].matched_by
    }
}
