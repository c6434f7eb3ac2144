//! The folders of `src` form no circle: each uses only those above it in the architecture page's table.

use std::fs;
use std::path::{Path, PathBuf};

fn sources_under(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let all = paths.flat_map(|path| if path.is_dir() { sources_under(&path) } else { vec![path] });
    all.filter(|path| path.extension().is_some_and(|ending| ending == "rs")).collect()
}

#[test]
fn each_folder_uses_only_those_above_it_in_the_map() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let page = fs::read_to_string(root.join("docs/architecture.md")).unwrap();
    let order: Vec<&str> =
        page.lines().filter_map(|line| Some(line.strip_prefix("| `")?.split_once("/` |")?.0)).collect();
    let used = regex::Regex::new(r"crate::(\w+|\{[^}]*\})").unwrap();
    for folder in fs::read_dir(root.join("src"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.is_dir())
    {
        let own = order.iter().position(|name| folder.ends_with(name));
        let own = own.unwrap_or_else(|| panic!("{} is not in the map", folder.display()));
        for file in sources_under(&folder) {
            for found in used.captures_iter(&fs::read_to_string(&file).unwrap()) {
                for name in
                    found[1].split([',', ' ', '{', '}', '\n']).filter_map(|path| path.split("::").next())
                {
                    assert!(!order[own + 1..].contains(&name), "{} uses `{name}`", file.display());
                }
            }
        }
    }
}
