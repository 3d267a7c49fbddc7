//! What the drills found: one screen, a report, a pull request's comment, and JSON.

mod groups;

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;
use serde_json::{Value as Json, json};

use self::groups::{Group, cost, groups, short, span};
use super::{closing, flag_warnings, opening};
use crate::metrics::split_notices;
use crate::output::document::{Block, Cell, Document, Entry};
use crate::output::provenance::Provenance;
use crate::output::words::{self, counted, shell_word};
use crate::study::check::{Check, Finding, Fix, Kind, Settings, Severity};

/// How much of the findings each form shows.
#[derive(Clone, Copy)]
struct Detail {
    groups: usize,
    names: usize,
    causes: usize,
    fixes: usize,
    /// Of a group's patches. With none, it has no replay either.
    commands: usize,
}

const SCREEN: Detail = Detail { groups: 7, names: 3, causes: 1, fixes: 1, commands: 0 };
const COMMENT: Detail = Detail { groups: 15, names: 6, causes: 1, fixes: 4, commands: 6 };
const PAGE: Detail = Detail { groups: 200, names: 12, causes: 4, fixes: 20, commands: 100 };
const MOST_MATRIX_ROWS: usize = 500;

pub struct View<'a> {
    pub check: &'a Check,
    pub settings: &'a Settings,
    pub provenance: &'a Provenance,
    /// The `zonesim run` command line of the input, with no seed.
    pub run: &'a str,
    /// Where a drill goes among the scenario's `events`.
    pub next_event: usize,
}

