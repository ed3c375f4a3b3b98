//! The tutorial's commands, run as they are written.

use crate::common::Home;

#[test]
fn the_first_tune_runs_as_written() {
    let home = Home::new();
    let blocks = include_str!("../../docs/guides/first-tune.md").split("```sh\n").skip(1);
    let script: String = blocks.filter_map(|block| block.split("```").next()).collect();
    let script = format!("set -e\nloopbench() {{ \"$0\" \"$@\"; }}\n{script}");
    let output = home.program("sh").args(["-c", &script, env!("CARGO_BIN_EXE_loopbench")]).output().unwrap();
    let printed = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && printed.contains("Done: ") && printed.contains("PID_v1.h"), "{printed}");
    for (name, words) in
        [("run.html", "<svg"), ("plant.toml", "den = "), ("loopbench.bash", "--trip-above"), ("loopbench.1", ".TH")]
    {
        assert!(home.read(name).contains(words), "{name}");
    }
}
