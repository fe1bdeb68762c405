//! Whether a plan fits in the host's memory. If it did not, the system would sooner or later kill the process.

use crate::engine::program::result_bytes;
use crate::plan::Plan;
use crate::{Error, Result};

/// A container's own limit, under each version of control groups. `/proc/meminfo` shows the whole machine.
const CONTAINER_LIMITS: [&str; 2] =
    ["/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"];

pub(super) fn check(plan: &Plan, tuned: bool) -> Result<()> {
    let available = available_bytes(|path| std::fs::read_to_string(path).ok());
    check_within(plan, tuned, available.unwrap_or(usize::MAX))
}

/// What Linux could give us without swapping. Elsewhere it is not known.
fn available_bytes(read: impl Fn(&str) -> Option<String>) -> Option<usize> {
    let number = |text: &str| text.trim().parse::<usize>().ok();
    let machine = read("/proc/meminfo").and_then(|text| {
        number(text.lines().find_map(|line| line.strip_prefix("MemAvailable:")?.strip_suffix("kB"))?)?
            .checked_mul(1024)
    });
    CONTAINER_LIMITS.into_iter().filter_map(|path| number(&read(path)?)).chain(machine).min()
}

fn check_within(plan: &Plan, tuned: bool, available: usize) -> Result<()> {
    let buffers = plan.used_buffers().map(|(_, spec)| spec.storage().pixels());
    let scratch = plan.steps.iter().map(|step| step.stage.host_scratch_bytes(tuned));
    let needed = buffers.chain(scratch).sum::<usize>() + result_bytes(plan);
    if needed <= available {
        return Ok(());
    }
    Err(Error::Unavailable(format!(
        "too little memory: {} MiB are needed and {} are available; use smaller frames, fewer disparities or a faster preset",
        needed >> 20,
        available >> 20
    )))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Config, PixelFormat, Program, Size};

    #[test]
    fn a_volume_that_does_not_fit_is_refused() {
        let mut config = Config::new(Size::new(4000, 3000), PixelFormat::Gray8);
        config.settings.disparities = 512;
        let program = Program::new(config).unwrap();
        let refusal = check_within(program.plan(), true, 2 << 30).unwrap_err().to_string();
        assert!(refusal.contains("2048 are available") && refusal.contains("fewer disparities"), "{refusal}");
        assert_eq!(check_within(program.plan(), true, 8 << 30), Ok(()));
    }

    #[test]
    fn a_container_s_limit_counts_where_it_is_lower() {
        let with_limit = |limit: &str| {
            available_bytes(|path| match path {
                "/proc/meminfo" => Some("MemTotal: 9000 kB\nMemAvailable:    8000 kB\n".into()),
                "/sys/fs/cgroup/memory.max" => Some(limit.into()),
                _ => None,
            })
        };
        assert_eq!(
            ["4096\n", "max\n", "99999999\n"].map(with_limit),
            [4096, 8000 << 10, 8000 << 10].map(Some)
        );
        assert_eq!(available_bytes(|_| None), None);
    }
}
