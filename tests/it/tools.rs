//! The commands that describe the machine and the program: help, completions, devices, bench, selftest.

use serde_json::Value;

use crate::{skipped, vergence};

fn stdout_of(args: &[&str]) -> String {
    String::from_utf8(vergence().args(args).assert().success().get_output().stdout.clone()).unwrap()
}

fn stderr_of_failed(args: &[&str]) -> String {
    String::from_utf8(vergence().args(args).assert().failure().get_output().stderr.clone()).unwrap()
}

const SMALL_BENCH: [&str; 9] =
    ["bench", "--size", "96x64", "--disparities", "16", "--backend", "cpu", "--runs", "2"];

#[test]
fn each_command_s_help_has_an_example() {
    let help = stdout_of(&["--help"]);
    let listed =
        help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let commands: Vec<_> =
        listed.filter_map(|line| line.split_whitespace().next()).filter(|name| *name != "help").collect();
    assert!(commands.len() >= 13, "{help}");
    let completions = stdout_of(&["completions", "bash"]);
    for command in commands {
        let help = stdout_of(&[command, "--help"]);
        let (_, examples) = help.split_once("Example").unwrap_or_else(|| panic!("{command} has no example"));
        assert!(examples.contains(&format!("vergence {command}")), "{help}");
        assert!(completions.contains(command));
    }
}

#[test]
fn devices_reports_a_card_or_why_there_is_none() {
    let devices: Value = serde_json::from_str(&stdout_of(&["devices", "--json"])).unwrap();
    match devices["gpus"].get(0) {
        Some(gpu) => assert!(gpu["free_bytes"].as_u64().unwrap() > 0 && devices["driver_cuda"].is_string()),
        None => assert!(devices["problems"][0].is_string()),
    }
    assert!(stdout_of(&["devices"]).contains("NVRTC: "));
}

#[test]
fn bench_lists_the_stages_that_the_outputs_need() {
    let stages = |write| {
        let report: Value =
            serde_json::from_str(&stdout_of(&[&SMALL_BENCH[..], &["--json", "--write", write]].concat()))
                .unwrap();
        assert_eq!((&report["backend"], &report["device_bytes"]), (&"cpu".into(), &0.into()));
        for figure in [
            &report["matcher_ms"],
            &report["latency_ms"]["median"],
            &report["latency_ms"]["p99"],
            &report["frames_per_second"],
        ] {
            assert!(figure.is_f64(), "{report}");
        }
        report["stages"]
            .as_array()
            .unwrap()
            .iter()
            .map(|stage| stage["name"].as_str().unwrap().to_owned())
            .collect::<Vec<_>>()
    };
    assert_eq!(stages("left"), ["color left", "rectify left"]);
    assert!(stages("depth").contains(&"depth".into()));
}

#[test]
fn bench_compares_with_a_saved_run_and_refuses_other_files() {
    let folder = tempfile::tempdir().unwrap();
    let saved = folder.path().join("saved.json");
    let compare = [&SMALL_BENCH[..], &["--compare", saved.to_str().unwrap()]].concat();
    std::fs::write(&saved, stdout_of(&[&SMALL_BENCH[..], &["--json"]].concat())).unwrap();
    assert!(stdout_of(&compare).lines().any(|line| line.starts_with("matcher") && line.contains("% from")));
    std::fs::write(&saved, "{}").unwrap();
    assert!(stderr_of_failed(&compare).contains("saved.json: is not a saved benchmark"));
}

#[test]
fn bench_refuses_sizes_past_the_limits() {
    for size in ["4x4", "100000x100000"] {
        assert!(stderr_of_failed(&["bench", "--size", size]).contains("is not supported"));
    }
}

#[test]
fn a_profiler_is_told_each_stage_s_name() {
    let folder = tempfile::tempdir().unwrap();
    let profiler = folder.path().join("profiler.so");
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/profiler.cpp");
    match std::process::Command::new("g++").args(["-shared", "-fPIC", source, "-o"]).arg(&profiler).status() {
        Ok(status) => assert!(status.success()),
        Err(_) => return skipped("g++ is absent"),
    }
    for backend in ["cpu", "auto"] {
        let mut bench = vergence();
        bench.args([
            "bench",
            "--size",
            "24x8",
            "--write",
            "left,right",
            "--runs",
            "1",
            "--json",
            "--backend",
            backend,
        ]);
        let output = bench.env("NVTX_INJECTION64_PATH", &profiler).assert().success().get_output().clone();
        let report: Value = serde_json::from_slice(&output.stdout).unwrap();
        if backend == "auto" && report["backend"] != "cuda" {
            skipped("its CUDA part, because there is no driver");
        }
        let calls = String::from_utf8(output.stderr).unwrap();
        for name in ["submit", "color left", "rectify right", "collect"] {
            assert!(calls.contains(&format!("push {name}\n")), "{name} on {backend}: {calls}");
        }
        assert_eq!(calls.matches("push ").count(), calls.matches("pop\n").count());
    }
}

#[test]
fn selftest_passes_and_never_passes_on_nothing() {
    assert!(stdout_of(&["selftest", "--size", "22x8,17x17"]).contains("cases equal the reference"));
    assert!(stderr_of_failed(&["selftest", "--size", "8x8", "--only", "no such case"]).contains("no case"));
}
