//! Follows each smooth strip's surface: up and down to its edges, and left and right to its ends.

use bytemuck::{Pod, Zeroable};
use vergence_compute::plan::{Launch, constants};
use vergence_core::image::Plane;

use super::strips::Strip;
use crate::Size;

/// The next strip of a surface differs by at most this many gray levels, and lies at most this many rows
/// higher or lower. Matchers do measure what is steeper.
const LINK_GRAY: i32 = 7;
const LINK_ROWS: i32 = 2;
/// What a change of row counts for, in gray levels, so that noise does not lead a way off its row.
const TURN_GRAY: i32 = 3;
/// An edge begins with a step of more than this many gray levels.
const STEP_GRAY: i32 = 4;
/// Within `EDGE_ROWS` it has changed by a quarter of the surface's gray, but by these levels at least and
/// at most. The sky has no upper edge, and far ground that fades into a blur has no lower one.
const EDGE_ROWS: i32 = 3;
const LEAST_EDGE_GRAY: i32 = 8;
const MOST_EDGE_GRAY: i32 = 16;

/// The turn of a way that stops.
const STOP: i8 = i8::MIN;
/// What lies between a strip and the one above or below it.
const SAME: u8 = 0;
const FADE: u8 = 1;
const EDGE: u8 = 2;

pub(super) fn define(launch: &mut Launch) {
    constants!(launch; LINK_GRAY, LINK_ROWS, TURN_GRAY, STEP_GRAY, EDGE_ROWS, LEAST_EDGE_GRAY, MOST_EDGE_GRAY);
    constants!(launch; STOP, SAME, FADE, EDGE);
}

/// The direction of the first and of the second of two sides: left and right, or up and down.
pub(super) fn direction(side: usize) -> i32 {
    2 * side as i32 - 1
}

/// How a strip joins its neighbors.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C, align(4))]
pub(super) struct Joints {
    /// To the left and right: how many rows lower its surface goes on, or [`STOP`].
    turns: [i8; 2],
    /// Above and below.
    borders: [u8; 2],
}

/// How far a strip's surface reaches, upward and downward.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C, align(4))]
pub(super) struct Outline {
    /// The rows to the first strip that is not part of it, up to 255.
    pub rows: [u8; 2],
    /// Non-zero if it has an edge there.
    pub edges: [u8; 2],
}

/// A way from a strip through the smooth ones on one side.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C, align(8))]
pub(super) struct Way {
    /// The strip at which it ends, which may lie one beyond the image.
    pub column: i16,
    pub row: i16,
    /// The sum of [`Strip::texture`] before that.
    pub texture: i16,
    /// How many of those strips have an edge both above and below.
    pub outlined: i16,
}

#[inline(always)]
fn difference(a: Strip, b: Strip) -> i32 {
    a.gray.abs_diff(b.gray).into()
}

#[inline]
pub(super) fn joints(strips: &Plane<Strip>, column: usize, row: usize) -> Joints {
    let own = strips[(column, row)];
    if !own.is_smooth() {
        return Joints { turns: [STOP; 2], borders: [FADE; 2] };
    }
    let (column, row) = (column as isize, row as isize);
    let border = |way: isize| border(own, |rows| strips.get(column, row + way * rows as isize));
    Joints {
        turns: [turn(strips, own, column - 1, row), turn(strips, own, column + 1, row)],
        borders: [border(-1), border(1)],
    }
}

/// The strip of `column` that best continues `own`.
#[inline(always)]
fn turn(strips: &Plane<Strip>, own: Strip, column: isize, row: isize) -> i8 {
    let mut best = (i32::MAX, STOP);
    for turn in -LINK_ROWS..LINK_ROWS + 1 {
        let row = row + turn as isize;
        let Some(next) = strips.get(column, row) else { continue };
        if next.is_smooth() && difference(own, next) <= LINK_GRAY {
            // A way keeps clear of edges, where the background shows through.
            let slope = difference(strips.clamped(column, row - 1), strips.clamped(column, row + 1));
            best = best.min((difference(own, next) + TURN_GRAY * turn.abs() + slope, turn as i8));
        }
    }
    best.1
}

/// `at` gives the strips of the column, counted toward the border.
#[inline(always)]
fn border(own: Strip, at: impl Fn(i32) -> Option<Strip>) -> u8 {
    let Some(next) = at(1) else { return FADE };
    if next.is_smooth() && difference(own, next) <= STEP_GRAY {
        return SAME;
    }
    // A blurred edge may have begun a row earlier, with too small a step to notice.
    let before = at(-1).filter(|before| before.is_smooth()).unwrap_or(own);
    let change =
        |strip| difference(before, strip).clamp(difference(own, strip), difference(own, strip) + STEP_GRAY);
    let least = (i32::from(own.gray) / 4).clamp(LEAST_EDGE_GRAY, MOST_EDGE_GRAY);
    if (1..=EDGE_ROWS).filter_map(at).any(|strip| change(strip) >= least) {
        EDGE
    } else if next.is_smooth() {
        SAME
    } else {
        FADE
    }
}

pub(super) fn outline(joints: &Plane<Joints>, outlines: &mut Plane<Outline>) {
    let Size { width, height } = joints.size();
    for side in 0..2 {
        for step in 0..height {
            let row = if side == 0 { step } else { height - 1 - step };
            for column in 0..width {
                let (rows, edge) = match joints[(column, row)].borders[side] {
                    SAME => {
                        let next = outlines[(column, row.wrapping_add_signed(direction(side) as isize))];
                        next.rows[side].checked_add(1).map_or((u8::MAX, 0), |rows| (rows, next.edges[side]))
                    }
                    border => (1, u8::from(border == EDGE)),
                };
                let outline = &mut outlines[(column, row)];
                (outline.rows[side], outline.edges[side]) = (rows, edge);
            }
        }
    }
}

pub(super) fn follow(
    strips: &Plane<Strip>,
    joints: &Plane<Joints>,
    outlines: &Plane<Outline>,
    side: usize,
    ways: &mut Plane<Way>,
) {
    let Size { width, height } = strips.size();
    for step in 0..width {
        let column = if side == 0 { step } else { width - 1 - step };
        let next = column as i32 + direction(side);
        for row in 0..height {
            let rest = match joints[(column, row)].turns[side] {
                STOP => Way { column: next as i16, row: row as i16, texture: 0, outlined: 0 },
                turn => ways[(next as usize, row.wrapping_add_signed(turn.into()))],
            };
            ways[(column, row)] = Way {
                texture: rest.texture + strips[(column, row)].texture,
                outlined: rest.outlined + i16::from(outlines[(column, row)].edges == [1, 1]),
                ..rest
            };
        }
    }
}
