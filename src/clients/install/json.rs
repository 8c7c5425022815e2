//! Adding entries to a user's JSON file and removing them, with its comments, order and layout kept.

use std::fmt;

use jsonc_parser::{
    ParseOptions,
    cst::{CstInputValue, CstNode, CstObject, CstRootNode},
};
use serde_json::{Value, json};

use super::{
    Edited,
    record::{Added, Layout},
};
use crate::clients::wiring::{Entry, Syntax};

const BOM: &str = "\u{feff}";

/// Brings the file to hold `wanted` and none of our other entries. `added` is `None` for a file that is new to us.
pub fn merge(text: Option<&str>, syntax: Syntax, wanted: &[Entry], added: &mut Option<Added>) -> Edited {
    let document = Document::parse(text.unwrap_or_default(), syntax)?;
    let added = added.get_or_insert_with(|| {
        let holders = wanted.iter().flat_map(|entry| (1..=entry.at.len()).map(|depth| entry.at[..depth].to_vec()));
        let found_empty = holders.filter(|at| document.is_empty_at(at)).collect();
        Added { entries: Vec::new(), found_empty, layout: text.map(Layout::of) }
    });
    let stale: Vec<_> = added.entries.extract_if(.., |entry| !wanted.contains(entry)).collect();
    for entry in &stale {
        document.remove(entry);
    }
    for entry in wanted {
        if document.add(entry)? && !added.entries.contains(entry) {
            added.entries.push(entry.clone());
        }
    }
    // Only now, so that a list whose entries were all replaced keeps its place.
    for entry in &stale {
        document.prune(&entry.at, added);
    }
    Ok(Some(document.to_string()))
}

pub fn strip(text: &str, syntax: Syntax, added: &Added) -> Edited {
    let document = Document::parse(text, syntax)?;
    // An entry at the top, such as `version`, is needed by whatever else is in the file.
    let (top, nested): (Vec<_>, Vec<_>) = added.entries.iter().partition(|entry| entry.at.is_empty());
    for entry in nested {
        document.remove(entry);
        document.prune(&entry.at, added);
    }
    if document.top.properties().len() <= top.len() {
        for entry in top {
            document.remove(entry);
        }
    }
    let left = document.to_string();
    let Some(layout) = &added.layout else {
        return Ok(Some(left).filter(|left| left.split_whitespace().collect::<String>() != "{}"));
    };
    // White space inside a string is not layout.
    let value = |text: &str| Document::parse(text, syntax).map(|document| document.top.to_serde_value());
    Ok(Some(layout.restore(&left).filter(|original| value(original) == value(&left)).unwrap_or(left)))
}

/// Whether the file has all these properties, with the same values.
pub fn has(text: &str, syntax: Syntax, entries: &[Entry]) -> bool {
    let is_in = |document: &Document, entry: &Entry| {
        let path: Vec<_> = entry.at.iter().chain(&entry.key).cloned().collect();
        document.find(&path).is_some_and(|node| holds(&node, entry))
    };
    Document::parse(text, syntax).is_ok_and(|document| entries.iter().all(|entry| is_in(&document, entry)))
}

struct Document {
    has_bom: bool,
    root: CstRootNode,
    top: CstObject,
}

impl Document {
    fn parse(text: &str, syntax: Syntax) -> Result<Self, String> {
        let options = ParseOptions {
            allow_comments: syntax != Syntax::Strict,
            allow_trailing_commas: syntax == Syntax::CommentsAndTrailingCommas,
            allow_loose_object_property_names: false,
            allow_missing_commas: false,
            allow_single_quoted_strings: false,
            allow_hexadecimal_numbers: false,
            allow_unary_plus_numbers: false,
            allow_bare_decimal_point_numbers: false,
            allow_non_finite_numbers: false,
            allow_extended_string_escapes: false,
        };
        let body = Some(text.trim_start_matches(BOM)).filter(|body| !body.trim().is_empty()).unwrap_or("{}\n");
        let root = CstRootNode::parse(body, &options).map_err(|cause| format!("it is not valid JSON: {cause}"))?;
        // The tree takes comments whatever the options say.
        if syntax == Syntax::Strict {
            serde_json::from_str::<Value>(body).map_err(|cause| format!("it is not plain JSON: {cause}"))?;
        }
        let top = root.object_value_or_create().ok_or("it does not hold a JSON object")?;
        Ok(Self { has_bom: text.starts_with(BOM), root, top })
    }

