// Which smooth strips may stand. src/stages/ground/smooth/bands.rs is the specification.
#include "ground_smooth.cuh"

struct Anchor {
    bool counts;
    float x, parallax, ground;
    Way way;
};

struct View {
    const Setup& setup;
    Stance pose;
    const Plane<Match>& matches;
    const Plane<Strip>& strips;
    const Plane<u16>& levels;
    int column, row;
    Strip strip;
    Outline outline;

    INLINE float ground(int column, int row) const {
        return -dot(pose.up, setup.ray(middle_px(column), (float)row)) * setup.baseline / pose.height;
    }

    INLINE Anchor anchor(Way way) const {
        auto at = [&](int rows) { return levels.contains(way.column, way.row + rows) ? (int)levels(way.column, way.row + rows) : UNMEASURED; };
        int level = at(0), nearest = -1;
#pragma unroll
        for (int rows = -CORNER_ROWS; rows <= CORNER_ROWS; rows++) nearest = max(nearest, at(rows) == UNMEASURED ? -1 : at(rows));
        if (level == UNMEASURED && nearest >= 0) level = nearest;
        return {level != UNMEASURED, middle_px(way.column), setup.parallax_of(level), ground(way.column, way.row), way};
    }

    INLINE bool lies(Anchor anchor) const {
        float lead = anchor.parallax - fmaxf(anchor.ground, 0.0f);
        return anchor.counts && !(lead > LEAST_LEAD_PX && lead * pose.height > LOWEST_STEP * setup.step * anchor.parallax);
    }

    INLINE bool comes_out(const Plane<Way>& ways, int side, Way way, float parallax) const {
        float slope = clamp(-pose.up.x / pose.up.y, -1.0f, 1.0f) * (float)STRIP_PX;
        // A batch of strips is read before any is judged, so that the loads overlap.
        constexpr int BATCH = 4;
        static_assert(BEHIND_STRIPS % BATCH == 0, "batches are whole");
        int beyond = 0;
        for (int done = 0; done < BEHIND_STRIPS && beyond < BEYOND_STRIPS; done += BATCH) {
            u32 outside = 0, resumed = 0, behind = 0;
#pragma unroll
            for (int i = 0; i < BATCH; i++) {
                int step = direction(side) * (done + i + 1), x = way.column + step, middle = way.row + (int)(slope * (float)step);
                bool inside = true;
#pragma unroll
                for (int rows = -BEHIND_ROWS; rows <= BEHIND_ROWS; rows += 2) {
                    Strip other = strips.clamped(x, middle + rows);
                    Way on = ways.clamped(x, middle + rows);
                    inside &= strips.contains(x, middle + rows);
                    resumed |= (inside & (other.smooth != 0) & (abs(other.gray - strip.gray) <= BEHIND_GRAY) & (abs(on.column - x) >= LEAST_STRIPS) &
                                (on.texture <= 0)) << i;
                }
                Match found = match_of(matches, x, middle);
                outside |= !inside << i, behind |= (is_valid(found) & (SAME_THING * setup.parallax(found) < parallax)) << i;
            }
            u32 stops = outside | resumed, first = stops & (0u - stops);
            beyond += __popc(behind & (first - 1));
            if (stops) return beyond < BEYOND_STRIPS && resumed & first;
        }
        return false;
    }

    INLINE Band by_ends(const Plane<Way>& to_left, const Plane<Way>& to_right, Way first, Way last) const {
        const Band none = {0.0f, BLANK};
        Anchor left = anchor(first), right = anchor(last);
        int outlined = 100 * (first.outlined + last.outlined), length = last.column - first.column;
        if (lies(left) || lies(right) || outlined < min(ONE_END_OUTLINED_PERCENT, TWO_ENDS_OUTLINED_PERCENT) * length) return none;
        if (!(left.counts && right.counts && fmaxf(left.parallax, right.parallax) < SAME_THING * fminf(left.parallax, right.parallax))) {
            left.counts = left.counts && !comes_out(to_left, 0, first, left.parallax);
            right.counts = right.counts && !comes_out(to_right, 1, last, right.parallax);
        }
        bool both = left.counts && right.counts;
        if (!left.counts) left = right;
        if (!right.counts) right = left;
        if (!left.counts) return none;

        float share = (middle_px(column) - left.x) / fmaxf(right.x - left.x, 1.0f);
        float parallax = left.parallax + share * (right.parallax - left.parallax), between = left.ground + share * (right.ground - left.ground);
        float below = between / parallax;
        parallax += (ground(column, row) - between) * below / (below * below + HORIZON * HORIZON);

        float tilt = fabsf(left.ground / left.parallax - right.ground / right.parallax) * pose.height;
        float rows = (float)outline.rows[0] + (float)outline.rows[1];
        bool is_band = tilt <= setup.step && rows * setup.baseline <= (both ? TWO_ENDS_THICKEST : ONE_END_THICKEST) * setup.robot_height * parallax &&
                       outlined >= (both ? TWO_ENDS_OUTLINED_PERCENT : ONE_END_OUTLINED_PERCENT) * length;
        if (!is_band) return none;
        float left_lead = lead(left), levels = (left_lead + share * (lead(right) - left_lead)) * (float)LEVELS_PER_PIXEL;
        return {parallax, (u16)(both ? TWO_ENDS : ONE_END), (u16)clamp(levels, 0.0f, 65535.0f)};
    }

    INLINE float lead(Anchor anchor) const {
        float nearest = anchor.parallax;
#pragma unroll
        for (int i = 0; i < STRIP_PX; i++) {
            Match found = matches.clamped(anchor.way.column * STRIP_PX - STRIP_PX / 2 + 2 * i, anchor.way.row + outline.rows[1] + LEG_ROWS);
            if (is_valid(found) & (setup.parallax(found) < SAME_THING * anchor.parallax)) nearest = fmaxf(nearest, setup.parallax(found));
        }
        return nearest - anchor.parallax;
    }

    INLINE Band by_foot() const {
        int above = outline.rows[0], below = outline.rows[1];
        float parallax = ground(column, row + below), top = ground(column, row - above), reach = setup.focal * setup.baseline;
        bool may_stand = outline.edges[1] && below <= FOOT_ROWS && above + below > FOOT_ROWS && parallax >= LEAST_PARALLAX_PX &&
                         top * (reach + setup.hole * parallax) < reach * parallax && !is_valid(match_of(matches, column, row + below - FOOT_ROWS));
        return may_stand ? Band{parallax, FOOT} : Band{0.0f, BLANK};
    }
};

KERNEL void __launch_bounds__(256, 2) map_bands(Setup setup, Plane<Stance> poses, Plane<Match> matches, Plane<Strip> strips, Plane<Outline> outlines, Plane<Way> to_left,
                      Plane<Way> to_right, Plane<u16> levels, Plane<Band> bands) {
    int column = thread_x(), row = thread_y();
    if (!strips.contains(column, row)) return;
    Strip strip = strips(column, row);
    Way first = to_left(column, row), last = to_right(column, row);
    Band band = {0.0f, TEXTURED};
    if (strip.smooth && first.texture + last.texture <= 0 && last.column - first.column >= LEAST_STRIPS) {
        View view = {setup, poses(0, 0), matches, strips, levels, column, row, strip, outlines(column, row)};
        band = view.by_ends(to_left, to_right, first, last);
        if (!band.may_stand()) band = view.by_foot();
    }
    bands(column, row) = band;
}
