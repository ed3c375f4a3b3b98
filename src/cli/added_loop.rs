//! `--add-loop`: another of a device's loops, to run beside the first.

use anyhow::Result;

use super::answer::misuse;
use super::configure;
use crate::engine::Config;
use crate::files::profile::{LinkTable, Profile};
use crate::runtime::PortSettings;
use crate::text::printable;

/// The loops that `names` stand for: each a target of the `first` loop's dialect, or a profile. The flags are the first
/// loop's alone, since a hot end's setpoint and limits would burn a bed.
pub fn plan(names: &[String], first: &Config, port: &PortSettings) -> Result<Vec<(Config, Profile)>> {
    let dialect = first.dialect;
    if !names.is_empty() && !dialect.runs_targets_together {
        let able = crate::device::DIALECTS.iter().filter(|entry| entry.runs_targets_together).map(|entry| entry.name);
        let able: Vec<_> = able.collect();
        return Err(misuse(format!("--add-loop needs a --dialect with several loops: {}", able.join(" or "))));
    }
    let mut targets: Vec<String> = dialect.targets_of(&first.setup).into_iter().map(String::from).collect();
    let mut loops = Vec::new();
    for name in names {
        let profile = profile_for(name, first)?;
        let config = configure::config(&profile)?;
        if [first, &config].iter().any(|config| config.inner.is_some() || config.sensor.is_some()) {
            return Err(misuse("--add-loop is for a device's own loops; leave it out with a cascade or a --sensor"));
        }
        let target = dialect.targets_of(&config.setup)[0].to_owned();
        if targets.contains(&target) {
            let all = dialect.targets.join(", ");
            return Err(misuse(format!("the loop `{target}` is named twice; give --add-loop another of {all}")));
        }
        targets.push(target);
        let profile = configure::pinned(profile, port);
        loops.push((config, profile));
    }
    Ok(loops)
}

fn profile_for(name: &str, first: &Config) -> Result<Profile> {
    let dialect = first.dialect;
    let profile = match dialect.check_target(Some(name)) {
        Ok(()) => {
            Profile { link: LinkTable { target: Some(name.into()), ..LinkTable::default() }, ..Profile::default() }
        }
        Err(_) => Profile::load(name).map_err(|error| {
            misuse(format!("--add-loop takes one of {}, or a profile: {error}", dialect.targets.join(", ")))
        })?,
    };
    if profile.link.dialect.as_deref().is_some_and(|own| own != dialect.name) {
        let name = printable(name);
        return Err(misuse(format!("the profile {name} is not for a {} device; give one that is", dialect.name)));
    }
    Ok(Profile { link: LinkTable { dialect: Some(dialect.name.into()), ..profile.link }, ..profile })
}
