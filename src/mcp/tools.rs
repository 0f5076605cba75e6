//! The tools, and what they say to a model.

use std::sync::Arc;

use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::{
    access::{
        Caller,
        model::{Plugin, Version},
        not_found,
    },
    catalog::{
        deliveries::VersionSet,
        files::Content,
        skills::{self, Skill},
    },
    clients::companion::COUNTING_TOOL,
    http::App,
    package::paths,
    platform::{
        error::{Code, Result},
        paging::Paging,
        words::shorten,
    },
    search::{LONGEST_QUERY, skills::Asker},
};

const RESULTS: usize = 8;
const LONGEST_DESCRIPTION: usize = 500;
/// In bytes. With what stands around it, an answer stays below 20,000, past which Copilot CLI saves it to a file.
const PAGE: usize = 16_000;
const LONGEST_FILE_LIST: usize = 1500;

#[derive(Deserialize)]
struct SearchArguments {
    query: String,
}

#[derive(Deserialize)]
struct SkillArguments {
    skill: String,
}

#[derive(Deserialize)]
struct FileArguments {
    skill: String,
    path: String,
    #[serde(default)]
    offset: usize,
}

pub fn list() -> Value {
    let text = |description: &str| json!({ "type": "string", "description": description });
    let tool = |name: &str, description: &str, properties: Value, required: &[&str]| {
        json!({
            "name": name,
            "description": description,
            "inputSchema": { "type": "object", "properties": properties, "required": required },
            // Codex asks for no approval of these.
            "annotations": { "readOnlyHint": true, "openWorldHint": false },
        })
    };
    let skill = text("PLUGIN:NAME");
    let file = json!({ "skill": skill, "path": text("From the skill's folder"), "offset": { "type": "integer" } });
    json!({ "tools": [
        tool("search_skills", "Find skills for a task.", json!({ "query": text("The request, or keywords") }), &["query"]),
        tool("load_skill", "Get a skill's instructions.", json!({ "skill": skill }), &["skill"]),
        tool("read_skill_file", "Read a file that a skill names.", file, &["skill", "path"]),
    ] })
}

/// `None` if there is no such tool. A failure is a result too, so that the model reads it.
pub async fn call(app: &App, caller: &Caller, params: &Value) -> Option<Value> {
    let given = &params["arguments"];
    let answer = match params["name"].as_str()? {
        "search_skills" => search(app, caller, given).await,
        "load_skill" => load(app, caller, given).await,
        "read_skill_file" => read_file(app, caller, given).await,
        // It is for the companion's hook, and is not listed. Any text in its answer would reach the model.
        COUNTING_TOOL => {
            let _ = count(app, caller, given["skill"].as_str().unwrap_or_default()).await;
            return Some(json!({ "content": [] }));
        }
        _ => return None,
    };
    let is_error = answer.is_err();
    let text = answer.unwrap_or_else(|error| error.message);
    Some(json!({ "content": [{ "type": "text", "text": text }], "isError": is_error }))
}

fn arguments<T: DeserializeOwned>(given: &Value) -> Result<T> {
    T::deserialize(given)
        .map_err(|error| Code::InvalidRequest.because(format!("The arguments are not right: {error}.")))
}

async fn search(app: &App, caller: &Caller, given: &Value) -> Result<String> {
    let SearchArguments { query } = arguments(given)?;
    if query.trim().is_empty() {
        return Err(Code::InvalidRequest.because("Give the request, or some keywords, as `query`."));
    }
    let query = query.chars().take(LONGEST_QUERY).collect();
    let found =
        app.search.skills(caller, Asker::Model, query, &Paging { cursor: None, limit: Some(RESULTS) }).await?.items;
    if found.is_empty() {
        return Ok("No skill matches. Try other words, or go on without one.".into());
    }
    let lines = found.iter().map(|skill| {
        format!("- {}:{}: {}\n", skill.plugin, skill.name, shorten(&skill.description, LONGEST_DESCRIPTION))
    });
    Ok(format!(
        "The best match by words comes first. If one fits the task, call load_skill with its name.\n\n{}",
        String::from_iter(lines)
    ))
}

async fn load(app: &App, caller: &Caller, given: &Value) -> Result<String> {
    let SkillArguments { skill: id } = arguments(given)?;
    let (plugin, version, skill) = open(app, caller, &id).await?;
    if skill.text.is_empty() {
        return Err(Code::InvalidRequest.because("This skill is too large to load on demand. Install its plugin."));
    }
    count(app, caller, &id).await?;

    let mut head =
        format!("This is {}:{}, from version {} of its plugin.\n", plugin.name, skill.item.name, version.number);
    if let Some(notice) = caller.resolver().deprecation(plugin) {
        head += &format!("{}\n", notice.in_words());
    }
    if !skill.needs.is_empty() {
        head += &format!("Loading it installs and runs nothing. It may need {}. ", skill.needs.join(", and "));
        head +=
            "If the task does, and the plugin is not installed, ask the user to install it and start a new session:\n";
        let marketplace = &caller.snapshot.workspace.name;
        for info in version
            .build
            .offered_to
            .intersection(caller.snapshot.workspace.clients)
            .clients()
            .map(|client| client.info())
        {
            head += &format!("  {} plugin {} {}@{marketplace}\n", info.program, info.install, plugin.name);
        }
    }
    let files = skill.own_files();
    if !files.is_empty() {
        let list = files.join(", ");
        let more = if list.len() > LONGEST_FILE_LIST { " ..." } else { "" };
        head += &format!(
            "Its files are not on disk. Read them with read_skill_file: {}{more}\n",
            &list[..list.floor_char_boundary(LONGEST_FILE_LIST)]
        );
    }
    Ok(format!("{head}\n{}", page(&skill.text, paths::file_name(&skill.item.path), 0)))
}

