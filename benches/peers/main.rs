//! `cargo bench`: pipeline beside make, just, Task and mise, and the cost of its guard, gates and jail.
//!
//! Every figure is a median of interleaved runs, given as a ratio to a peer in the same run. Words after `--` pick
//! sections by name.

mod costs;
mod measure;
mod runners;
mod safety;
mod speed;

const SECTIONS: [(&str, fn()); 9] = [
    ("speed", speed::against_peers),
    ("scaling", speed::scaling),
    ("safety", safety::survivors_and_bypasses),
    ("hook", costs::hook),
    ("jail", costs::jail),
    ("finish", costs::finish_gate),
    ("journal", costs::long_journal),
    ("output", costs::large_output),
    ("versions", runners::versions),
];

fn main() {
    let wanted: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    for (name, section) in
        SECTIONS.iter().filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|word| word == name))
    {
        println!("\n## {name}\n");
        section();
    }
}
