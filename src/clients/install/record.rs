//! What `install` added, so that it takes out no more than that.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use crate::{
    clients::wiring::Entry,
    error::{Result, StateResult},
    paths,
    state::{self, Durability, State},
    text,
};

const FILE: &str = "install.json";
const VERSION: u32 = 1;

#[derive(Default, Serialize, Deserialize)]
pub struct Record {
    v: u32,
    pub files: BTreeMap<String, Added>,
    /// Files and folders that the user had, though empty. Any other that is left empty was made by us.
    found_empty: BTreeSet<PathBuf>,
}

/// To one JSON file.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Added {
    pub entries: Vec<Entry>,
    /// Lists and objects that the user had, though empty.
    pub found_empty: BTreeSet<Vec<String>>,
    /// `None` if the file was not there.
    pub layout: Option<Layout>,
}

/// Where a text had its white space, which adding to a one-line list changes. Not a copy: settings may hold keys.
#[derive(Clone, Serialize, Deserialize)]
pub struct Layout {
    mask: String,
    sha256: String,
}

impl Record {
    /// One that can't be read counts as missing.
    pub fn load(state: &State) -> Self {
        let record = fs::read(state.path(FILE)).ok().and_then(|bytes| serde_json::from_slice::<Self>(&bytes).ok());
        record.filter(|record| record.v == VERSION).unwrap_or(Self { v: VERSION, ..Self::default() })
    }

    pub fn save(&self, state: &State) -> Result<()> {
        let path = state.path(FILE);
        let bytes = serde_json::to_vec(self).map_err(Into::into);
        bytes.and_then(|bytes| state::replace(&path, &bytes, Durability::Cached)).writing(&path)
    }

    pub fn set(&mut self, file: &str, added: Option<Added>) {
        self.files.remove(file);
        self.files.extend(added.map(|added| (file.into(), added)));
    }

    pub fn note_what_is_empty(&mut self, root: &Path, file: &str) {
        let is_empty = |path: PathBuf| match fs::read_dir(&path) {
            Ok(mut entries) => entries.next().is_none(),
            Err(_) => path.metadata().is_ok_and(|file| file.len() == 0),
        };
        self.found_empty.extend(Path::new(file).ancestors().filter(|name| is_empty(root.join(name))).map(Into::into));
    }

    pub fn was_empty(&self, root: &Path, real: &Path) -> bool {
        self.found_empty.iter().any(|name| paths::resolve(&root.join(name)) == real)
    }
}

impl Layout {
    pub fn of(text: &str) -> Self {
        Self { mask: text.replace(|c: char| !c.is_whitespace(), "x"), sha256: text::sha256(text) }
    }

    /// The original, if it can be had from `text` by moving white space.
    pub fn restore(&self, text: &str) -> Option<String> {
        let mut ink = text.chars().filter(|c| !c.is_whitespace());
        let filled: Option<String> = self.mask.chars().map(|c| if c == 'x' { ink.next() } else { Some(c) }).collect();
        // A blank file was read as an empty object.
        let is_used_up = ["", "{}"].contains(&ink.collect::<String>().as_str());
        filled.filter(|filled| is_used_up && text::sha256(filled) == self.sha256)
    }
}
