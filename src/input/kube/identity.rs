//! Whether two pod templates are the same, as the API server would store them.
//!
//! Follows Kubernetes' `pkg/apis/core/v1/defaults.go`.

use std::cmp::Reverse;

use twox_hash::XxHash3_128;

use crate::input::document::{Kind, Value};
use crate::input::schema::field_type::{FieldType, IsRead, flags, variable};
use crate::input::schema::kinds::template_of;
use crate::input::schema::kubernetes::TEMPLATE;
use crate::input::units::quantity;
use crate::model::{DEFAULT_SCHEDULER, TEMPLATE_HASH_LABEL};

/// In a resolved input, a number that stands for a template's `unread` part.
pub const UNREAD_ANNOTATION: &str = "zonesim/unread-fields";

/// In the output of `zonesim dump`, that part's digest, so that the workload's manifest is known to be the same.
pub const DIGEST_ANNOTATION: &str = "zonesim/unread-digest";

/// A template in a canonical form.
#[derive(Default, PartialEq, Eq, Hash)]
pub struct TemplateText {
    read: String,
    /// A digest of the fields that the simulation does not read. Empty if there are none.
    pub unread: String,
}

impl TemplateText {
    pub fn of(workload: Value) -> TemplateText {
        let mut text = TemplateText::default();
        text.add("", template_of(workload), Some(FieldType::Struct(&TEMPLATE)));
        let dumped = template_of(workload).get("metadata").get("annotations").get(DIGEST_ANNOTATION).raw();
        // These fields may hold secrets. 32 bits tell templates apart, and are too few to recover a key from.
        let digest = |text: &str| format!("{:08x}", XxHash3_128::oneshot(text.as_bytes()) as u32);
        text.unread = if text.unread.is_empty() { dumped.into() } else { digest(&(text.unread + dumped)) };
        text
    }

    /// `field_type` is `None` within a field that is not read.
    fn add(&mut self, label: &str, value: Value, field_type: Option<FieldType>) {
        let field_type = match field_type.map(|field_type| field_type.of(value)) {
            // All that we stored of it. The annotations above stand for the rest.
            Some(FieldType::Unmodelled(..)) if value.is_true() => return,
            Some(FieldType::Unmodelled(..)) => None,
            Some(FieldType::Variable(name)) => return self.add_environment(label, value, name),
            Some(FieldType::Flags(is_read)) => return self.add_arguments(label, value, is_read),
            field_type => field_type,
        };
        if !value.is_container() {
            let (plain, mut digits) = (value.plain(), itoa::Buffer::new());
            let is_amount =
                matches!(field_type, Some(FieldType::Quantity)) || matches!(label, "sizeLimit" | "divisor" | "storage");
            let amount = is_amount.then(|| quantity(&plain).ok()).flatten();
            let text = if field_type.is_some() { &mut self.read } else { &mut self.unread };
            push_word(text, label, '=');
            return push_word(text, amount.map_or(&*plain, |amount| digits.format(amount)), ';');
        }
        let before = [self.read.len(), self.unread.len()];
        push_word(&mut self.read, label, '{');
        push_word(&mut self.unread, label, '{');
        let opened = [self.read.len(), self.unread.len()];
        self.add_children(value, field_type);
        let matters_empty = value.kind() == Kind::Map && !is_void_if_empty(label);
        for (i, (text, owns_it)) in
            [(&mut self.read, field_type.is_some()), (&mut self.unread, field_type.is_none())].into_iter().enumerate()
        {
            if text.len() > opened[i] || (owns_it && matters_empty) { text.push('}') } else { text.truncate(before[i]) }
        }
    }

    /// A copy that we stored has only the variable that is read, and has to come out the same.
    fn add_environment(&mut self, label: &str, env: Value, name: &str) {
        let read = variable(env, name);
        read.into_iter().for_each(|value| push_word(&mut self.read, value, ';'));
        if read.is_none() || env.items().nth(1).is_some() {
            self.add(label, env, None);
        }
    }

