//! `plugyard init`.

use std::{
    fs,
    path::{self, PathBuf},
};

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::output::Output;
use crate::{catalog::publish::bump::FIRST_VERSION, package::name::PluginName};

#[derive(clap::Args)]
pub struct Init {
    /// The plugin's folder, which is made if need be
    #[arg(default_value = ".")]
    path: PathBuf,
    /// Of the plugin and its skill [default: the folder's]
    #[arg(long)]
    name: Option<String>,
}

impl Init {
    pub fn run(self, output: Output) -> Result<()> {
        let folder = path::absolute(&self.path)?;
        let name = self.name.as_deref().or(folder.file_name().and_then(|name| name.to_str())).context("give --name")?;
        let name = PluginName::lenient(name)?;
        let (needed, optional) = files(&name);
        for (path, _) in &needed {
            ensure!(!folder.join(path).exists(), "{} has {path} already; choose another folder", self.path.display());
        }
        let mut written = Vec::new();
        for (path, content) in needed.into_iter().chain(optional).filter(|(path, _)| !folder.join(path).exists()) {
            let file = folder.join(&path);
            fs::create_dir_all(file.parent().expect("it is in the folder"))
                .and_then(|()| fs::write(&file, content))
                .with_context(|| format!("cannot write {}", file.display()))?;
            written.push(path);
        }
        output.show(&json!({ "name": name, "files": written }), |text, _| {
            let shown = self.path.to_string_lossy();
            let quoted = shlex::try_quote(&shown).unwrap_or_default();
            text.line(format!("Wrote the plugin {name}:"));
            written.iter().for_each(|path| text.line(format!("  {path}")));
            text.line("They hold an example. Put your own skill, description and requests in its place, and then:");
            text.line(format!("  plugyard check {quoted}"));
            text.line(format!("  plugyard try {quoted}"));
            text.line(format!("  plugyard publish {quoted} --bump --share member:EMAIL"));
        });
        Ok(())
    }
}

type Files = Vec<(String, String)>;

/// Those that make the plugin, and those that the folder may have its own of.
fn files(name: &PluginName) -> (Files, Files) {
    let description = "Summarises the uncommitted changes in a git repository.";
    let manifest = json!({ "name": name, "version": FIRST_VERSION, "description": description });
    let skill = format!(
        "---\n\
         name: {}\n\
         description: {description} Use when the user asks what they have changed, or wants a summary of their diff.\n\
         ---\n\n\
         1. Run `git status` and `git diff`.\n\
         2. Group the changes by their purpose.\n\
         3. Answer with one sentence for each group.\n",
        json!(name)
    );
    let requests = ["What have I changed in this repository?", "Summarise my uncommitted diff"];
    let evals = json!({ "skill_name": name, "evals": requests.map(|prompt| json!({ "prompt": prompt })) });
    let needed = vec![
        (".claude-plugin/plugin.json".into(), format!("{manifest:#}\n")),
        (format!("skills/{name}/SKILL.md"), skill),
        (format!("skills/{name}/evals/evals.json"), format!("{evals:#}\n")),
    ];
    let optional = vec![
        ("README.md".into(), format!("# {name}\n\n{description}\n\nAsk your agent: \"{}\"\n", requests[0])),
        ("CHANGELOG.md".into(), format!("# Changes\n\n## {FIRST_VERSION}\n\n- The first version.\n")),
    ];
    (needed, optional)
}
