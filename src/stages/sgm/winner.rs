//! A cell's best disparity, with the evidence for it.

use bytemuck::{Pod, Zeroable};

use crate::stages::matching::LEVELS_PER_PIXEL;

/// The costs at these distances on both sides of the winner show how deep its valley is.
pub(super) const RIDGE: [usize; 2] = [2, 5];
/// A rival this near may lie in the winner's own valley.
pub(super) const VALLEY: usize = 6;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C, align(8))]
pub(super) struct Winner {
    pub level: u16,
    /// The lowest total. It is high where the paths disagree.
    pub total: u16,
    /// How much higher the rival's total is. The rival is the best disparity that is not next to the winner.
    pub margin: u8,
    pub cost: u8,
    /// The mean of the [`RIDGE`] costs.
    pub ridge: u8,
    /// The rival's cost, or the ridge if there is no rival outside the winner's valley.
    pub rival_cost: u8,
}

impl Winner {
    /// Picks from one cell's costs and totals. Among equals the smallest disparity wins.
    pub fn of(costs: &[u8], totals: &[u16]) -> Self {
        let best = (0..totals.len()).min_by_key(|d| totals[*d]).unwrap_or(0);
        let rival = (0..totals.len()).filter(|d| d.abs_diff(best) > 1).min_by_key(|d| totals[*d]);
        Self::at(costs.len(), |d| costs[d], (best, totals[best]), rival.map(|d| (d, totals[d])))
    }

    /// As [`of`](Self::of), given the index and the total of the best disparity and of its rival.
    #[inline(always)]
    pub fn at(
        count: usize,
        cost: impl Fn(usize) -> u8,
        (best, total): (usize, u16),
        rival: Option<(usize, u16)>,
    ) -> Self {
        let last = count - 1;
        // At an end of the range, the other side stands in.
        let sides = |distance: usize| {
            let below = if best >= distance { best - distance } else { (best + distance).min(last) };
            let above = if best + distance <= last { best + distance } else { best.saturating_sub(distance) };
            [i32::from(cost(below)), i32::from(cost(above))]
        };
        let ([a, b], [c, d]) = (sides(RIDGE[0]), sides(RIDGE[1]));
        let ridge = ((a + b + c + d) / 4) as u8;
        Self {
            level: (best as i32 * LEVELS_PER_PIXEL + subpixel(sides(1), cost(best).into())) as u16,
            total,
            margin: rival.map_or(255, |(_, rival)| (rival - total).min(255) as u8),
            cost: cost(best),
            ridge,
            rival_cost: rival.filter(|(d, _)| d.abs_diff(best) > VALLEY).map_or(ridge, |(d, _)| cost(d)),
        }
    }

    /// The nearest whole disparity, above the range's minimum.
    #[inline]
    pub fn index(self) -> i32 {
        (i32::from(self.level) + LEVELS_PER_PIXEL / 2) / LEVELS_PER_PIXEL
    }

    /// Its bid for the place in the right image that it matches. The lowest bid wins.
    #[inline]
    pub fn claim(self) -> u32 {
        u32::from(self.cost) << 16 | self.index() as u32
    }
}

/// The tip of the V through three costs, in levels from the middle one. It takes costs and not totals,
/// because the paths' penalties would pull it toward whole pixels.
#[inline]
fn subpixel([below, above]: [i32; 2], cost: i32) -> i32 {
    let (half, slope) = (LEVELS_PER_PIXEL / 2, below.max(above) - cost);
    if slope > 0 { ((below - above) * half / slope).clamp(-half, half) } else { 0 }
}