    /// The same for the flags that are read.
    fn add_arguments(&mut self, label: &str, arguments: Value, is_read: IsRead) {
        let read = flags(arguments, is_read);
        read.iter().for_each(|flag| push_word(&mut self.read, flag, ';'));
        if read.is_empty() || arguments.items().nth(read.len()).is_some() {
            self.add(label, arguments, None);
        }
    }

    fn add_children(&mut self, parent: Value, field_type: Option<FieldType>) {
        let type_of = |key| match field_type? {
            FieldType::Struct(fields) => fields.type_of(key),
            FieldType::List(item) | FieldType::Map(item) => Some(*item),
            _ => None,
        };
        if parent.kind() == Kind::List {
            let items = parent.children().enumerate();
            return items.for_each(|(at, item)| self.add(itoa::Buffer::new().format(at), item, type_of("")));
        }
        // Sorted, and of a repeated key only the last.
        let mut children: Vec<_> = parent.children().map(|child| (child.key(), child)).collect();
        children.sort_unstable_by_key(|(key, child)| (*key, Reverse(child.position())));
        children.dedup_by_key(|(key, _)| *key);
        let is_free_form = matches!(field_type, Some(FieldType::Map(_))) || parent.has_key("annotations");
        for (key, child) in children {
            if key != TEMPLATE_HASH_LABEL && key != DIGEST_ANNOTATION && (is_free_form || !is_default(parent, child)) {
                let key = if key == "serviceAccount" { "serviceAccountName" } else { key };
                self.add(key, child, type_of(key));
            }
        }
    }
}

/// Its length keeps a word from being mistaken for structure.
fn push_word(text: &mut String, word: &str, after: char) {
    text.push_str(itoa::Buffer::new().format(word.len()));
    text.push(':');
    text.push_str(word);
    text.push(after);
}

/// Unlike `labelSelector`. A volume with no source is an `emptyDir`.
fn is_void_if_empty(map: &str) -> bool {
    matches!(map, "metadata" | "labels" | "annotations" | "nodeSelector" | "matchLabels" | "securityContext")
        || matches!(map, "resources" | "requests" | "limits" | "overhead" | "emptyDir")
}

/// Whether the field means the same when it is left out.
fn is_default(parent: Value, field: Value) -> bool {
    let (key, text) = (field.key(), field.plain());
    match key {
        _ if field.is_container() => false,
        _ if text.is_empty() => true,
        "restartPolicy" => text == "Always" && parent.has_key("spec"),
        "serviceAccount" => parent.get("serviceAccountName").filled().is_some(),
        "imagePullPolicy" => {
            let base_name = parent.get("image").raw().rsplit('/').next().unwrap_or_default();
            let floats = !base_name.contains(':')
                || base_name.split('@').next().is_some_and(|tagged| tagged.ends_with(":latest"));
            text == if floats { "Always" } else { "IfNotPresent" }
        }
        "dnsPolicy" => text == "ClusterFirst",
        "schedulerName" => text == DEFAULT_SCHEDULER,
        "terminationGracePeriodSeconds" => text == "30" && parent.has_key("spec"),
        "terminationMessagePath" => text == "/dev/termination-log",
        "terminationMessagePolicy" => text == "File",
        "protocol" => text == "TCP",
        "timeoutSeconds" | "successThreshold" => text == "1",
        "periodSeconds" => text == "10",
        "failureThreshold" => text == "3",
        "initialDelaySeconds" | "divisor" | "hostPort" => text == "0",
        "scheme" => text == "HTTP",
        "path" => text == "/" && parent.has_key("httpGet"),
        "defaultMode" => text == "420",
        "apiVersion" => text == "v1",
        "expirationSeconds" => text == "3600",
        "volumeMode" => text == "Filesystem",
        "hostNetwork" | "hostPID" | "hostIPC" | "readOnly" | "stdin" | "stdinOnce" | "tty" => !field.is_true(),
        _ => false,
    }
}
