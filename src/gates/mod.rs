//! The checks on an agent's work: after an edit, before it stops, and in a commit.
