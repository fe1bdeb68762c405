use vergence_compute::plan::{Buf, Kernels, Launch};

use super::Ssd;
use crate::Size;
use crate::stages::kernel_source;

/// How far kernels read past the image's right and lower edges, beyond a window: a tile's rows, or its second half.
const OVERRUN_PX: usize = 16;
/// The threads that share one column of a tile.
const SLICES: usize = 2;
/// Rows for each thread of `ssd_energy`.
const ENERGY_ROWS: usize = 8;
/// The widest window whose rows a search thread can keep in registers.
const SMALL_WINDOW_PX: u32 = 15;
/// The most disparities whose sums a warp's registers hold.
const MOST_TENSOR_CHUNK: usize = 128;

/// How the search is cut up.
struct Tiling {
    /// The columns of a block.
    columns: usize,
    /// Rows for each thread.
    rows: usize,
    /// Disparities for each load of shared memory.
    chunk: usize,
}

pub(super) fn launch(stage: &Ssd, kernels: &mut Kernels) {
    let (size, parameters, count) = (stage.base.size, stage.parameters, stage.range.count);
    // A key holds a cost above an index. Three spare bits hold its sign and the mark for "outside".
    let index_bits = (count + 256).next_power_of_two().ilog2();
    let key_bits = parameters.max_cost().ilog2() + 1 + index_bits + 3;
    let wide_keys = key_bits > u32::BITS;
    // Tensor cores need two more, pixels that are signed bytes, and a window's row in half of a product.
    let signed = parameters.max_cost() <= (parameters.window_px * i8::MAX as u32).pow(2);
    let suits_tensor_cores = key_bits + 2 <= u32::BITS && signed && parameters.window_px <= SMALL_WINDOW_PX;
    let tensor_chunk = if suits_tensor_cores { count.next_multiple_of(64).min(MOST_TENSOR_CHUNK) } else { 0 };
    let tiling = match (parameters.window_px <= SMALL_WINDOW_PX, wide_keys) {
        (true, false) => Tiling { columns: 64, rows: 16, chunk: 64 },
        (true, true) => Tiling { columns: 128, rows: 6, chunk: 64 },
        (false, _) => Tiling { columns: 64, rows: 4, chunk: 32 },
    };
    let margin_px = parameters.window_px as usize / 2 + 1;
    let padded = |length: usize| length + 2 * margin_px + OVERRUN_PX;
    let constants = [
        ("WINDOW", parameters.window_px as usize),
        ("MARGIN", margin_px),
        ("SLICES", SLICES),
        ("ENERGY_ROWS", ENERGY_ROWS),
        ("COLUMNS", tiling.columns),
        ("ROWS", tiling.rows),
        ("CHUNK", tiling.chunk),
        ("TENSOR_CHUNK", tensor_chunk),
        ("INDEX_BITS", index_bits as usize),
        ("WIDE_KEYS", wide_keys.into()),
    ];
    fn start<'a>(
        kernels: &'a mut Kernels,
        entry: &'static str,
        constants: &[(&'static str, usize)],
    ) -> &'a mut Launch {
        constants.iter().fold(
            kernels.launch(kernel_source!("ssd.cu", "ssd_tensor.cuh", "tensor.cuh"), entry),
            |launch, (name, value)| launch.define(name, *value),
        )
    }

    let [(base, base_energy), (other, other_energy)] = [stage.base, stage.other].map(|image| {
        let words: Buf<u32> =
            kernels.scratch("ssd words", Size::new(padded(size.width), padded(size.height)));
        let energy: Buf<u32> = kernels.scratch("ssd energy", size);
        start(kernels, "ssd_pack", &constants).cover_quads(words.size).input(image).output(words);
        let launch = start(kernels, "ssd_energy", &constants)
            .cover(Size::new(size.width, size.height.div_ceil(ENERGY_ROWS)));
        launch.input(words).output(energy).value(parameters.texture);
        (words, energy)
    });
    let name = "ssd leaders";
    let leaders = if wide_keys {
        kernels.scratch::<[i64; 4]>(name, size).id
    } else {
        kernels.scratch::<[i32; 4]>(name, size).id
    };
    let grid = [size.width.div_ceil(tiling.columns), size.height.div_ceil(tiling.rows), 1];
    for entry in ["ssd_search", "ssd_judge"] {
        let launch =
            start(kernels, entry, &constants).input(base).input(other).input(base_energy).input(other_energy);
        launch.value(stage.range.min).value(count as i32).output(leaders);
        if entry == "ssd_search" {
            launch.shape(grid, [tiling.columns, SLICES, 1]);
        } else {
            launch.cover(size).output(stage.matches).output(stage.cost).value(parameters.uniqueness_percent);
            launch.value(i32::from(parameters.subpixel)).value(i32::from(stage.from_right));
        }
    }
}
