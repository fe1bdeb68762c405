//! A look beyond the range. A few patches are sought along their whole rows, which shows when the scene
//! is nearer than the range allows, or when left and right are swapped. A matcher cannot see either.

use super::matching::Range;
use crate::image::Plane;
use crate::plan::{Buf, Kernels, Memory, Plan, Port, Stage, kernel_source};
use crate::{Outputs, Size, Warning};

/// Each patch's disparity, or [`UNDECIDED`].
pub(crate) const PROBES: Port<i32> = Port::new("probes", Outputs::MATCHED);
pub(crate) const UNDECIDED: i32 = i32::MIN;

const GRID: Size = Size::new(14, 8);
const PATCH: Size = Size::new(16, 8);
/// How far a patch is sought to either side.
const REACH_PX: usize = 1024;
const STRIP_PX: usize = 2 * REACH_PX + PATCH.width;
/// Gradients are limited to this, so that one strong edge does not decide alone.
const CAP: i16 = 24;
/// Places this close to the best are part of its own valley, not rivals.
const VALLEY_PX: usize = 3;
/// The best must cost less than this share of its rival, and of a match with a blank image.
const CLEAR_PERCENT: u32 = 85;
/// The fewest patches, and the smallest share of the decided ones, that a warning rests on.
const MIN_WITNESSES: usize = 4;
const MIN_WITNESS_PERCENT: usize = 8;

pub(crate) fn add(plan: &mut Plan, gray: [Buf<u8>; 2]) {
    let size = gray[0].size;
    if size.width >= 4 * PATCH.width && size.height >= PATCH.height {
        let probes = plan.buffer("probes", GRID);
        plan.push("probe", Probe { gray, probes }, &gray.map(|gray| gray.id), &[probes.id]);
        plan.export(PROBES, probes);
    }
}

/// What the probes of one frame say about the range.
pub(crate) fn warnings(probes: &[i32], range: Range) -> Option<Warning> {
    let decided = || probes.iter().copied().filter(|disparity| *disparity != UNDECIDED);
    let witnesses = |test: &dyn Fn(i32) -> bool, percent: usize| {
        let mut found: Vec<_> = decided().filter(|disparity| test(*disparity)).collect();
        found.sort_unstable();
        (found.len() >= MIN_WITNESSES && 100 * found.len() >= percent * decided().count())
            .then(|| found[found.len() / 2])
    };
    let (min, max) = (range.min, range.max());
    if let Some(typical) = witnesses(&|disparity| disparity < min.min(0) - 1, 50) {
        let message = format!(
            "left and right seem swapped: the scene matches at a disparity of about {typical}; swap the inputs, or lower --min-disparity if the cameras toe in"
        );
        return Some(Warning::new("swapped", message));
    }
    if let Some(typical) = witnesses(&|disparity| disparity > max + 1, MIN_WITNESS_PERCENT) {
        let message = format!(
            "the scene may be too near: part of it matches at a disparity of about {typical}, and the range ends at {max}; raise --disparities"
        );
        return Some(Warning::new("too_near", message));
    }
    witnesses(&|disparity| disparity < min - 1, 2 * MIN_WITNESS_PERCENT).map(|typical| {
        let message = format!("the scene may be too far: part of it matches at a disparity of about {typical}, and the range starts at {min}; lower --min-disparity");
        Warning::new("too_far", message)
    })
}

struct Probe {
    gray: [Buf<u8>; 2],
    probes: Buf<i32>,
}

/// Fills `out` with the capped horizontal gradient of row `y` from column `x` on, plus the cap.
fn gradients(gray: &Plane<u8>, x: usize, y: usize, out: &mut [u8]) {
    let row = gray.row(y);
    for (out, (west, east)) in out.iter_mut().zip(row[x - 1..].iter().zip(&row[x + 1..])) {
        *out = ((i16::from(*east) - i16::from(*west)).clamp(-CAP, CAP) + CAP) as u8;
    }
}

