//! Each sample in the manual is what the program prints, and each link leads somewhere.

use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

fn pages() -> Vec<PathBuf> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let entries =
        ["docs", "docs/guides"].into_iter().flat_map(|folder| fs::read_dir(root.join(folder)).unwrap());
    let paths = entries.map(|entry| entry.unwrap().path()).chain([root.join("README.md")]);
    paths.filter(|path| path.extension().is_some_and(|ending| ending == "md")).collect()
}

/// A sample that ends in an ellipsis is the start of the output. On Windows, commands are quoted in another way.
#[cfg(unix)]
#[test]
fn each_sample_is_the_demos_output() {
    let sample = Regex::new(r"(?s)```console\n\$ agentctl (--demo[^\n]*)\n(.*?)```").unwrap();
    let (home, mut samples) = (crate::support::Home::new(), 0);
    for page in pages() {
        let old = fs::read_to_string(&page).unwrap();
        let new = sample.replace_all(&old, |found: &regex::Captures<'_>| {
            samples += 1;
            let mut output = home.ok(&found[1].split(' ').collect::<Vec<_>>());
            if found[2].ends_with("…\n") {
                let start = output.split_inclusive('\n').take(found[2].lines().count() - 1);
                output = start.chain(["…\n"]).collect();
            }
            format!("```console\n$ agentctl {}\n{output}```", &found[1])
        });
        if std::env::var_os("INSTA_UPDATE").is_some_and(|mode| mode == "always") {
            fs::write(&page, &*new).unwrap();
        } else {
            assert_eq!(new, old, "run the tests with INSTA_UPDATE=always to renew {page:?}");
        }
    }
    assert!(samples >= 6);
}

#[test]
fn each_link_leads_to_a_file_and_a_heading() {
    let link = Regex::new(r"\]\(([^)#:]*)(?:#([^)]*))?\)").unwrap();
    let anchor = |heading: &str| {
        let kept = heading
            .trim_start_matches('#')
            .trim()
            .chars()
            .filter(|c| c.is_alphanumeric() || " -_".contains(*c));
        kept.collect::<String>().to_lowercase().replace(' ', "-")
    };
    for page in pages() {
        for found in link.captures_iter(&fs::read_to_string(&page).unwrap()) {
            let target = if found[1].is_empty() { page.clone() } else { page.with_file_name(&found[1]) };
            assert!(target.exists(), "{page:?}: {}", &found[0]);
            if let Some(wanted) = found.get(2) {
                let text = fs::read_to_string(target).unwrap();
                let mut headings = text.lines().filter(|line| line.starts_with('#'));
                assert!(
                    headings.any(|heading| anchor(heading) == wanted.as_str()),
                    "{page:?}: {}",
                    &found[0]
                );
            }
        }
    }
}