impl View<'_> {
    pub fn json(&self) -> Json {
        let finding = |own: &Finding| {
            let fix = own.fix.as_deref().map(|fix| {
                json!({
                    "summary": fix.summary, "cost": cost([fix].into_iter()), "leaves": own.left_by_fix,
                    "patches": fix.patches, "create": fix.create,
                })
            });
            json!({
                "drill": own.drill.kind(), "target": own.drill.target(), "severity": own.severity, "workload": own.workload,
                "wanted": own.wanted, "fewest_serving": own.fewest_serving, "seconds_down": own.down.seconds(),
                "recovers": own.recovers, "cause": own.cause, "replay": self.replay(own), "fix": fix,
            })
        };
        json!({
            "drills": self.drills(),
            "findings": self.check.findings.iter().map(finding).collect::<Vec<_>>(),
            "no_fix_sought": self.check.unsought,
            "warnings": self.warnings(),
            "assumptions": self.provenance.assumptions,
        })
    }

    pub fn brief(&self, has_report: bool) -> Document {
        let mut doc = self.answer();
        self.findings(&mut doc, SCREEN);
        self.caveats(&mut doc);
        if !has_report && !self.check.findings.is_empty() {
            doc.text("For the patches, every finding and the assumptions, add --out results and open its report.");
        }
        doc
    }

    pub fn comment(&self) -> Document {
        let mut doc = self.answer();
        self.findings(&mut doc, COMMENT);
        self.caveats(&mut doc);
        doc.list("Warnings", self.warnings(), 5);
        doc.list("Assumptions", self.provenance.assumptions.clone(), 3);
        doc
    }

    pub fn report(&self) -> Document {
        let mut doc = self.answer();
        flag_warnings(&mut doc, self.provenance, &self.check.notices);
        self.findings(&mut doc, PAGE);
        self.caveats(&mut doc);
        self.matrix(&mut doc);
        closing(&mut doc, self.provenance, &self.check.notices);
        doc
    }

    fn drills(&self) -> usize {
        self.check.drills.values().sum()
    }

    fn warnings(&self) -> Vec<String> {
        [self.provenance.warnings.clone(), split_notices(&self.check.notices).0].concat()
    }

    fn replay(&self, finding: &Finding) -> String {
        let event = finding.drill.event(finding.start).map(|event| format!("events.{}={event}", self.next_event));
        let set = event.map(|event| format!(" --set {}", shell_word(&event))).unwrap_or_default();
        format!("{} --seed {}{set}", self.run, finding.seed)
    }

    fn answer(&self) -> Document {
        let what = format!("{} on {}", counted(self.drills() as u64, "drill"), counted(self.settings.seeds, "seed"));
        let (mut doc, findings) = (opening(self.provenance, &what), &self.check.findings);
        let having = |is_it: &dyn Fn(&Finding) -> bool| {
            findings.iter().filter(|own| is_it(own)).map(|own| &own.workload).collect::<BTreeSet<_>>().len() as u64
        };
        let lasting = match having(&|own| own.severity == Severity::Down && !own.recovers) {
            0 => String::new(),
            count => format!(" ({} for good)", words::count(count)),
        };
        let fates = [
            (Severity::Down, format!("can go down{lasting}")),
            (Severity::Blocked, "can block a drain, rollout or upgrade".into()),
            (Severity::Degraded, "can be left short of pods".into()),
            (Severity::Skewed, "can be left skewed".into()),
        ];
        let fates = fates.into_iter().map(|(severity, fate)| (having(&|own| own.severity == severity), fate));
        let fates: Vec<_> = fates
            .filter(|(count, _)| *count > 0)
            .map(|(count, fate)| format!("{} {fate}", words::count(count)))
            .collect();
        let (all, fates) = (counted(self.check.workloads.len() as u64, "workload"), words::list(&fates, 4));
        doc.push(Block::Answer(match (self.settings.change_at, findings.is_empty()) {
            (_, true) if self.check.workloads.is_empty() => {
                "There is no workload to judge: the input has none that keeps pods running.".into()
            }
            (None, true) => format!("No finding in {all}."),
            (None, false) => format!("Of {all}, {fates}."),
            (Some(_), true) => format!("The change brings no new finding in {all}."),
            (Some(_), false) => format!("The change brings new findings. Of {all}, {fates}."),
        }));
        doc
    }

    fn findings(&self, doc: &mut Document, detail: Detail) {
        let groups = groups(self.check);
        // The worst of each severity is shown, however many are worse.
        let leaders: Vec<usize> =
            (0..groups.len()).filter(|&at| at == 0 || groups[at - 1].severity != groups[at].severity).collect();
        let others = (0..groups.len()).filter(|at| !leaders.contains(at)).take(detail.groups - leaders.len());
        let shown: BTreeSet<usize> = others.chain(leaders.iter().copied()).collect();
        let mut left_out = IndexMap::<_, Vec<String>, FxBuildHasher>::default();
        for (at, group) in groups.iter().enumerate() {
            match shown.contains(&at) {
                true => doc.push(Block::Entry(self.entry(group, detail))),
                false => left_out.entry(group.severity.as_str()).or_default().extend(group.workloads()),
            }
        }
        left_out
            .iter()
            .for_each(|(severity, names)| doc.text(format!("Also {severity}: {}.", words::list(names, detail.names))));
    }

    fn entry(&self, group: &Group<'_>, detail: Detail) -> Entry {
        let mut facts = vec![("When".to_string(), group.when())];
        facts.extend(group.causes().into_iter().take(detail.causes).map(|cause| ("Why".into(), cause)));
        let mut fixes: Vec<String> = group.fixes().into_iter().take(detail.fixes).collect();
        match group.unmended(&self.check.unsought) {
            all if all.len() == group.members.len() => fixes.push("none found".into()),
            some if !some.is_empty() && fixes.len() < detail.fixes => {
                fixes.push(format!("none found for {}", words::list(&some, detail.names)))
            }
            _ => {}
        }
        facts.extend(fixes.into_iter().map(|fix| ("Fix".into(), fix)));
        let patches: Vec<String> = group.distinct_fixes().take(detail.commands).flat_map(kubectl).collect();
        let mut commands = Vec::from_iter((!patches.is_empty()).then_some(("Apply the fix", patches)));
        commands.extend((detail.commands > 0).then(|| ("Play it again", vec![self.replay(group.worst())])));
        Entry { label: group.severity.as_str(), title: words::list(&group.workloads(), detail.names), facts, commands }
    }

    /// What the findings do not say.
    fn caveats(&self, doc: &mut Document) {
        let Check { findings, unsought, unlisted_at_rest, unowned_pods, .. } = self.check;
        let fixes = || findings.iter().filter_map(|own| own.fix.as_ref());
        if fixes().next().is_some() {
            let has_hpa = self.provenance.warnings.iter().any(|text| text.ends_with("[hpa]"));
            let replicas = match fixes().any(|fix| fix.added_pods > 0) {
                true if has_hpa => {
                    " More replicas need an application that can run as several, and under an HPA a higher minReplicas."
                }
                true => " More replicas need an application that can run as several.",
                false => "",
            };
            doc.text(format!("Each fix was simulated on its own.{replicas}"));
        }
        if !unsought.is_empty() {
            doc.text(format!("No fix was sought for {}: raise --fixes.", counted(unsought.len() as u64, "workload")));
        }
        if !unlisted_at_rest.is_empty() {
            let names: Vec<String> = unlisted_at_rest.iter().map(|own| short(own)).collect();
            doc.text(format!("In trouble already, which the drill `rest` tells of: {}.", words::list(&names, 3)));
        }
        if *unowned_pods > 0 {
            let pods = counted(*unowned_pods as u64, "pod");
            doc.text(format!("Not judged: {pods} with no controller in the input. Nothing replaces such a pod."));
        }
    }

    fn matrix(&self, doc: &mut Document) {
        let mut found = IndexMap::<&str, BTreeMap<Kind, Vec<&Finding>>, FxBuildHasher>::default();
        for own in &self.check.findings {
            found.entry(&own.workload).or_default().entry(own.drill.kind()).or_default().push(own);
        }
        self.check.workloads.iter().for_each(|workload| _ = found.entry(workload).or_default());
        let plain = |text: String| Cell { text, mark: "" };
        let heading = |(kind, &count): (&Kind, &usize)| match kind {
            Kind::Rest | Kind::Change => plain(kind.as_str().into()),
            _ => plain(format!("{} ({})", kind.as_str(), words::count(count as u64))),
        };
        let header = std::iter::once(plain("Workload".into())).chain(self.check.drills.iter().map(heading)).collect();
        let row = |(workload, by_kind): (&&str, &BTreeMap<Kind, Vec<&Finding>>)| {
            let cells =
                self.check.drills.keys().map(|kind| by_kind.get(kind).map_or(plain("·".into()), |own| cell(own)));
            std::iter::once(plain(short(workload))).chain(cells).collect()
        };
        if !found.is_empty() {
            doc.heading("Workloads by drills");
            let more =
                if found.len() > MOST_MATRIX_ROWS { " These are the worst: check.json has every finding." } else { "" };
            doc.text(format!(
                "Each cell has the worst finding, and in how many drills it is that bad. A dot is no finding.{more}"
            ));
            doc.push(Block::Matrix(
                std::iter::once(header).chain(found.iter().take(MOST_MATRIX_ROWS).map(row)).collect(),
            ));
        }
    }
}

/// `findings` are worst first.
fn cell(findings: &[&Finding]) -> Cell {
    let (worst, mark) = (findings[0], findings[0].severity.as_str());
    let text = match worst.severity {
        Severity::Down if worst.recovers => format!("down {}", span(worst.down)),
        Severity::Down => "down for good".into(),
        _ => mark.into(),
    };
    let times = findings.iter().filter(|own| own.severity == worst.severity).count();
    Cell { text: if times > 1 { format!("{text} ×{times}") } else { text }, mark }
}

fn kubectl(fix: &Fix) -> Vec<String> {
    let patches = fix.patches.iter().map(|own| {
        let (namespace, name, patch) =
            (shell_word(&own.namespace), shell_word(&own.name), shell_word(&json!(own.patch).to_string()));
        format!("kubectl -n {namespace} patch {} {name} --type json -p {patch}", own.kind.to_lowercase())
    });
    let created =
        fix.create.iter().map(|object| format!("printf %s {} | kubectl create -f -", shell_word(&object.to_string())));
    patches.chain(created).collect()
}