fn difference(a: &[u8; PATCH.width], b: &[u8; PATCH.width]) -> u32 {
    a.iter().zip(b).map(|(a, b)| (i32::from(*a) - i32::from(*b)).unsigned_abs()).sum()
}

fn probe(left: &Plane<u8>, right: &Plane<u8>, column: usize, row: usize) -> i32 {
    // Gradients need a column on each side.
    let (last_x, last_y) = (left.size().width - PATCH.width - 1, left.size().height - PATCH.height);
    let x = 1 + (last_x - 1) * (2 * column + 1) / (2 * GRID.width);
    let y = last_y * (2 * row + 1) / (2 * GRID.height);
    let first = x.saturating_sub(REACH_PX).max(1);
    let costs = &mut [0; 2 * REACH_PX + 1][..=last_x.min(x + REACH_PX) - first];
    let (mut patch, mut strip, mut blank) = ([0; PATCH.width], [0; STRIP_PX], 0);
    for y in y..y + PATCH.height {
        gradients(left, x, y, &mut patch);
        gradients(right, first, y, &mut strip);
        blank += difference(&patch, &[CAP as u8; PATCH.width]);
        for (at, cost) in costs.iter_mut().enumerate() {
            *cost += difference(&patch, strip[at..].first_chunk().expect("the strip covers every place"));
        }
    }
    let (best, place) = costs.iter().copied().zip(0usize..).min().expect("there is a place");
    let rivals = costs.iter().enumerate().filter(|(at, _)| at.abs_diff(place) > VALLEY_PX);
    let rival = rivals.fold(blank, |least, (_, cost)| least.min(*cost));
    // One step of noise for each pixel keeps nearly blank patches from deciding.
    let clear = 100 * (best + PATCH.pixels() as u32) < CLEAR_PERCENT * rival;
    if clear { x as i32 - (first + place) as i32 } else { UNDECIDED }
}

impl Stage for Probe {
    fn reference(&self, memory: &Memory) {
        let (left, right) = (&*memory.read(self.gray[0]), &*memory.read(self.gray[1]));
        memory.write(self.probes).par_fill_with(|column, row| probe(left, right, column, row));
    }

    fn cuda(&self, kernels: &mut Kernels) {
        let launch = kernels
            .launch(kernel_source!("probe.cu"), "probe")
            .shape([GRID.width, GRID.height, 1], [256, 1, 1]);
        launch
            .define("PATCH_WIDTH", PATCH.width)
            .define("PATCH_HEIGHT", PATCH.height)
            .define("REACH", REACH_PX);
        launch.define("CAP", CAP).define("VALLEY", VALLEY_PX).define("CLEAR_PERCENT", CLEAR_PERCENT);
        launch.input(self.gray[0]).input(self.gray[1]).output(self.probes);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{given, noise, run_everywhere};

    fn warning_at(disparity: isize, range: Range) -> Option<&'static str> {
        let (mut plan, texture) = (Plan::default(), noise::<u8>(Size::new(500, 20), 1));
        let view = |shift| {
            Plane::from_fn(Size::new(251, 20), |x, y| {
                texture.clamped(x as isize + 100 + shift, y as isize) / 6
            })
        };
        let gray = [0, disparity].map(|shift| given(&mut plan, view(shift)));
        let probes = plan.buffer("probes", GRID);
        plan.push("probe", Probe { gray, probes }, &gray.map(|gray| gray.id), &[probes.id]);
        warnings(run_everywhere(plan).get(probes).as_slice(), range).map(|warning| warning.code)
    }

    #[test]
    fn a_scene_beyond_the_range_is_named() {
        let range = Range { min: 0, count: 64 };
        assert_eq!(warning_at(30, range), None);
        assert_eq!(warning_at(100, range), Some("too_near"));
        assert_eq!(warning_at(-30, range), Some("swapped"));
        assert_eq!(warning_at(5, Range { min: 20, count: 64 }), Some("too_far"));
        assert_eq!(warning_at(-6, Range { min: -16, count: 64 }), None);
    }
}
