//! A file that belongs to a person. An edit keeps its byte order mark, line ends, indentation and permissions.

use std::{
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use serde::Serialize;
use serde_json::{Map, Serializer, Value, ser::PrettyFormatter};
use toml_edit::DocumentMut;

const BOM: &str = "\u{feff}";

pub struct TextFile {
    pub path: PathBuf,
    /// With plain line ends. Empty if there is no such file.
    pub text: String,
    has_bom: bool,
    has_crlf: bool,
    is_edited: bool,
}

impl TextFile {
    pub fn read(path: &Path) -> Result<Self> {
        let raw = match fs::read_to_string(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => String::new(),
            raw => raw.with_context(|| format!("cannot read {}", path.display()))?,
        };
        Ok(Self {
            path: path.into(),
            text: raw.trim_start_matches(BOM).replace("\r\n", "\n"),
            has_bom: raw.starts_with(BOM),
            has_crlf: raw.contains("\r\n"),
            is_edited: false,
        })
    }

    /// Of a checkout, whose links could lead to any file of the user's. `root` is canonical.
    pub fn read_within(root: &Path, relative: &str) -> Result<Self> {
        let path = root.join(relative);
        for link in path.ancestors().take_while(|part| *part != root).filter(|part| part.is_symlink()) {
            let is_inside = |target: PathBuf| target.starts_with(root) && !target.starts_with(root.join(".git"));
            ensure!(
                link.canonicalize().is_ok_and(is_inside),
                "{} is a link that leads out of the project; put a real file or folder in its place",
                link.display()
            );
        }
        Self::read(&path)
    }

    pub fn json(&self) -> Result<Map<String, Value>> {
        if self.text.trim().is_empty() {
            return Ok(Map::new());
        }
        serde_json::from_str(&self.text)
            .with_context(|| format!("{} is not a JSON object, so mend it first", self.path.display()))
    }

    pub fn toml(&self) -> Result<DocumentMut> {
        // The parser's own message would quote the line, which may hold a secret.
        self.text.parse().map_err(|error: toml_edit::TomlError| {
            anyhow::anyhow!(
                "{} is not valid TOML, so mend it first",
                self.place_of(error.span().map(|span| span.start))
            )
        })
    }

    /// As `PATH, line N`.
    pub fn place_of(&self, offset: Option<usize>) -> String {
        match offset.and_then(|offset| self.text.get(..offset)) {
            Some(before) => format!("{}, line {}", self.path.display(), before.matches('\n').count() + 1),
            None => self.path.display().to_string(),
        }
    }

    pub fn set_text(&mut self, text: String) {
        self.is_edited |= text != self.text;
        self.text = text;
    }

    /// The text stays as it is if it means the same.
    pub fn set_json(&mut self, object: &Map<String, Value>) -> Result<()> {
        if self.json()? == *object {
            return Ok(());
        }
        let mut indents =
            self.text.lines().map(|line| &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]);
        let indent = indents.find(|indent| !indent.is_empty()).unwrap_or("  ");
        let mut text = Vec::new();
        object
            .serialize(&mut Serializer::with_formatter(&mut text, PrettyFormatter::with_indent(indent.as_bytes())))?;
        self.set_text(String::from_utf8(text)? + "\n");
        Ok(())
    }

    /// Whole or not at all. Returns whether there was anything to save.
    pub fn save(&self) -> Result<bool> {
        if self.is_edited {
            self.write().with_context(|| format!("cannot write {}", self.path.display()))?;
        }
        Ok(self.is_edited)
    }

    fn write(&self) -> Result<()> {
        // A link into someone's dotfiles stays a link.
        let path = self.path.canonicalize().unwrap_or(self.path.clone());
        let folder = path.parent().expect("a file");
        fs::create_dir_all(folder)?;
        let mut draft = tempfile::Builder::new().make_in(folder, |path| fs::File::create_new(path))?;
        if let Ok(existing) = path.metadata() {
            draft.as_file().set_permissions(existing.permissions())?;
        }
        let bom = if self.has_bom { BOM } else { "" };
        write!(draft, "{bom}{}", self.text.replace('\n', if self.has_crlf { "\r\n" } else { "\n" }))?;
        draft.as_file().sync_all()?;
        Ok(draft.persist(&path).map(drop)?)
    }
}
