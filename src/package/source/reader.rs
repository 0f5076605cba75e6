//! Reads the files that clients parse, noting what is wrong with them.

use std::collections::HashSet;

use serde_json::Value;

use super::{Object, hooks, manifests::Manifest, one_or_many, skills};
use crate::package::{
    limits::Limits,
    paths,
    refusal::Result,
    report::{Code, Finding},
    tree::FileTree,
};

pub struct Reader<'a> {
    pub tree: &'a FileTree,
    pub limits: &'a Limits,
    pub findings: &'a mut Vec<Finding>,
    pub parsed: Vec<String>,
    pub unreadable: Vec<String>,
    /// The hooks and servers that no client could have read.
    pub malformed: Vec<String>,
    declared: u64,
}

/// A piece of configuration, and the file that it stands in.
pub struct Config {
    pub path: String,
    pub fields: Object,
}

impl<'a> Reader<'a> {
    pub fn new(tree: &'a FileTree, limits: &'a Limits, findings: &'a mut Vec<Finding>) -> Self {
        Self { tree, limits, findings, parsed: Vec::new(), unreadable: Vec::new(), malformed: Vec::new(), declared: 0 }
    }

    pub fn note(&mut self, finding: Finding) {
        self.findings.push(finding);
    }

    /// Counts what is kept of a file, and the things in it that run, against the plugin's budget.
    pub fn declare(&mut self, bytes: usize, things: usize) -> Result<()> {
        self.declared += (bytes + 1024 * things) as u64;
        Ok(self.limits.check_declared(self.declared)?)
    }

    /// The same for a skill, command or agent.
    pub fn declare_markdown(&mut self, fields: &Object, embedded_commands: &[String]) -> Result<()> {
        let own_hooks = fields.get("hooks").and_then(Value::as_object).map(|config| hooks::parse("", config).0);
        let handlers: usize = own_hooks.iter().flatten().map(|group| group.handlers.len()).sum();
        let bytes =
            Value::from(fields.clone()).to_string().len() + embedded_commands.iter().map(String::len).sum::<usize>();
        self.declare(bytes, handlers + embedded_commands.len())
    }

    /// `None` where the file is absent or not text.
    pub fn text(&self, path: &str) -> Result<Option<String>> {
        let Some(file) = self.tree.files.get(path) else { return Ok(None) };
        self.limits.check_manifest(path, file.size)?;
        Ok(self.tree.text_of_any_size(*file)?)
    }

    /// `None` where the file is absent, or is not a JSON object, which is a finding.
    pub fn json(&mut self, path: &str) -> Result<Option<Value>> {
        if !self.tree.has_file(path) {
            return Ok(None);
        }
        self.parsed.push(path.into());
        let text = self.text(path)?;
        self.declare(text.as_ref().map_or(0, String::len), 0)?;
        let (why, line) = match text.map(|text| serde_json::from_str::<Value>(&text)) {
            Some(Ok(value)) if has_nul(&value) => ("it holds a NUL character".into(), None),
            Some(Ok(value)) if value.is_object() || value.is_array() => return Ok(Some(value)),
            Some(Ok(_)) => ("it is not an object".into(), None),
            Some(Err(error)) => (error.to_string(), Some(error.line())),
            None => ("it is not UTF-8 text".into(), None),
        };
        self.note(Code::InvalidJson.at(path, format!("This is not valid JSON: {why}.")).on_line(line));
        self.unreadable.push(path.into());
        Ok(None)
    }

    pub fn config(&mut self, path: &str) -> Result<Option<Config>> {
        Ok(self.json(path)?.map(|value| match value {
            Value::Object(fields) => Config { path: path.into(), fields },
            list => Config { path: path.into(), fields: Object::from_iter([("items".into(), list)]) },
        }))
    }

    /// The paths under `key` that lead to something in the plugin. The others are findings.
    pub fn paths(&mut self, manifest: &Manifest, key: &str) -> Vec<String> {
        let mut seen = HashSet::new();
        let written = one_or_many(manifest.fields.get(key)).iter().filter_map(Value::as_str);
        let mut found: Vec<String> = written.filter_map(|raw| self.existing_path(manifest.path, key, raw)).collect();
        found.retain(|path| seen.insert(path.clone()));
        found
    }

    pub fn existing_path(&mut self, file: &str, key: &str, raw: &str) -> Option<String> {
        let relative = raw.strip_prefix("${CLAUDE_PLUGIN_ROOT}/").unwrap_or(raw);
        let path = paths::from_manifest(relative).filter(|path| self.tree.has(path));
        // Templates name the default folder whether or not it is there.
        let is_boilerplate = key == skills::DEFAULT_FOLDER
            && paths::from_manifest(relative).is_some_and(|path| path == key)
            && !self.tree.files.keys().any(|path| paths::file_name(path) == skills::FILE);
        if path.is_none() && !is_boilerplate {
            self.note(Code::MissingPath.at(file, format!("`{key}` names {raw:?}, which is not in the plugin.")));
        }
        path
    }

    /// What a manifest's `key` holds: objects written in place, and the files that it names.
    pub fn configs(&mut self, manifest: &Manifest, key: &str) -> Result<Vec<Config>> {
        let mut configs = Vec::new();
        for path in self.paths(manifest, key) {
            configs.extend(self.config(&path)?);
        }
        let inline = one_or_many(manifest.fields.get(key)).iter().filter_map(Value::as_object);
        configs.extend(inline.map(|fields| Config { path: manifest.path.into(), fields: fields.clone() }));
        Ok(configs)
    }
}

/// No command line can carry one, and Postgres cannot store it.
pub fn has_nul(value: &Value) -> bool {
    match value {
        Value::String(text) => text.contains('\0'),
        Value::Array(items) => items.iter().any(has_nul),
        Value::Object(fields) => fields.iter().any(|(key, value)| key.contains('\0') || has_nul(value)),
        _ => false,
    }
}
