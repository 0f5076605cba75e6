//! Everything that inspection can remark on. `docs/findings.md` lists the same codes.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::platform::words::shorten;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    Error,
    Warning,
    Note,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
pub struct Finding {
    /// Stable. A string, so that a stored finding outlives its rule.
    pub code: String,
    pub severity: Severity,
    pub path: Option<String>,
    pub line: Option<usize>,
    pub message: String,
    pub fix: String,
}

macro_rules! codes {
    ($($variant:ident $code:literal $severity:ident $fix:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Code { $($variant,)* }

        impl Code {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            fn definition(self) -> (&'static str, Severity, &'static str) {
                match self { $(Self::$variant => ($code, Severity::$severity, $fix),)* }
            }
        }
    };
}

codes! {
    Credential "credential" Error "Revoke it, and read it from an environment variable instead.",
    InvalidJson "invalid_json" Error "Correct the file and save it as UTF-8.",
    SkillNotLoaded "skill_not_loaded" Warning "Open the file with a front matter block: a line ---, `name:` and `description:` in valid YAML, and another ---.",
    PossibleCredential "possible_credential" Warning "If it is real, revoke it. In an example, use a placeholder such as YOUR_TOKEN.",
    MissingDescription "missing_description" Warning "Add a description that says what it does and when to use it.",
    VagueDescription "vague_description" Warning "Say what the skill does and when to use it: the model chooses by this text.",
    LongDescription "long_description" Warning "Keep it to 1,024 characters, and move the detail into the body.",
    SimilarSkills "similar_skills" Warning "Merge them, or say in each description what sets it apart.",
    DuplicateSkillName "duplicate_skill_name" Warning "Give each skill a name of its own.",
    NameCollision "name_collision" Warning "Rename one of them.",
    LfsPointer "lfs_pointer" Warning "Run git lfs pull, and publish that folder.",
    PackagesNotInstalled "packages_not_installed" Warning "Bundle the code with its packages into one file. For Claude Code alone, a package.json and a current package-lock.json at the plugin's top are enough.",
    PackageSkill "package_skill" Note "Remove it. To offer it as a skill, move its folder to skills/.",
    UnlistedSkill "unlisted_skill" Note "If it is meant to load, move it to skills/NAME/, or name its folder under `skills` in the manifest.",
    MissingPath "missing_path" Warning "Add the file to the plugin, or correct the path.",
    NotExecutable "not_executable" Warning "Run chmod +x on it, or name its interpreter in the command.",
    CrlfScript "crlf_script" Warning "Save it with LF line ends.",
    AbsolutePath "absolute_path" Warning "Use ${CLAUDE_PLUGIN_ROOT}, or a path relative to the project.",
    UnpinnedServer "unpinned_server" Warning "Name an exact version, as in server@1.2.3.",
    WindowsPath "windows_path" Warning "Rename it, without < > : \" | ? * \\, a final dot or space, or a device name such as con or aux.",
    InvisibleUnicode "invisible_unicode" Warning "Remove the characters, or write them as escapes.",
    PipedDownload "piped_download" Warning "Ship the script in the plugin, or install a package at an exact version.",
    IncompleteInventory "incomplete_inventory" Warning "Leave out generated files and dependencies. Until then, no rule can clear it.",
    RuleMatched "rule_matched" Warning "Remove what the rule matches, or ask an admin for an exception.",
    BrokenLink "broken_link" Warning "Remove the link, or add what it points to.",
    InvalidField "invalid_field" Warning "Correct the field or remove it.",
    InvalidServer "invalid_server" Warning "Give the server a `url`, or one program as its `command` and the rest as `args`.",
    InvalidHook "invalid_hook" Warning "Write hooks as {\"hooks\": {EVENT: [{\"hooks\": [{\"type\": \"command\", \"command\": …}]}]}}.",
    UnknownEvent "unknown_event" Warning "Use one of the clients' events, such as PostToolUse with a matcher.",
    UnexpandedVariable "unexpanded_variable" Warning "Read the variable in a script, or write it where the client expands it.",
    UnreadHooks "unread_hooks" Warning "Move it to hooks/hooks.json, or name it under `hooks` in the manifest.",
        RelativePath "relative_path" Warning "Write ${CLAUDE_PLUGIN_ROOT}/ before it.",
    MisplacedPart "misplaced_part" Warning "Move it to where clients look, or name it in the manifest.",
    ManifestsDisagree "manifests_disagree" Warning "Make them agree, or keep one manifest: the others are generated.",
        MissingDependency "missing_dependency" Warning "Publish that plugin too, and share both with the same people.",
    ForeignDependency "foreign_dependency" Warning "Publish or import that plugin here too, and name it without a marketplace.",
    DependencyOutOfRange "dependency_out_of_range" Warning "Widen the range, or deliver a version of that plugin which is in it.",
    BreaksDependent "breaks_dependent" Warning "Publish the other plugin with a wider range, or move the channel back.",
    OutdatedBuild "outdated_build" Warning "See what would change with `plugyard rebuild --dry-run`, and then rebuild it.",
    NotInspected "not_inspected" Warning "Publish a version that passes `plugyard check`.",
    SharedServerName "shared_server_name" Note "Rename the server if people will install both plugins.",
    SkillNameMismatch "skill_name_mismatch" Note "Make `name` equal to the folder's name.",
    ReservedName "reserved_name" Note "Name the plugin for what it does.",
    Outranked "outranked" Note "Put the request's telling words in the skill's description, or say what sets it apart from the other.",
    Normalized "normalized" Note "Write it that way in the manifest.",
}

impl Code {
    pub fn as_str(self) -> &'static str {
        self.definition().0
    }

    /// False for those that depend on what else is in the workspace, which only the publisher is told.
    pub fn is_stored(self) -> bool {
        !matches!(
            self,
            Self::MissingDependency
                | Self::DependencyOutOfRange
                | Self::BreaksDependent
                | Self::SharedServerName
                | Self::Outranked
                | Self::RuleMatched
        )
    }

    pub fn on_plugin(self, message: impl AsRef<str>) -> Finding {
        let (code, severity, fix) = self.definition();
        Finding {
            code: code.into(),
            severity,
            path: None,
            line: None,
            message: shorten(message.as_ref(), 600),
            fix: fix.into(),
        }
    }

    pub fn at(self, path: &str, message: impl AsRef<str>) -> Finding {
        Finding { path: Some(path.into()), ..self.on_plugin(message) }
    }
}

