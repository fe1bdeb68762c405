//! Tests of the command and the public interface, in one binary so that it links once.

mod allocation;
mod bags;
mod calibrate;
mod demo;
mod doctor;
mod eval;
mod faults;
mod ground;
mod lines;
mod live;
mod matching;
mod parity;
mod pipeline;
mod report;
mod rig;
mod run;
mod tools;

use std::path::{Path, PathBuf};

/// The `vergence` command.
fn vergence() -> assert_cmd::Command {
    assert_cmd::Command::new(env!("CARGO_BIN_EXE_vergence"))
}

include!("../../src/testing/shared_data.rs");