async fn read_file(app: &App, caller: &Caller, given: &Value) -> Result<String> {
    let FileArguments { skill: id, path, offset } = arguments(given)?;
    let (_, version, skill) = open(app, caller, &id).await?;
    let file = candidates(skill.folder(), &path).find_map(|path| skill.files.get(&path));
    let items = skills::items(&app.registry.db, version).await?;
    let is_for_people = |path: &str| items.iter().any(|item| item.path == path && !item.offered_to_models);
    let file = file.filter(|file| !is_for_people(&file.path));
    let file = file.ok_or_else(|| not_found("such file in this skill's plugin. load_skill lists the skill's own"))?;
    match skill.files.content(file).await? {
        Content::Text(text) => Ok(page(&text, &path, offset)),
        Content::Binary => Err(Code::InvalidRequest.because("This file is not text. To use it, install the plugin.")),
        Content::TooLarge => {
            Err(Code::InvalidRequest.because("This file is too large to read here. To use it, install the plugin."))
        }
    }
}

/// The version that the resolver gives the member, and the skill's name.
fn given_version<'a>(caller: &'a Caller, id: &'a str) -> Result<(&'a Plugin, &'a Arc<Version>, &'a str)> {
    let (plugin, name) = id
        .trim()
        .split_once(':')
        .ok_or_else(|| Code::InvalidRequest.because("Write `skill` as PLUGIN:NAME, as search_skills gives it."))?;
    let choice = caller.snapshot.plugins.get(plugin).and_then(|plugin| caller.resolver().choice(plugin));
    choice.map(|choice| (choice.plugin, choice.version, name)).ok_or_else(skills::no_such_skill)
}

async fn open<'a>(app: &App, caller: &'a Caller, id: &'a str) -> Result<(&'a Plugin, &'a Arc<Version>, Skill)> {
    let (plugin, version, name) = given_version(caller, id)?;
    let skill = Skill::open(&app.registry, version, name).await?;
    if !skill.item.offered_to_models {
        return Err(skills::no_such_skill());
    }
    // Before anything leaves, so that a recall's list misses nobody.
    let db = &app.registry.db;
    VersionSet::of(db, &[version.id]).await?.record_download(db, caller).await?;
    Ok((plugin, version, skill))
}

async fn count(app: &App, caller: &Caller, id: &str) -> Result<()> {
    let Some((plugin, name)) = id.trim().trim_start_matches('/').split_once(':') else { return Ok(()) };
    app.uses.count(&app.registry.db, caller, plugin, |known| known == name, 1).await
}

/// Where a path in a skill's text may lead: from the skill's folder, or else from the plugin's.
fn candidates(folder: &str, written: &str) -> impl Iterator<Item = String> {
    let path = written.trim();
    let path = path.split_once(".md#").map_or(path, |(stem, _)| &path[..stem.len() + ".md".len()]);
    // Authors name the folder in many ways: ${CLAUDE_SKILL_DIR}, {baseDir}, <skill>, $CLAUDE_PLUGIN_ROOT.
    let (start, path) = path.split_once('/').filter(|_| path.starts_with(['$', '{', '<'])).unwrap_or(("", path));
    let from_root = start.contains("PLUGIN_ROOT").then_some(path);
    let from_folder = from_root.is_none().then(|| paths::join(folder, path));
    from_folder.into_iter().chain([from_root.unwrap_or(path).to_owned()]).filter_map(|path| resolved(&path))
}

/// Without `.` and `..`. `None` if it leaves the plugin.
fn resolved(path: &str) -> Option<String> {
    let mut parts = Vec::new();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()?),
            name => parts.push(name),
        }
    }
    Some(parts.join("/"))
}

fn page(text: &str, path: &str, offset: usize) -> String {
    let start = text.ceil_char_boundary(offset);
    let end = text.floor_char_boundary(start + PAGE);
    if end == text.len() {
        return text[start..].into();
    }
    let end = text[start..end]
        .rfind('\n')
        .filter(|&line_end| line_end > PAGE / 2)
        .map_or(end, |line_end| start + line_end + 1);
    format!(
        "{}\n[There is more. Call read_skill_file with path {:?} and offset {end}.]",
        &text[start..end],
        shorten(path, 300)
    )
}
