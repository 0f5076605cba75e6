//! One skill, command or agent, as text.

use std::{
    collections::HashSet,
    sync::{Arc, LazyLock},
};

use futures::{StreamExt, TryStreamExt, stream};
use sqlx::PgPool;

use super::{
    browse,
    files::{Content, Files},
    visible,
};
use crate::{
    access::{
        Caller, Registry,
        model::{BuildId, Plugin, Version},
        not_found,
    },
    package::{
        paths,
        powers::{Power, PowerKind},
        source::front_matter,
    },
    platform::{
        cache::Cache,
        error::{Error, Result},
        words::shorten,
    },
    translator::report::{Item, ItemKind, Report},
};

/// In bytes. Search reads no further in one skill.
pub const LONGEST_TEXT: usize = 200 << 10;
/// Nor further in one plugin.
const MOST_TEXT: usize = 16 << 20;
const READS_AT_ONCE: usize = 8;

type Items = Cache<(BuildId, u32), Arc<[Item]>>;

static ITEMS: LazyLock<Items> = LazyLock::new(|| {
    Cache::new("skills", 8, |items| {
        items.iter().map(|item| size_of::<Item>() + item.description.len() + item.path.len()).sum()
    })
});

pub struct Skill {
    pub item: Item,
    /// Its whole file.
    pub text: String,
    /// What it has only when its plugin is installed, each as the end of a sentence.
    pub needs: Vec<String>,
    /// All of its plugin's.
    pub files: Files,
}

pub async fn items(db: &PgPool, version: &Version) -> Result<Arc<[Item]>> {
    let read = || async { Ok(browse::report_of(db, version).await?.contents.items().into()) };
    ITEMS.get_or_make((version.build.id, version.inspected_by), read).await
}

/// One for each item, for the index. A file that is not text gives an empty one.
pub async fn texts(registry: &Registry, version: &Version, items: &[Item]) -> Result<Vec<String>> {
    if items.is_empty() {
        return Ok(Vec::new());
    }
    let files = &Files::of(registry, &version.build).await?;
    let longest = LONGEST_TEXT.min(MOST_TEXT / items.len());
    let read = |at: usize| async move {
        let text = text_of(files, &items[at]).await?;
        Ok::<_, Error>(text[..text.floor_char_boundary(longest)].to_owned())
    };
    stream::iter(0..items.len()).map(read).buffered(READS_AT_ONCE).try_collect().await
}

/// Without the front matter.
pub fn body(text: &str) -> &str {
    front_matter::split(text).map_or(text, |(_, body)| body)
}

/// The version whose skills a person reads: the one that stands for the plugin in their catalog.
pub fn readable_version<'a>(caller: &'a Caller, plugin: &'a Plugin) -> Result<&'a Arc<Version>> {
    visible::listed_version(caller, plugin).filter(|version| plugin.gives_out(version)).ok_or_else(no_such_skill)
}

pub fn no_such_skill() -> Error {
    not_found("such skill, or it is not shared with you")
}

impl Skill {
    /// Of a version that the caller may read.
    pub async fn open(registry: &Registry, version: &Version, name: &str) -> Result<Self> {
        let report = browse::report_of(&registry.db, version).await?;
        let item = Item::find(&report.contents.items(), |known| known == name).cloned().ok_or_else(no_such_skill)?;
        let files = Files::of(registry, &version.build).await?;
        let text = text_of(&files, &item).await?;
        Ok(Self { needs: needs(&item, &text, &report), item, text, files })
    }

    pub fn folder(&self) -> &str {
        paths::parent(&self.item.path)
    }

    /// The other files in its folder, by their paths from there. A command or an agent has none.
    pub fn own_files(&self) -> Vec<&str> {
        let others =
            self.files.all().iter().filter(|file| self.item.kind == ItemKind::Skill && file.path != self.item.path);
        others.filter_map(|file| below(self.folder(), &file.path)).collect()
    }
}

async fn text_of(files: &Files, item: &Item) -> Result<String> {
    let Some(file) = files.get(&item.path) else { return Ok(String::new()) };
    Ok(match files.content(file).await? {
        Content::Text(text) => text,
        Content::Binary | Content::TooLarge => String::new(),
    })
}

fn below<'a>(folder: &str, path: &'a str) -> Option<&'a str> {
    if folder.is_empty() { Some(path) } else { path.strip_prefix(folder)?.strip_prefix('/') }
}

/// Its text is not understood, so this errs toward naming too much.
fn needs(item: &Item, text: &str, report: &Report) -> Vec<String> {
    let named = |what: &str, is_meant: &dyn Fn(&Power) -> bool| {
        let mut names: Vec<&str> =
            report.powers.iter().filter(|power| is_meant(power)).map(|power| power.name.as_str()).collect();
        names.dedup();
        (!names.is_empty()).then(|| format!("{what} ({})", shorten(&names.join(", "), 200)))
    };
    let pieces = text.split(|c: char| !c.is_alphanumeric() && !"._-".contains(c));
    let mentioned: HashSet<&str> = pieces.map(|piece| piece.trim_end_matches('.')).collect();
    let is_its_script = |power: &Power| {
        let is_file = matches!(power.kind, PowerKind::Binary | PowerKind::Executable | PowerKind::Script);
        let is_in_folder = item.kind == ItemKind::Skill && below(paths::parent(&item.path), &power.name).is_some();
        is_file && (is_in_folder || mentioned.contains(paths::file_name(power.name.trim_end_matches('/'))))
    };
    let embeds_commands =
        report.powers.iter().any(|power| power.kind == PowerKind::EmbeddedCommand && power.name == item.path);
    let needs = [
        named("its scripts", &is_its_script),
        embeds_commands.then(|| "the commands that are embedded in its text".into()),
        named("its plugin's MCP servers and apps", &|power| {
            matches!(power.kind, PowerKind::LocalServer | PowerKind::RemoteServer | PowerKind::App)
        }),
        named("its plugin's hooks", &|power| power.kind == PowerKind::Hook),
    ];
    needs.into_iter().flatten().collect()
}
