//! Keeps the source true to docs/architecture.md.

use std::path::{Path, PathBuf};

/// A module's files, without their tests.
fn sources(path: &Path) -> Vec<(PathBuf, String)> {
    if path.is_dir() {
        return path.read_dir().unwrap().flat_map(|entry| sources(&entry.unwrap().path())).collect();
    }
    let path = path.with_extension(path.extension().unwrap_or("rs".as_ref()));
    let is_code = path.extension().unwrap() == "rs" && !path.to_string_lossy().ends_with("tests.rs");
    let text = is_code.then(|| std::fs::read_to_string(&path).unwrap());
    text.map(|text| (path, text.split("mod tests {").next().unwrap().to_owned())).into_iter().collect()
}

#[test]
fn imports_run_one_way_and_the_core_has_no_clock_thread_or_io() {
    let lines = include_str!("../../src/lib.rs").lines();
    let modules: Vec<&str> = lines.filter_map(|line| line.strip_prefix("mod ")?.strip_suffix(';')).collect();
    let core = modules.iter().position(|&module| module == "tune").unwrap();
    for (index, module) in modules.iter().enumerate() {
        let mut banned: Vec<String> = modules[index + 1..].iter().map(|later| format!("crate::{later}::")).collect();
        let outside = ["Instant", "SystemTime", "std::thread", "std::fs", "std::process", "tokio", "println!"];
        banned.extend(outside.into_iter().filter(|_| index <= core).map(String::from));
        for (path, text) in sources(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(module)) {
            assert_eq!(banned.iter().find(|word| text.contains(*word)), None, "{}", path.display());
        }
    }
}
