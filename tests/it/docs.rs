//! Every YAML example in the documentation is a valid `tasks.yaml`.

use std::fs;

use crate::support::{Project, repository};

#[test]
fn every_example_loads() {
    let root = glob::Pattern::escape(repository("").to_str().unwrap());
    let pages = ["README.md", "docs/**/*.md"].map(|pattern| glob::glob(&format!("{root}{pattern}")).unwrap());
    let mut examples = 0;
    for page in pages.into_iter().flatten().map(Result::unwrap) {
        for rest in fs::read_to_string(&page).unwrap().split("```yaml\n").skip(1) {
            let (example, _) = rest.split_once("```").unwrap();
            let output = Project::new(example).pipeline(&["help"]);
            assert_eq!(output.code, 0, "{}:\n{example}\n{}", page.display(), output.stderr);
            examples += 1;
        }
    }
    assert!(examples > 0);
}
