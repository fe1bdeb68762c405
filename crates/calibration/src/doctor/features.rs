//! Corners and their descriptors. They are matched anywhere in the other image, since the doctor cannot
//! trust the rows.

use std::array::from_fn;
use std::sync::LazyLock;

use vergence_core::Size;
use vergence_core::image::Plane;

/// Larger images are halved until they fit, which also brings their detail to the descriptors' scale.
const MOST_PIXELS: usize = 1_500_000;
/// About this many cells cover the image, and each gives its best corner.
const CELLS: usize = 2500;
/// The weakest corner, as the mean squared slope across it in gray levels per pixel.
const WEAKEST: f32 = 2.0;
const DESCRIPTOR_RADIUS: isize = 13;
const WORDS: usize = 4;

pub(super) type Descriptor = [u64; WORDS];

/// The pairs of offsets whose brightness a descriptor compares. Sums of two draws favor the middle.
static COMPARISONS: LazyLock<[[isize; 4]; WORDS * 64]> = LazyLock::new(|| {
    let mut random = fastrand::Rng::with_seed(1);
    let mut draw = || random.i32(0..=DESCRIPTOR_RADIUS as i32) as isize;
    from_fn(|_| from_fn(|_| draw() - draw()))
});

pub(super) struct Corner {
    pub at: [usize; 2],
    pub upright: Descriptor,
    /// As a camera would see it upside down.
    pub inverted: Descriptor,
}

/// One camera's image, ready for matching.
pub(super) struct Features {
    /// The image, reduced.
    pub sharp: Plane<f32>,
    pub smooth: Plane<f32>,
    /// How many of the frame's pixels lie along one of these.
    pub reduction: usize,
    pub corners: Vec<Corner>,
}

impl Features {
    pub fn of(gray: &Plane<u8>) -> Self {
        let (mut sharp, mut reduction) = (Plane::from_fn(gray.size(), |x, y| f32::from(gray[(x, y)])), 1);
        while sharp.size().pixels() > MOST_PIXELS {
            (sharp, reduction) = (sharp.halved(), 2 * reduction);
        }
        let smooth = sharp.blurred();
        let smoother = smooth.blurred().blurred();
        let corners = corners(&smooth)
            .into_iter()
            .map(|at| Corner {
                at,
                upright: describe(&smoother, at, 1),
                inverted: describe(&smoother, at, -1),
            })
            .collect();
        Self { sharp, smooth, reduction, corners }
    }

    /// How much smoothing takes from the whole image.
    pub fn detail(&self) -> f64 {
        self.sharp
            .as_slice()
            .iter()
            .zip(self.smooth.as_slice())
            .map(|(sharp, smooth)| f64::from((sharp - smooth).abs()))
            .sum()
    }

    /// The frame's coordinates of a point of the reduced image.
    pub(crate) fn in_frame(&self, point: [f64; 2]) -> [f64; 2] {
        point.map(|at| (at + 0.5) * self.reduction as f64 - 0.5)
    }
}

/// The smaller eigenvalue of the structure tensor, after Shi and Tomasi.
fn strength(image: &Plane<f32>) -> Plane<f32> {
    let slope = |x: usize, y: usize, [dx, dy]: [isize; 2]| {
        let (x, y) = (x as isize, y as isize);
        0.5 * (image.clamped(x + dx, y + dy) - image.clamped(x - dx, y - dy))
    };
    let [xx, xy, yy] = [([1, 0], [1, 0]), ([1, 0], [0, 1]), ([0, 1], [0, 1])].map(|(a, b)| {
        Plane::from_fn(image.size(), |x, y| slope(x, y, a) * slope(x, y, b)).blurred().blurred()
    });
    Plane::from_fn(image.size(), |x, y| {
        let (a, b, c) = (xx[(x, y)], xy[(x, y)], yy[(x, y)]);
        0.5 * (a + c - ((a - c) * (a - c) + 4.0 * b * b).sqrt())
    })
}

fn corners(image: &Plane<f32>) -> Vec<[usize; 2]> {
    let strength = strength(image);
    let Size { width, height } = image.size();
    let (margin, cell) = (DESCRIPTOR_RADIUS as usize, (image.size().pixels() / CELLS).isqrt().max(6));
    let (right, bottom) = (width.saturating_sub(margin), height.saturating_sub(margin));
    let is_peak = |&(x, y): &(usize, usize)| {
        strength[(x, y)] >= WEAKEST
            && (0..9).all(|i| strength[(x + i % 3 - 1, y + i / 3 - 1)] <= strength[(x, y)])
    };
    let best_in = |left: usize, top: usize| {
        let pixels =
            (top..bottom.min(top + cell)).flat_map(|y| (left..right.min(left + cell)).map(move |x| (x, y)));
        pixels.filter(is_peak).max_by(|&a, &b| strength[a].total_cmp(&strength[b])).map(Into::into)
    };
    (margin..bottom)
        .step_by(cell)
        .flat_map(|top| (margin..right).step_by(cell).filter_map(move |left| best_in(left, top)))
        .collect()
}

/// BRIEF: one bit for each comparison. A `direction` of −1 turns the pattern by half.
fn describe(image: &Plane<f32>, [x, y]: [usize; 2], direction: isize) -> Descriptor {
    let at = |dx: isize, dy: isize| image.clamped(x as isize + direction * dx, y as isize + direction * dy);
    from_fn(|word| {
        COMPARISONS[word * 64..][..64]
            .iter()
            .fold(0, |bits, &[ax, ay, bx, by]| bits << 1 | u64::from(at(ax, ay) < at(bx, by)))
    })
}