    fn find(&self, at: &[String]) -> Option<CstNode> {
        at.iter().try_fold(self.root.value()?, |node, key| node.as_object()?.get(key)?.value())
    }

    fn is_empty_at(&self, at: &[String]) -> bool {
        self.find(at)
            .and_then(|node| node.to_serde_value())
            .is_some_and(|value| value == json!([]) || value == json!({}))
    }

    /// Whether it was missing. What the user has set stays as it is.
    fn add(&self, entry: &Entry) -> Result<bool, String> {
        let misshapen = |depth: usize, kind| format!("`{}` is not {kind}", entry.at[..=depth].join("."));
        let mut object = self.top.clone();
        for (depth, name) in entry.at.iter().enumerate() {
            if object.properties().iter().filter(|it| it.decoded_name().as_ref() == Some(name)).count() > 1 {
                return Err(misshapen(depth, "set only once"));
            }
            if entry.key.is_none() && depth + 1 == entry.at.len() {
                let list = object.array_value_or_create(name).ok_or_else(|| misshapen(depth, "a list"))?;
                let is_missing = !list.elements().iter().any(|node| holds(node, entry));
                if is_missing {
                    if list.elements().is_empty() {
                        list.ensure_multiline();
                    }
                    list.append(input(&entry.value));
                }
                return Ok(is_missing);
            }
            object = match object.object_value_or_create(name) {
                Some(inner) => inner,
                // One word in place of a table, as in `"bash": "ask"`, is the user's setting for every key.
                None if entry.key.is_some()
                    && self.find(&entry.at[..=depth]).is_some_and(|it| it.as_string_lit().is_some()) =>
                {
                    return Ok(false);
                }
                None => return Err(misshapen(depth, "an object")),
            };
        }
        let missing = entry.key.as_ref().filter(|key| object.get(key).is_none());
        Ok(missing.map(|key| object.append(key, input(&entry.value))).is_some())
    }

    /// An entry that the user has changed is theirs.
    fn remove(&self, entry: &Entry) {
        let Some(holder) = self.find(&entry.at) else { return };
        if let Some(key) = &entry.key {
            let property = holder.as_object().and_then(|object| object.get(key));
            if let Some(ours) = property.filter(|it| it.value().is_some_and(|node| holds(&node, entry))) {
                ours.remove();
            }
        } else if let Some(ours) =
            holder.as_array().and_then(|list| list.elements().into_iter().rfind(|node| holds(node, entry)))
        {
            ours.remove();
        }
    }

    /// Removes the lists and objects on the way to `at` that were there only for us.
    fn prune(&self, mut at: &[String], added: &Added) {
        while let [outer @ .., key] = at
            && self.is_empty_at(at)
            && !added.found_empty.contains(at)
            && let Some(property) = self.find(outer).and_then(|node| node.as_object()?.get(key))
        {
            property.remove();
            at = outer;
        }
    }
}

impl fmt::Display for Document {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", if self.has_bom { BOM } else { "" }, self.root)
    }
}

fn holds(node: &CstNode, entry: &Entry) -> bool {
    node.to_serde_value().as_ref() == Some(&entry.value)
}

fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(*flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(values) => CstInputValue::Array(values.iter().map(input).collect()),
        Value::Object(fields) => {
            CstInputValue::Object(fields.iter().map(|(key, it)| (key.clone(), input(it))).collect())
        }
    }
}
