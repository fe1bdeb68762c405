//! The figures of `bench` as a table.

use super::measure::Report;
use crate::Backend;

pub(super) fn mebibytes(bytes: usize) -> f64 {
    bytes as f64 / f64::from(1 << 20)
}

fn title(report: &Report) -> String {
    let Report { size, disparities, matcher, preset, outputs, device, .. } = report;
    format!("{size}, {disparities} disparities, {matcher:?} {preset:?}, {outputs:?}").to_lowercase()
        + "; "
        + device
}

/// How `now` differs from a saved figure.
fn change(now: f64, saved: Option<f64>) -> String {
    saved
        .filter(|saved| *saved > 0.0)
        .map_or_else(String::new, |saved| format!("  {:+.1} % from {saved:.4}", 100.0 * (now / saved - 1.0)))
}

pub(super) fn table(report: &Report, saved: Option<&Report>) -> String {
    let mut lines = vec![title(report)];
    lines.extend(saved.map(|saved| format!("compared with {}", title(saved))));
    lines.push(format!("\n{:<30}{:>10}{:>12}{:>9}{:>10}", "stage", "ms", "Mpixels/s", "GB/s", "of limit"));
    for (index, stage) in report.stages.iter().enumerate() {
        // A name can occur more than once, so the nth of a name is compared with the nth.
        let earlier = report.stages[..index].iter().filter(|other| other.name == stage.name).count();
        let before =
            saved.and_then(|saved| saved.stages.iter().filter(|other| other.name == stage.name).nth(earlier));
        lines.push(format!(
            "{:<30}{:>10.4}{:>12.0}{:>9.1}{:>10}{}",
            stage.name,
            stage.median_ms,
            stage.pixels_per_second / 1e6,
            stage.gigabytes_per_second,
            stage.bandwidth_share.map_or("-".into(), |share| format!("{:.0} %", 100.0 * share)),
            change(stage.median_ms, before.map(|before| before.median_ms)),
        ));
    }
    lines.push(String::new());
    let mut total = |name: &str, figure: fn(&Report) -> f64| {
        lines.push(format!(
            "{name:<30}{:>10.4}{}",
            figure(report),
            change(figure(report), saved.map(figure))
        ));
    };
    total("matcher, ms", |report| report.matcher_ms);
    if report.lines_ms.is_some() {
        total("line stages, ms", |report| report.lines_ms.unwrap_or(0.0));
    }
    total("all stages, ms", |report| report.compute_ms);
    if report.polylines_ms.is_some() {
        total("polylines on the host, ms", |report| report.polylines_ms.unwrap_or(0.0));
    }
    total("latency, median ms", |report| report.latency_ms.median);
    total("latency, p99 ms", |report| report.latency_ms.p99);
    total("frames per second", |report| report.frames_per_second);
    total("start to first result, ms", |report| report.first_result_ms);
    if report.backend == Backend::Cuda {
        total("driver's context, ms", |report| report.context_ms);
        total("unpinned latency, median ms", |report| report.pageable_latency_ms.median);
        total("device memory, MiB", |report| mebibytes(report.device_bytes));
    }
    lines.join("\n")
}
