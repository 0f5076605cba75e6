//! Tells an author for which of their own example requests search ranks another skill higher.

use std::{fs::File, io, time::Duration};

use serde_json::Value;
use tantivy::{Index, IndexWriter};

use super::{
    LONGEST_QUERY, Search,
    query::Query,
    ranking::Scores,
    schema::{self, FIELDS},
    view::{Segment, View},
};
use crate::{
    access::Caller,
    catalog::{
        publish::{self, Outcome, Publication, PublishOptions},
        skills::LONGEST_TEXT,
    },
    package::{
        checks::credentials::redact,
        name::PluginName,
        paths,
        report::{Code, Finding, tidy},
        source::{manifests::Layout, one_or_many, skills::EVALS_FILE},
        tree::FileTree,
    },
    platform::{
        error::Result,
        words::shorten,
        work::{Shares, Slots},
    },
    translator::report::{Item, ItemKind, Report},
};

const MOST_EXAMPLES: usize = 200;
/// A plugin with more is not compared, since its draft is indexed in memory.
const MOST_ITEMS: usize = 500;
/// In bytes, shared between its skills.
const MOST_DRAFT_TEXT: usize = 4 << 20;
/// The least that tantivy takes.
const WRITER_MEMORY: usize = 15_000_000;

/// Apart from searches, which must not wait for a publish.
static COMPARING: Slots =
    Slots::new("comparisons", Shares { all: 2, workspace: 1, caller: 1 }, Duration::from_secs(20));

struct Example {
    request: String,
    /// The file that it stands in.
    path: String,
    /// `None` where any of the plugin's skills will do.
    skill: Option<String>,
}

impl Search {
    /// Publishes, and adds those findings. They name plugins that a later reader may not see, so they are not stored.
    pub async fn publish(&self, caller: Caller, options: PublishOptions, upload: File) -> Result<Publication> {
        // A mirror that is run again has nothing new to learn.
        let is_import = options.revise;
        let mut publication = publish::publish(self.registry.clone(), caller.clone(), options, upload).await?;
        if let Some(files) =
            publication.served.take().filter(|_| !is_import || publication.outcome != Outcome::Unchanged)
        {
            let report = &mut publication.report;
            // The version is published, so advice that cannot be had is no failure.
            let findings = self.outranked(&caller, report.clone(), files).await;
            report.findings.extend(tidy(findings.unwrap_or_default()));
        }
        Ok(publication)
    }

    async fn outranked(&self, caller: &Caller, report: Report, files: FileTree) -> Result<Vec<Finding>> {
        let items = report.contents.items();
        if !(1..=MOST_ITEMS).contains(&items.len()) {
            return Ok(Vec::new());
        }
        let slot = COMPARING.take(caller.requester()).await?;
        let (examples, items, files) = slot.compute(move || (examples(&items, &files), items, files)).await?;
        let examples = examples?;
        if examples.is_empty() {
            return Ok(Vec::new());
        }
        let view = self.view(caller).await?;
        let compare = move || {
            let replaced = view.catalog.listings().position(|(other, _)| other.name == report.name);
            let view = view.with_draft(replaced, &Segment::all_of(&draft(&report, &items, &files)?)?);
            let findings = examples.iter().filter_map(|example| example.outranked(&view, &report.name).transpose());
            findings.collect()
        };
        COMPARING.take(caller.requester()).await?.compute(compare).await?
    }
}

impl Example {
    fn outranked(&self, view: &View, plugin: &PluginName) -> Result<Option<Finding>> {
        let scores = Scores::of_skills(view, &Query::new(&self.request, view)?)?;
        let Some(best) = scores.best(1, |_| true).pop() else { return Ok(None) };
        let name = best.item(view)?.name;
        let is_own = best.place == view.catalog.len();
        if is_own && self.skill.as_ref().is_none_or(|skill| *skill == name) {
            return Ok(None);
        }
        let winner = if is_own { plugin } else { &view.catalog.at(best.place).0.name };
        let own =
            self.skill.as_ref().map_or_else(|| format!("every skill of {plugin}"), |skill| format!("{plugin}:{skill}"));
        let message = format!(
            "For {:?}, search ranks {winner}:{name} above {own}. That is search by words, not a model's choice.",
            shorten(&self.request, 120)
        );
        Ok(Some(Code::Outranked.at(&self.path, redact(message)?)))
    }
}

fn examples(items: &[Item], files: &FileTree) -> io::Result<Vec<Example>> {
    let json = |path: &str| {
        io::Result::Ok(files.text(path)?.and_then(|text| serde_json::from_str::<Value>(&text).ok()).unwrap_or_default())
    };
    let mut examples = Vec::new();
    let mut add = |request: &Value, path: &str, skill: Option<&String>| {
        if let Some(request) = request.as_str().filter(|_| examples.len() < MOST_EXAMPLES) {
            examples.push(Example {
                request: request.chars().take(LONGEST_QUERY).collect(),
                path: path.into(),
                skill: skill.cloned(),
            });
        }
    };
    let manifest = Layout::Codex.manifest_path();
    for prompt in one_or_many(json(manifest)?.pointer("/interface/defaultPrompt")) {
        add(prompt, manifest, None);
    }
    for skill in items.iter().filter(|item| item.kind == ItemKind::Skill) {
        let path = paths::join(paths::parent(&skill.path), EVALS_FILE);
        let file = json(&path)?;
        let cases = [&file, &file["evals"], &file["cases"]].into_iter().find_map(Value::as_array);
        for case in cases.into_iter().flatten() {
            // Authors also list requests that must not bring their skill up.
            let is_for_it = case.get("expected_skill").is_none_or(|expected| *expected == skill.name)
                && case["should_trigger"] != false;
            if let Some(request) =
                ["prompt", "question", "query"].into_iter().find_map(|key| case.get(key)).filter(|_| is_for_it)
            {
                add(request, &path, Some(&skill.name));
            }
        }
    }
    Ok(examples)
}

fn draft(plugin: &Report, items: &[Item], files: &FileTree) -> Result<Index> {
    let index = Index::create_in_ram(FIELDS.schema.clone());
    schema::register_tokenizers(&index);
    let mut writer: IndexWriter = index.writer_with_num_threads(1, WRITER_MEMORY)?;
    let longest = LONGEST_TEXT.min(MOST_DRAFT_TEXT / items.len());
    for item in items {
        let text = files.text(&item.path)?.unwrap_or_default();
        writer.add_document(schema::of_item(0, plugin, item, &text[..text.floor_char_boundary(longest)]))?;
    }
    writer.commit()?;
    writer.wait_merging_threads()?;
    Ok(index)
}
