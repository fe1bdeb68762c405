//! Notes the changes while a run is recorded.

use serde_json::{Map, Value, json};
use vergence_calibration::formats::native;
use vergence_recordings::pairing::Status;
use vergence_recordings::ros::Change;

use super::{LOSSES, RESTART, RIG, SETTINGS, for_any_machine, malformed};
use crate::playback::Tape;
use crate::session::{Recipe, Taken};
use crate::{Config, Program, Result, Settings};

/// Has a session write each pair that it processes to `tape`, with the changes that came before it.
pub(crate) fn record(mut recipe: Recipe, mut tape: Tape, status: Status) -> Recipe {
    let mut journal = Journal::new(recipe.config_mut().clone(), status);
    recipe.tap(move |taken| match taken {
        Some(taken) => {
            tape.add_after(journal.changes_before(&taken)?, taken.time_ns, taken.skew_ns, taken.images)
        }
        None => tape.finish(),
    })
}

/// Compares each recorded pair with the one before.
pub(super) struct Journal {
    config: Config,
    program: Option<Program>,
    status: Status,
    losses: [u64; 3],
    frame: u64,
}

impl Journal {
    pub(super) fn new(config: Config, status: Status) -> Self {
        Self { config, program: None, status, losses: [0; 3], frame: 0 }
    }

    pub(super) fn changes_before(&mut self, taken: &Taken) -> Result<Vec<Change>> {
        let mut changes = Vec::new();
        if taken.restarted {
            changes.push((RESTART, String::new()));
        }
        if !self.program.replace(taken.program.clone()).is_some_and(|last| last.is(&taken.program)) {
            let before = std::mem::replace(&mut self.config, taken.program.config().clone());
            let mut changed = Map::new();
            differences("", &portable(&before.settings)?, &portable(&self.config.settings)?, &mut changed);
            if !changed.is_empty() {
                changes.push((SETTINGS, Value::Object(changed).to_string()));
            }
            if before.rig != self.config.rig {
                changes.push((RIG, self.config.rig.as_ref().map(native::write).unwrap_or_default()));
            }
        }
        let losses @ [dropped, unpaired, failed] = self.status.losses();
        if std::mem::replace(&mut self.losses, losses) != losses {
            changes.push((
                LOSSES,
                json!({ "dropped": dropped, "unpaired": unpaired, "failed": failed }).to_string(),
            ));
        }
        let frame = self.frame;
        self.frame += 1;
        Ok(changes.into_iter().map(|(kind, value)| Change { frame, kind: kind.into(), value }).collect())
    }
}

fn portable(settings: &Settings) -> Result<Value> {
    serde_json::to_value(for_any_machine(settings.clone())).map_err(malformed)
}

/// Only what changed is recorded, so that a flag given to a replay stays in force.
fn differences(pointer: &str, before: &Value, after: &Value, changed: &mut Map<String, Value>) {
    match (before, after) {
        (Value::Object(before), Value::Object(after)) if before.keys().eq(after.keys()) => {
            for (key, value) in after {
                differences(&format!("{pointer}/{key}"), &before[key], value, changed);
            }
        }
        _ if before == after => {}
        _ => drop(changed.insert(pointer.into(), after.clone())),
    }
}