impl Finding {
    pub fn on_line(self, line: Option<usize>) -> Self {
        Self { line, ..self }
    }

    /// Where the code's usual fix does not fit the case.
    pub fn with_fix(self, fix: impl Into<String>) -> Self {
        Self { fix: fix.into(), ..self }
    }

    pub fn blocks_publishing(&self) -> bool {
        self.code == Code::Credential.as_str()
    }

    /// `path:line`, as far as it is known.
    pub fn place(&self) -> String {
        match (&self.path, self.line) {
            (Some(path), Some(line)) => format!("{path}:{line}"),
            (Some(path), None) => path.clone(),
            (None, _) => "plugin".into(),
        }
    }
}

const MOST_OF_ONE_CODE: usize = 25;

/// Gravest first, without repeats, and with a long run of one code cut short.
pub fn tidy(mut findings: Vec<Finding>) -> Vec<Finding> {
    let mut seen = HashSet::new();
    findings.retain(|finding| seen.insert(finding.clone()));
    findings.sort_by(|a, b| (a.severity, &a.path, a.line).cmp(&(b.severity, &b.path, b.line)));
    let mut totals = HashMap::<String, usize>::new();
    findings.retain(|finding| {
        let total = totals.entry(finding.code.clone()).or_default();
        *total += 1;
        *total <= MOST_OF_ONE_CODE
    });
    for finding in findings.iter_mut().rev() {
        if let Some(total) = totals.remove(&finding.code).filter(|&total| total > MOST_OF_ONE_CODE) {
            finding.message += &format!(" There are {} more of this kind.", total - MOST_OF_ONE_CODE);
        }
    }
    findings
}
