//! `plugyard import`.

use std::process::ExitCode;

use anyhow::Result;
use indicatif::{ProgressBar, ProgressStyle};

use super::{
    output::{Output, Text, inert, to_stderr, warn},
    publish::Sharing,
};
use crate::{
    api_client::{
        ApiClient,
        import::{self, Imported, Row, Status},
    },
    platform::words::wire_name,
};

#[derive(clap::Args)]
pub struct Import {
    /// A folder, archive or git URL (URL#REF for a branch, tag or commit) with a marketplace or plugins in it
    source: String,
    #[command(flatten)]
    sharing: Sharing,
    /// Only these plugins; can be repeated
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    only: Vec<String>,
    /// Accept a credential in a manifest, MCP configuration or .env file
    #[arg(long)]
    allow_credentials: bool,
    /// Add versions also to plugins of the same name that came from elsewhere
    #[arg(long)]
    take_over: bool,
    /// Ask the server what would happen, and change nothing
    #[arg(long)]
    dry_run: bool,
}

impl Import {
    pub fn run(self, client: &ApiClient, output: Output) -> Result<ExitCode> {
        let Self { source, sharing, only, allow_credentials, take_over, dry_run } = self;
        let import = import::Import {
            source,
            audiences: sharing.audiences,
            only,
            allow_credentials,
            take_over,
            dry_run,
            as_author: None,
        };
        run(&import, client, output)
    }
}

pub fn run(import: &import::Import, client: &ApiClient, output: Output) -> Result<ExitCode> {
    let style = ProgressStyle::with_template("Importing {bar:30} {pos}/{len} {wide_msg}")?;
    let progress = ProgressBar::no_length().with_style(style);
    let imported = import.run(client, |done, total, name| {
        progress.set_length(total as u64);
        progress.set_position(done as u64);
        progress.set_message(inert(name));
        if progress.is_hidden() && !output.json {
            to_stderr(format!("[{}/{total}] {name}", done + 1));
        }
    });
    progress.finish_and_clear();
    let imported = imported?;
    imported.plugins.iter().for_each(|row| warn(&row.warnings));
    let has_failed = imported.plugins.iter().any(|row| row.status == Status::Failed);
    output.show(&imported, table);
    Ok(if has_failed { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

fn table(text: &mut Text, Imported { plugins, notices, dry_run }: &Imported) {
    let word = |status| if *dry_run && status == Status::Published { "to publish".into() } else { wire_name(status) };
    // Failures come last, where the eye ends up.
    let (failed, done): (Vec<&Row>, _) = plugins.iter().partition(|row| row.status == Status::Failed);
    let rows = (done.into_iter().chain(failed))
        .map(|row| [row.name.clone(), row.version.clone().unwrap_or_default(), word(row.status), row.message.clone()]);
    text.table(["PLUGIN", "VERSION", "STATUS", "REMARKS"], rows, "The marketplace lists no plugin.");
    let totals = [Status::Published, Status::Unchanged, Status::Failed]
        .map(|status| format!("{} {}", plugins.iter().filter(|row| row.status == status).count(), word(status)));
    text.line("");
    notices.iter().for_each(|notice| text.line(notice));
    text.line(format!("{}.{}", totals.join(", "), if *dry_run { " This was a dry run: nothing changed." } else { "" }));
}
