//! Named ranges for Nsight, through NVTX. They need the `nvtx` feature, and cost nothing without a profiler.
//!
//! On the CPU a range covers a stage's run. On a GPU it covers the making of the stage's graph nodes, and the recipe
//! `nvtx_gpu_proj_sum` projects it onto their launches; `nsys stats` does not.

/// Calls `work` inside a range. Nsight Systems also gives that name to the graph nodes that `work` makes.
pub fn named<R>(name: &str, work: impl FnOnce() -> R) -> R {
    #[cfg(feature = "nvtx")]
    if is_profiled() {
        nvtx::range_push!("{name}");
        let result = work();
        nvtx::range_pop!();
        return result;
    }
    let _ = name;
    work()
}

/// A range allocates its name, which a frame must not do in normal use.
#[cfg(feature = "nvtx")]
fn is_profiled() -> bool {
    static PROFILED: std::sync::LazyLock<bool> =
        std::sync::LazyLock::new(|| std::env::var_os("NVTX_INJECTION64_PATH").is_some());
    *PROFILED
}
