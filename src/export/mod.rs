//! Files and lists that are derived from the manifest.

pub mod completion;
pub mod make;
pub mod spec;
