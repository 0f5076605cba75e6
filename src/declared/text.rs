//! Writes the file for people to read, and to compare in a pull request: one thing a line.

use serde_json::{Map, Value, json};
use toml_edit::Key;

use super::{current::Current, file::WorkspaceFile};
use crate::{
    access::{Caller, Lock, Registry, lock_workspace},
    platform::error::Result,
};

pub const SCHEMA_PATH: &str = "/api/workspace.schema.json";
/// The sections in which each entry has a heading of its own.
const OF_TABLES: [&str; 7] = ["collections", "grants", "channels", "mirrors", "rules", "trust", "webhooks"];
const LONGEST_LINE: usize = 100;

pub async fn dump(registry: &Registry, caller: &Caller, with_channels: bool) -> Result<String> {
    caller.may_audit("dump the workspace")?;
    let (mut transaction, snapshot) =
        lock_workspace(&registry.snapshots, &caller.snapshot.workspace, Lock::Shared).await?;
    let mut file = Current::read(&mut transaction, &registry.keyring, &snapshot).await?.file;
    file.channels.take_if(|_| !with_channels);
    let url = &registry.public_url;
    Ok(format!("#:schema {}{}{SCHEMA_PATH}\n{}", url.origin(), url.prefix(), of(&file)))
}

fn of(file: &WorkspaceFile) -> String {
    let mut text = String::new();
    for (section, content) in fields(&json!(file)) {
        // An empty section stays, since it says that there are to be none.
        if !OF_TABLES.contains(&section.as_str()) || fields(content).next().is_none() {
            text += &table(section, content, false);
            continue;
        }
        for (name, entry) in fields(content) {
            text += &table(&format!("{section}.{}", Key::new(name)), entry, section != "grants");
        }
    }
    text
}

/// With `has_tables`, what is a table within it gets a heading too.
fn table(heading: &str, content: &Value, has_tables: bool) -> String {
    let mut own = format!("\n[{heading}]\n");
    let mut below = String::new();
    for (name, value) in fields(content) {
        let key = Key::new(name);
        match value {
            Value::Object(inner) if has_tables && inner.is_empty() => {}
            Value::Object(_) if has_tables => below += &table(&format!("{heading}.{key}"), value, false),
            Value::Array(list) if inline(value).len() > LONGEST_LINE => {
                own += &format!(
                    "{key} = [\n{}]\n",
                    String::from_iter(list.iter().map(|item| format!("  {},\n", inline(item))))
                )
            }
            _ => own += &format!("{key} = {}\n", inline(value)),
        }
    }
    own + &below
}

pub(super) fn inline(value: &Value) -> String {
    toml::Value::try_from(without_nulls(value)).expect("TOML holds all of JSON but null").to_string()
}

fn without_nulls(value: &Value) -> Value {
    match value {
        Value::Object(_) => {
            Map::from_iter(fields(value).map(|(name, inner)| (name.clone(), without_nulls(inner)))).into()
        }
        Value::Array(list) => list.iter().map(without_nulls).collect(),
        other => other.clone(),
    }
}

pub(super) fn fields(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null())
}

#[cfg(test)]
mod tests {
    use proptest::{
        collection::{btree_map, btree_set},
        prelude::*,
    };

    use super::*;
    use crate::declared::mistakes::parse;

    proptest! {
        #![proptest_config(crate::seeded(100))]

        #[test]
        fn any_names_are_read_back(
            groups in btree_map(any::<String>(), btree_set(any::<String>(), 0..9), 0..3),
            name in prop_oneof![Just("grants".to_owned()), any::<String>()],
        ) {
            let rule = json!({ "action": "warn", "reason": name, "exceptions": { &name: { "reason": name, "expires_at": "2030-01-31" } } });
            let file = json!({ "groups": groups, "grants": { &name: { &name: {} } }, "rules": { &name: rule }, "mirrors": {} });
            let file: WorkspaceFile = serde_json::from_value(file).unwrap();
            prop_assert_eq!(json!(parse(&of(&file)).unwrap()), json!(file));
        }
    }
}
