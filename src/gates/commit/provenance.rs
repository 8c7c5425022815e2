//! The record beside each fixture, which says where it was captured, when, and what it held.

use std::{
    collections::BTreeSet,
    ffi::OsStr,
    io::{self, BufRead, BufReader, Read},
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use serde::Deserialize;
use sha2::{Digest, Sha256};

use super::{
    Finding,
    blobs::Blobs,
    content::Text,
    revision::{Change, Revision},
};
use crate::{manifest::CommitRule, text::hex};

const SUFFIX: &str = ".provenance.json";
/// These stand among fixtures without being data.
const FILES_OF_GIT: [&str; 3] = [".gitkeep", ".gitignore", ".gitattributes"];

#[derive(Default, Deserialize)]
#[serde(default)]
struct Record {
    #[serde(alias = "url", alias = "source")]
    source_url: String,
    #[serde(alias = "captured_at", alias = "capture_date", alias = "date")]
    captured: String,
    sha256: String,
}

/// The files that changed, or whose record did.
pub fn concerned(changes: &[Change]) -> BTreeSet<&Path> {
    let names = changes.iter().map(|change| change.path.as_os_str().as_bytes());
    let paths = names.map(|name| Path::new(OsStr::from_bytes(name.strip_suffix(SUFFIX.as_bytes()).unwrap_or(name))));
    paths.filter(|path| !FILES_OF_GIT.iter().any(|name| path.ends_with(name))).collect()
}

pub fn check(revision: &Revision, fixtures: &BTreeSet<&Path>, blobs: &mut Blobs) -> io::Result<Vec<Finding>> {
    if fixtures.is_empty() {
        return Ok(Vec::new());
    }
    let (files, mut findings) = (revision.files()?, Vec::new());
    for (path, id) in fixtures.iter().filter_map(|path| files.get_key_value(*path)) {
        let (hash, record) = (blobs.read(id, sha256)?, record_of(path));
        let fault = match files.get(&record) {
            Some(id) => fault(&blobs.read(id, Text::read)?.map(|text| text.bytes).unwrap_or_default(), &hash),
            None => Some("is not in the commit"),
        };
        findings.extend(fault.map(|fault| {
            let template = format!(r#"{{"source_url": "https://...", "captured": "YYYY-MM-DD", "sha256": "{hash}"}}"#);
            let next =
                format!("capture the file from its source, then write and stage {}: {template}", record.display());
            Finding::new(CommitRule::Provenance.name(), format!("this fixture's record {fault}"), next).in_file(path)
        }));
    }
    Ok(findings)
}

fn record_of(fixture: &Path) -> PathBuf {
    fixture.with_added_extension(&SUFFIX[1..])
}

/// Completes "the record ...".
fn fault(record: &[u8], hash: &str) -> Option<&'static str> {
    let Ok(Record { source_url, captured, sha256 }) = serde_json::from_slice(record) else {
        return Some("is not a JSON object with three strings");
    };
    let is_url = source_url.split_once("://").is_some_and(|(_, rest)| rest.contains(char::is_alphanumeric));
    let is_date = captured.parse::<jiff::civil::Date>().is_ok() || captured.parse::<jiff::Timestamp>().is_ok();
    let demands = [
        (is_url, "has no URL as its `source_url`"),
        (is_date, "has no date as its `captured`"),
        (sha256.eq_ignore_ascii_case(hash), "has a `sha256` that differs from the file's hash"),
    ];
    demands.into_iter().find_map(|(holds, fault)| (!holds).then_some(fault))
}

fn sha256(blob: &mut dyn Read) -> io::Result<String> {
    let (mut blob, mut hasher) = (BufReader::new(blob), Sha256::new());
    while let length @ 1.. = blob.fill_buf()?.len() {
        hasher.update(blob.buffer());
        blob.consume(length);
    }
    Ok(hex(&hasher.finalize()))
}
