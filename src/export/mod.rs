//! Files and lists that are derived from the manifest.

pub mod completion;
pub mod graph;
pub mod make;
pub mod scripts;
pub mod spec;
