//! `design`, `report`, `replay` and `tune` say the same of one recording, whatever the plant.

use clap::FromArgMatches;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use super::{Cli, answer, grammar};
use crate::files;
use crate::tui::tests::designs_in_replay;

struct Folder(tempfile::TempDir);

impl Folder {
    fn with_plant((gain, lag_s, delay_s, friction): (f64, f64, f64, f64)) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        let (setpoint, den) = (20.0 + 45.0 * gain, [lag_s * lag_s / 8.0, 1.125 * lag_s, 1.0]);
        let plant = format!(
            "num = [{gain}]\nden = {den:?}\ndelay_s = {delay_s}\nfriction = {friction}\noffset = 20\nnoise = 0.02\n\
             output_min = 0\noutput_max = 100\nsample_s = 0.25\nsetpoint = {setpoint}"
        );
        std::fs::write(folder.0.path().join("plant.toml"), plant).unwrap();
        folder
    }

    /// A word that starts with `./` is a file in the folder.
    fn run(&self, words: &str) -> Value {
        let placed = |word: &str| word.strip_prefix("./").map_or(word.into(), |name| self.0.path().join(name));
        let matches = grammar().get_matches_from(format!("loopbench {words} --json").split(' ').map(placed));
        let json =
            answer(Cli::from_arg_matches(&matches).unwrap(), &super::given::GivenFlags::new(&grammar(), &matches)).json;
        assert!(json["error"].is_null(), "{words}: {}", json["error"]);
        json
    }

    fn report(&self) -> String {
        self.run("report ./run.csv --out ./run.html");
        std::fs::read_to_string(self.0.path().join("run.html")).unwrap()
    }

    /// What the replay proposes and what it says of the gains that ran, once `design` has proposed the same.
    fn replay(&self) -> [crate::design::Design; 2] {
        let run = files::open(&self.0.path().join("run.csv"), &Default::default()).unwrap();
        let [proposed, current] = designs_in_replay(run).map(Result::unwrap);
        let designed = self.run("design ./run.csv");
        assert_eq!((&designed["pid"], &designed["margins"]), (&json!(proposed)["pid"], &json!(proposed.margins)));
        [proposed, current]
    }
}

fn plants() -> impl Strategy<Value = (f64, f64, f64, f64)> {
    (0.5..3.0, 10.0..40.0, 0.5..4.0, prop_oneof![Just(0.0), 1.0..5.0])
}

proptest! {
    #![proptest_config(Config { cases: 4, max_shrink_iters: 0, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn of_a_round(plant in plants(), dialect in prop::sample::select(vec!["loopbench", "marlin"])) {
        let (folder, p) = (Folder::with_plant(plant), 1.5 / plant.0);
        folder.run(&format!("sim --plant ./plant.toml --dialect {dialect} --p {p:.2} --i {:.3} --d 0 --duration 300 --out ./run.csv", p / plant.1));
        let ([proposed, current], report) = (folder.replay(), folder.report());
        prop_assert!(report.contains(&format!("not yet run: {}.", proposed.gains)), "{}", proposed.gains);
        prop_assert!(report.contains(&format!(">{:.2}<", current.margins.ms)), "{:?}", current.margins);
    }

    #[test]
    fn of_a_tuning(plant in plants()) {
        let folder = Folder::with_plant(plant);
        let tuned = folder.run("tune --plant ./plant.toml --out ./run.csv");
        let ([_, current], ms) = (folder.replay(), tuned["margins"]["ms"].as_f64().unwrap());
        prop_assert_eq!(&json!(current)["pid"], &tuned["pid"]);
        prop_assert!((current.margins.ms - ms).abs() < 1e-3, "{:?}, not {ms}", current.margins);
        let shown = format!(">{ms:.2}<");
        prop_assert!(folder.report().contains(&shown));
    }
}
