//! Decides which smooth strips may stand above the ground, and at what depth.

use bytemuck::{Pod, Zeroable};
use vergence_compute::plan::{Launch, constants};
use vergence_core::image::Plane;

use super::ends::UNMEASURED;
use super::strips::{STRIP_PX, Strip, match_of, middle_px};
use super::ways::{Outline, Way, direction};
use crate::stages::ground::frames::{Setup, Stance, dot};
use crate::stages::ground::standing::{LEAST_PARALLAX_PX, LOWEST_STEP};
use crate::stages::matching::{LEVELS_PER_PIXEL, Match};

/// A matcher bridges a surface that has fewer strips than this from one end to the other.
const LEAST_STRIPS: i32 = 4;
/// Ways along a slanted edge all run into its corner, which is hard to match. The rows this near stand in.
const CORNER_ROWS: i16 = 2;
/// An end stands if it is this many pixels of parallax in front of the ground.
const LEAST_LEAD_PX: f32 = 1.0;
/// With one end measured and with two: the share of a band that must have both its edges, and how thick it
/// can be, in heights of the robot. Anything else is more likely the background of the thing at its end.
const ONE_END_OUTLINED_PERCENT: i32 = 80;
const TWO_ENDS_OUTLINED_PERCENT: i32 = 60;
const ONE_END_THICKEST: f32 = 0.25;
const TWO_ENDS_THICKEST: f32 = 0.6;
/// Two parallaxes within this ratio belong to one thing.
const SAME_THING: f32 = 1.25;
/// A band that only passes behind something comes out again within this many strips and this many rows, in
/// about the same gray, before this many strips have shown what lies beyond that thing.
const BEHIND_STRIPS: i32 = 48;
const BEHIND_ROWS: i32 = 4;
const BEHIND_GRAY: i32 = 20;
const BEYOND_STRIPS: i32 = 4;
/// A level surface's depth follows from its row, except within this share of the camera's own height.
const HORIZON: f32 = 0.05;
/// Matchers carry the ground's disparity up to this many rows into a blank surface that stands on it.
const FOOT_ROWS: i32 = 16;
/// A leg is sought this far below a band, where the matcher has left the band behind.
const LEG_ROWS: isize = 6;

pub(super) fn define(launch: &mut Launch) {
    constants!(launch; LEAST_STRIPS, CORNER_ROWS, LEAST_LEAD_PX, SAME_THING, HORIZON, FOOT_ROWS, LEG_ROWS);
    constants!(launch; ONE_END_OUTLINED_PERCENT, TWO_ENDS_OUTLINED_PERCENT, ONE_END_THICKEST, TWO_ENDS_THICKEST);
    constants!(launch; BEHIND_STRIPS, BEHIND_ROWS, BEHIND_GRAY, BEYOND_STRIPS);
}

/// What a strip is, in the order of growing evidence that it stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable)]
#[repr(transparent)]
pub(crate) struct Kind(u16);

impl Kind {
    /// It has texture, so the matcher's word counts.
    pub const TEXTURED: Self = Self(0);
    /// The matcher's word counts only where it says ground, as on paint.
    const BLANK: Self = Self(1);
    /// It may stand on its lower edge.
    pub const FOOT: Self = Self(2);
    const ONE_END: Self = Self(3);
    pub const TWO_ENDS: Self = Self(4);
}

/// What a strip's ends and edges say about it.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C, align(8))]
pub(crate) struct Band {
    /// Zero unless it may stand.
    pub parallax: f32,
    pub kind: Kind,
    /// The levels by which it may reach nearer than that.
    pub lead: u16,
}

impl Band {
    fn lying(kind: Kind) -> Self {
        Self { parallax: 0.0, kind, lead: 0 }
    }

    /// That of the strip that holds a pixel.
    #[inline(always)]
    pub fn at(bands: &Plane<Self>, (x, y): (usize, usize)) -> Self {
        bands[((x / STRIP_PX).min(bands.size().width - 1), y)]
    }

    pub fn may_stand(self) -> bool {
        self.kind >= Kind::FOOT
    }
}

