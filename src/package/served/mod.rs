//! Builds the tree that clients install: the author's files, plus what each client needs to load them.
//!
//! One tree serves both. `.mcp.json` and `hooks/hooks.json` are Claude Code's; Codex gets its own
//! servers and hooks through `.codex-plugin/`, which replaces those files, so each starts once.

mod claude;
pub mod codex;

use std::io;

use serde_json::{Value, json};

use super::{
    paths,
    report::{PerClient, Repair, RepairKind, Status, Verdict, shorten},
    source::{Object, Source, manifests::Manifest, skills},
    tree::FileTree,
};

/// The repairs that need no knowledge of the plugin.
pub fn repair_files(tree: &mut FileTree, repairs: &mut Vec<Repair>) -> io::Result<()> {
    for (path, file) in tree.files.clone() {
        let name = paths::file_name(&path);
        if paths::is_git_control_file(&path) {
            tree.files.remove(&path);
            repairs.push(Repair::new(&path, RepairKind::LeftOut));
        } else if name != skills::FILE && name.eq_ignore_ascii_case(skills::FILE) && is_where_skills_are(tree, &path)? {
            tree.files.remove(&path);
            tree.files.insert(paths::join(paths::parent(&path), skills::FILE), file);
            repairs.push(Repair::new(&path, RepairKind::Renamed));
        } else if tree.spool.is_script(file)? {
            Writer { tree, repairs }.repair_script(&path)?;
        }
    }
    Ok(())
}

/// A `skill.md` among a skill's reference pages is just a page.
fn is_where_skills_are(tree: &FileTree, path: &str) -> io::Result<bool> {
    let folder = paths::parent(path);
    let is_inside_skill =
        folder.match_indices('/').any(|(end, _)| tree.has_file(&paths::join(&folder[..end], skills::FILE)));
    let is_prompt = ["commands/", "agents/"].iter().any(|folder| path.starts_with(folder));
    Ok(!is_inside_skill && !is_prompt && tree.text(path)?.is_some_and(|text| text.starts_with("---")))
}

pub fn adapt(
    source: &Source,
    tree: &mut FileTree,
    marketplace: &str,
    repairs: &mut Vec<Repair>,
) -> io::Result<PerClient<Verdict>> {
    let mut writer = Writer { tree, repairs };
    // A client's parser might accept what ours did not, and run what the report does not show.
    for path in &source.unreadable {
        writer.remove(path);
    }
    let verdicts = PerClient {
        codex: codex::adapt(source, &mut writer, marketplace)?,
        claude: claude::adapt(source, &mut writer)?,
    };

    let skill_files =
        source.skills.all.iter().flat_map(|skill| [skill.path(), paths::join(&skill.folder, "agents/openai.yaml")]);
    let prompts = source.parts.commands.iter().chain(&source.parts.agents).map(|prompt| prompt.path.clone());
    for path in skill_files.chain(prompts).chain(source.parsed.iter().cloned()) {
        writer.reencode(&path)?;
    }
    Ok(verdicts)
}

/// Changes the served tree, and records each change.
struct Writer<'a> {
    tree: &'a mut FileTree,
    repairs: &'a mut Vec<Repair>,
}

impl Writer<'_> {
    /// Leaves the author's file alone if it says the same.
    fn json(&mut self, path: &str, value: &Value) -> io::Result<()> {
        let existing = self.tree.text(path)?.and_then(|text| serde_json::from_str::<Value>(&text).ok());
        if existing.as_ref() == Some(value) {
            return Ok(());
        }
        let kind = if self.tree.has_file(path) { RepairKind::Rewritten } else { RepairKind::Generated };
        self.replace(path, &format!("{value:#}\n"), kind)
    }

    fn remove(&mut self, path: &str) {
        if self.tree.files.remove(path).is_some() {
            self.repairs.push(Repair::new(path, RepairKind::LeftOut));
        }
    }

    fn reencode(&mut self, path: &str) -> io::Result<()> {
        match self.tree.text(path)? {
            Some(text) if text.len() as u64 != self.tree.files[path].size => {
                self.replace(path, &text, RepairKind::Reencoded)
            }
            _ => Ok(()),
        }
    }

    /// The kernel takes a BOM or a CR for part of the `#!` line.
    fn repair_script(&mut self, path: &str) -> io::Result<()> {
        self.reencode(path)?;
        match self.tree.text(path)? {
            Some(text) if text.contains("\r\n") => {
                self.replace(path, &text.replace("\r\n", "\n"), RepairKind::LineEndsFixed)
            }
            _ => Ok(()),
        }
    }

    fn replace(&mut self, path: &str, text: &str, kind: RepairKind) -> io::Result<()> {
        self.repairs.push(Repair::new(path, kind));
        self.tree.write(path, text.as_bytes())
    }
}

