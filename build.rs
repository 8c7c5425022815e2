//! Links the two programs statically and at a fixed address, where the system can.
//!
//! An agent pays start-up on every call, and loading libraries and relocating tables is half of it. The usual switch,
//! `-C target-feature=+crt-static`, can't be set by a package, and breaks procedural macros without `--target`. So the
//! linker is shown scripts that stand for the shared libraries. `PIPELINE_LINK=dynamic` turns this off.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

const STAND_INS: [(&str, &str); 7] = [
    ("c", "libc.a libgcc_eh.a libgcc.a"),
    ("gcc_s", "libgcc_eh.a libgcc.a"),
    ("m", "libm.a"),
    ("dl", "libdl.a"),
    ("pthread", "libpthread.a"),
    ("rt", "librt.a"),
    ("util", "libutil.a"),
];
const PROBE: &str = "fn main() { assert!(std::thread::spawn(|| panic!()).join().is_err()) }";

fn main() {
    println!("cargo::rerun-if-changed=build.rs\ncargo::rerun-if-env-changed=PIPELINE_LINK");
    let variable = |name| env::var(name).unwrap_or_default();
    let (target, folder) = (variable("TARGET"), PathBuf::from(variable("OUT_DIR")));
    // Flags of the user's own, such as a sanitizer or another linker, are not what the probe tries.
    let is_plain = variable("CARGO_ENCODED_RUSTFLAGS").is_empty() && variable("RUSTC_LINKER").is_empty();
    let is_wanted =
        variable("PIPELINE_LINK") != "dynamic" && target.ends_with("-linux-gnu") && target == variable("HOST");
    let arguments = ["-no-pie".into(), "-static".into(), format!("-L{}", folder.display())];
    if is_plain && is_wanted && links_and_runs(&variable("RUSTC"), &folder, &arguments).unwrap_or(false) {
        for argument in arguments {
            println!("cargo::rustc-link-arg-bins={argument}");
        }
    }
}

fn links_and_runs(rustc: &str, folder: &Path, arguments: &[String]) -> std::io::Result<bool> {
    for (library, archives) in STAND_INS {
        fs::write(folder.join(format!("lib{library}.so")), format!("GROUP({archives})"))?;
    }
    fs::write(folder.join("probe.rs"), PROBE)?;
    let succeeds = |command: &mut Command| {
        Ok::<_, std::io::Error>(command.current_dir(folder).stderr(Stdio::null()).status()?.success())
    };
    let link_arguments = arguments.iter().map(|argument| format!("-Clink-arg={argument}"));
    Ok(succeeds(Command::new(rustc).arg("probe.rs").args(link_arguments))?
        && succeeds(&mut Command::new(folder.join("probe")))?)
}