/// A measured end, and the parallax that the ground's plane has in its place.
#[derive(Clone, Copy)]
struct Anchor {
    way: Way,
    x: f32,
    parallax: f32,
    ground: f32,
}

/// The inputs of one frame.
pub(super) struct View<'a> {
    pub setup: &'a Setup,
    pub pose: &'a Stance,
    pub matches: &'a Plane<Match>,
    pub strips: &'a Plane<Strip>,
    pub outlines: &'a Plane<Outline>,
    pub ways: [&'a Plane<Way>; 2],
    pub levels: &'a Plane<u16>,
}

impl View<'_> {
    #[inline]
    pub fn band(&self, column: usize, row: usize) -> Band {
        let (strip, ways) = (self.strips[(column, row)], self.ways.map(|ways| ways[(column, row)]));
        let texture = i32::from(ways[0].texture) + i32::from(ways[1].texture);
        if !strip.is_smooth() || texture > 0 || i32::from(ways[1].column - ways[0].column) < LEAST_STRIPS {
            return Band::lying(Kind::TEXTURED);
        }
        let (outline, at) = (self.outlines[(column, row)], (column as i32, row as i32));
        let standing = self.by_ends(strip, outline, ways, at).or_else(|| self.by_foot(outline, at));
        standing.unwrap_or(Band::lying(Kind::BLANK))
    }

    /// The parallax of the ground's plane at a strip, which is negative above the horizon.
    fn ground(&self, column: i32, row: i32) -> f32 {
        let ray = self.setup.ray(middle_px(column), row as f32);
        -dot(self.pose.up, ray) * self.setup.baseline / self.pose.height
    }

    fn anchor(&self, way @ Way { column, row, .. }: Way) -> Option<Anchor> {
        let at = |rows: i16| {
            self.levels.get(column.into(), (row + rows).into()).filter(|&level| level != UNMEASURED)
        };
        let level = at(0).or_else(|| (-CORNER_ROWS..=CORNER_ROWS).filter_map(at).max())?;
        let (x, ground) = (middle_px(column.into()), self.ground(column.into(), row.into()));
        Some(Anchor { way, x, parallax: self.setup.parallax_of(level), ground })
    }

    fn stands(&self, Anchor { parallax, ground, .. }: Anchor) -> bool {
        let lead = parallax - ground.max(0.0);
        lead > LEAST_LEAD_PX && lead * self.pose.height > LOWEST_STEP * self.setup.step * parallax
    }

    /// Places a level thing, such as a bar or a table's top.
    fn by_ends(
        &self,
        strip: Strip,
        outline: Outline,
        ways: [Way; 2],
        (column, row): (i32, i32),
    ) -> Option<Band> {
        let anchors = ways.map(|way| self.anchor(way));
        // A surface lies at or behind its edges, so one end on the ground lays all of it there.
        if anchors.into_iter().flatten().any(|anchor| !self.stands(anchor)) {
            return None;
        }
        // An end may only hide the band, unless the two together look like the posts of a fence.
        let is_span = anchors[0].zip(anchors[1]).is_some_and(|(left, right)| {
            left.parallax.max(right.parallax) < SAME_THING * left.parallax.min(right.parallax)
        });
        let [left, right] = [0, 1].map(|side| {
            anchors[side]
                .filter(|anchor| is_span || !self.comes_out(strip, side, ways[side], anchor.parallax))
        });
        let (kind, least_outlined, thickest) = match (left, right) {
            (Some(_), Some(_)) => (Kind::TWO_ENDS, TWO_ENDS_OUTLINED_PERCENT, TWO_ENDS_THICKEST),
            _ => (Kind::ONE_END, ONE_END_OUTLINED_PERCENT, ONE_END_THICKEST),
        };
        let (left, right) = (left.or(right)?, right.or(left)?);

        // The straight line between the ends is right for a bar. The strip's row corrects it for a sheet.
        let share = (middle_px(column) - left.x) / (right.x - left.x).max(1.0);
        let between = |left: f32, right: f32| left + share * (right - left);
        let (parallax, ground) = (between(left.parallax, right.parallax), between(left.ground, right.ground));
        let below = ground / parallax;
        let parallax =
            parallax + (self.ground(column, row) - ground) * below / (below * below + HORIZON * HORIZON);

        let tilt = (left.ground / left.parallax - right.ground / right.parallax).abs() * self.pose.height;
        let rows = f32::from(outline.rows[0]) + f32::from(outline.rows[1]);
        let outlined = i32::from(ways[0].outlined + ways[1].outlined);
        let is_band = tilt <= self.setup.step
            && rows * self.setup.baseline <= thickest * self.setup.robot_height * parallax
            && 100 * outlined >= least_outlined * i32::from(ways[1].column - ways[0].column);
        let lead = || between(self.lead(left, outline), self.lead(right, outline)) * LEVELS_PER_PIXEL as f32;
        is_band.then(|| Band { parallax, kind, lead: lead().clamp(0.0, u16::MAX.into()) as u16 })
    }

    /// How far in front of an end the leg lies that is under it. Where a side is seen edge on, the end may be its far corner.
    fn lead(&self, Anchor { way, parallax, .. }: Anchor, outline: Outline) -> f32 {
        let (left, row) = (
            way.column as isize * STRIP_PX as isize - STRIP_PX as isize / 2,
            way.row as isize + isize::from(outline.rows[1]) + LEG_ROWS,
        );
        let found = (0..STRIP_PX as isize)
            .map(|i| self.matches.clamped(left + 2 * i, row))
            .filter(|found| found.is_valid());
        found
            .map(|found| self.setup.parallax(found))
            .filter(|leg| *leg < SAME_THING * parallax)
            .fold(parallax, f32::max)
            - parallax
    }

    /// Whether a strip's surface goes on beyond the thing of this parallax at which its way ends.
    fn comes_out(&self, strip: Strip, side: usize, way: Way, parallax: f32) -> bool {
        // What is far runs along the horizon.
        let slope = (-self.pose.up[0] / self.pose.up[1]).clamp(-1.0, 1.0) * STRIP_PX as f32;
        let mut beyond = 0;
        for step in (1..=BEHIND_STRIPS).map(|step| direction(side) * step) {
            let (column, row) =
                (i32::from(way.column) + step, i32::from(way.row) + (slope * step as f32) as i32);
            for row in (row - BEHIND_ROWS..=row + BEHIND_ROWS).step_by(2) {
                let Some(other) = self.strips.get(column as isize, row as isize) else { return false };
                let on = self.ways[side][(column as usize, row as usize)];
                if other.is_smooth()
                    && i32::from(other.gray.abs_diff(strip.gray)) <= BEHIND_GRAY
                    && (i32::from(on.column) - column).abs() >= LEAST_STRIPS
                    && on.texture <= 0
                {
                    return true;
                }
            }
            let found = match_of(self.matches, column, row);
            beyond += i32::from(found.is_valid() && SAME_THING * self.setup.parallax(found) < parallax);
            if beyond >= BEYOND_STRIPS {
                break;
            }
        }
        false
    }

    /// Places the lowest rows of a surface that the matcher has lost, and that covers more ground than the
    /// narrowest hole would. Paint does not.
    fn by_foot(&self, outline: Outline, (column, row): (i32, i32)) -> Option<Band> {
        let [above, below] = outline.rows.map(i32::from);
        let (parallax, top) = (self.ground(column, row + below), self.ground(column, row - above));
        let reach = self.setup.focal * self.setup.baseline;
        let may_stand = outline.edges[1] != 0
            && below <= FOOT_ROWS
            && above + below > FOOT_ROWS
            && parallax >= LEAST_PARALLAX_PX
            && top * (reach + self.setup.hole * parallax) < reach * parallax
            && !match_of(self.matches, column, row + below - FOOT_ROWS).is_valid();
        may_stand.then_some(Band { parallax, kind: Kind::FOOT, lead: 0 })
    }
}