/// What one client gets, gathered while its files are written.
#[derive(Default)]
struct Tally {
    loaded: usize,
    left_out: Vec<String>,
    notes: Vec<String>,
}

impl Tally {
    /// Reports `names` as left out, as in "commands (a, b): why".
    fn leave_out<'a>(&mut self, kind: &str, names: impl IntoIterator<Item = &'a str>, why: &str) {
        let names: Vec<&str> = names.into_iter().collect();
        if !names.is_empty() {
            self.left_out.push(format!("{kind} ({}): {why}", shorten(&names.join(", "), 200)));
        }
    }

    fn count_skills(&mut self, source: &Source, of_client: impl Fn(PerClient<bool>) -> bool) {
        let skills = &source.skills.all;
        self.loaded += skills.iter().filter(|skill| of_client(skill.loads_in())).count();
        let unreadable = skills.iter().filter(|skill| of_client(skill.found_by) && !of_client(skill.readable_by));
        self.leave_out(
            "skills",
            unreadable.map(|skill| skill.name.as_str()),
            "their front matter is missing or not valid",
        );
        let unseen = skills.iter().filter(|skill| !of_client(skill.found_by));
        self.leave_out("skills", unseen.map(|skill| skill.name.as_str()), "they lie where only the other client looks");
        self.leave_out("files", source.unreadable.iter().map(String::as_str), "they are not valid JSON");
        self.leave_out(
            "entries",
            source.malformed.iter().map(String::as_str),
            "they are not in a form that clients read",
        );
    }

    fn into_verdict(mut self) -> Verdict {
        let status = match (self.loaded, self.left_out.is_empty()) {
            (0, _) => Status::DoesNotLoad,
            (_, true) => Status::Works,
            (_, false) => Status::WorksInPart,
        };
        for lines in [&mut self.left_out, &mut self.notes] {
            lines.sort();
            lines.dedup();
        }
        Verdict { status, left_out: self.left_out, notes: self.notes }
    }
}

/// The author's manifest for a client, or a new one, with the registry's name and version and with
/// descriptive fields of the types that clients insist on.
fn base_manifest(source: &Source, own: Option<&Manifest>) -> Object {
    let about = &source.about;
    let mut fields = own.map(|manifest| manifest.fields.clone()).unwrap_or_default();
    fields.insert("name".into(), json!(source.name));
    fields.insert("version".into(), json!(source.version));
    let description = Some(about.description.clone()).filter(|text| !text.is_empty());
    for (key, text) in [
        ("description", &description),
        ("homepage", &about.homepage),
        ("repository", &about.repository),
        ("license", &about.license),
    ] {
        keep_or(&mut fields, key, Value::is_string, json!(text));
    }
    let has_name = |author: &Value| author.get("name").is_some_and(Value::is_string);
    let written_author = source.manifests.values("/author").find(|author| has_name(author)).cloned();
    keep_or(
        &mut fields,
        "author",
        has_name,
        written_author.or(about.author.as_ref().map(|name| json!({"name": name}))).unwrap_or_default(),
    );
    keep_or(
        &mut fields,
        "keywords",
        is_string_list,
        if about.keywords.is_empty() { Value::Null } else { json!(about.keywords) },
    );
    fields
}

/// Keeps a valid field; otherwise sets `fallback`.
fn keep_or(fields: &mut Object, key: &str, is_valid: impl Fn(&Value) -> bool, fallback: Value) {
    if !fields.get(key).is_some_and(is_valid) {
        set(fields, key, fallback);
    }
}

/// Null removes the field.
fn set(fields: &mut Object, key: &str, value: Value) {
    if value.is_null() {
        fields.shift_remove(key);
    } else {
        fields.insert(key.into(), value);
    }
}

fn is_string_list(value: &Value) -> bool {
    value.as_array().is_some_and(|items| items.iter().all(Value::is_string))
}

/// Null for an empty list or map, so that [`set`] leaves it out.
fn unless_empty(value: impl serde::Serialize) -> Value {
    match json!(value) {
        Value::Array(items) if items.is_empty() => Value::Null,
        Value::Object(fields) if fields.is_empty() => Value::Null,
        value => value,
    }
}
