//! Turns a set of paths into git's nested tree objects.

use std::{collections::BTreeMap, io};

use gix_object::{
    Kind, WriteTo,
    tree::{Entry, EntryKind, EntryRef},
};

use super::{ObjectId, object::Object};

#[derive(Clone, Default)]
pub struct TreeBuilder {
    leaves: BTreeMap<String, (EntryKind, ObjectId)>,
    folders: BTreeMap<String, TreeBuilder>,
}

impl TreeBuilder {
    pub fn add_file(&mut self, path: &str, id: ObjectId, executable: bool) {
        let kind = if executable { EntryKind::BlobExecutable } else { EntryKind::Blob };
        self.add(path, kind, id);
    }

    /// Mounts a tree whose objects exist already.
    pub fn add_tree(&mut self, path: &str, id: ObjectId) {
        self.add(path, EntryKind::Tree, id);
    }

    fn add(&mut self, path: &str, kind: EntryKind, id: ObjectId) {
        match path.split_once('/') {
            Some((folder, rest)) => self.folders.entry(folder.into()).or_default().add(rest, kind, id),
            None => drop(self.leaves.insert(path.into(), (kind, id))),
        }
    }

    /// Returns the root tree, and hands the trees below it to `subtrees`.
    /// The builder stays usable: after a further `add_file`, only the root is built again.
    pub fn build(&mut self, subtrees: &mut Vec<Object>) -> io::Result<Object> {
        for (name, mut folder) in std::mem::take(&mut self.folders) {
            let tree = folder.build(subtrees)?;
            self.leaves.insert(name, (EntryKind::Tree, tree.id));
            subtrees.push(tree);
        }
        let mut entries: Vec<Entry> = (self.leaves.iter())
            .map(|(name, &(kind, oid))| Entry { mode: kind.into(), filename: name.as_str().into(), oid })
            .collect();
        // Git sorts a folder as if its name ended in a slash.
        entries.sort();
        let mut content = Vec::new();
        gix_object::Tree { entries }.write_to(&mut content)?;
        Ok(Object::new(Kind::Tree, content))
    }
}

/// A tree of nothing but trees that exist already. It copies no name, and so is quicker than a [`TreeBuilder`].
pub fn of_folders<'a>(folders: &'a [(&'a str, ObjectId)]) -> io::Result<Object> {
    let entry =
        |(name, oid): &'a (&str, ObjectId)| EntryRef { mode: EntryKind::Tree.into(), filename: (*name).into(), oid };
    let mut entries = Vec::from_iter(folders.iter().map(entry));
    entries.sort();
    let mut content = Vec::new();
    gix_object::TreeRef { entries }.write_to(&mut content)?;
    Ok(Object::new(Kind::Tree, content))
}

#[test]
fn both_ways_give_one_tree() {
    let id = Object::new(Kind::Tree, Vec::new()).id;
    // Git's order is not that of the names.
    let folders = ["a", "a-b", "a.b", "a0"].map(|name| (name, id));
    let mut builder = TreeBuilder::default();
    folders.iter().for_each(|&(name, id)| builder.add_tree(name, id));
    assert_eq!(of_folders(&folders).unwrap().id, builder.build(&mut Vec::new()).unwrap().id);
}
