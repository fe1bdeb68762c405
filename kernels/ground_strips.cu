// Smooth strips, their ways and their ends. src/stages/ground/smooth/{strips,ways,ends}.rs are the specification.
#include "ground_smooth.cuh"

struct __align__(4) Joints {
    signed char turns[2];
    u8 borders[2];
};

INLINE bool is_masked(Match found) { return reason_of(found) == MASKED; }
INLINE int index_of(Match found) { return (level_of(found) + LEVELS_PER_PIXEL / 2) / LEVELS_PER_PIXEL; }
INLINE int difference(Strip a, Strip b) { return abs((int)a.gray - (int)b.gray); }

struct Pairs {
    int sums[6];

    INLINE Pairs(const Plane<u8>& image, int x, int y) {
#pragma unroll
        for (int i = 0; i < 6; i++) sums[i] = image.clamped(x - 2 + 2 * i, y) + image.clamped(x - 1 + 2 * i, y);
    }

    INLINE int wide_bend() const { return sums[0] + sums[1] - 2 * (sums[2] + sums[3]) + sums[4] + sums[5]; }
    INLINE int narrow_bend() const { return sums[0] - 2 * sums[1] - sums[2] + sums[3] + 2 * sums[4] - sums[5]; }
};

KERNEL void map_strips_cut(Plane<u8> left, Plane<u8> right, Plane<Match> matches, int min_disparity, Plane<Strip> strips) {
    int column = thread_x(), row = thread_y(), x = column * STRIP_PX;
    if (!strips.contains(column, row)) return;
    Match found = match_of(matches, column, row);
    Pairs own(left, x, row);
    int least = own.sums[0], most = least, texture = -1;
#pragma unroll
    for (int i = 1; i < 6; i++) least = min(least, own.sums[i]), most = max(most, own.sums[i]);
    bool smooth = most - least <= SMOOTH_SPREAD && !is_masked(found);
    if (smooth && is_valid(found)) {
        Pairs other(right, x - min_disparity - index_of(found), row);
        int a = own.wide_bend(), b = own.narrow_bend(), c = other.wide_bend(), d = other.narrow_bend();
        texture += abs(a + c) + abs(b + d) - (abs(a - c) + abs(b - d)) * SHARED_PERCENT / 100;
    }
    int gray = (own.sums[1] + own.sums[2] + own.sums[3] + own.sums[4]) / STRIP_PX;
    strips(column, row) = {(u8)gray, (u8)smooth, (i16)min(max(texture, -MOST_TEXTURE), MOST_TEXTURE)};
}

INLINE signed char turn_of(const Plane<Strip>& strips, Strip own, int column, int row) {
    int least = 0x7fffffff;
#pragma unroll
    for (int turn = -LINK_ROWS; turn <= LINK_ROWS; turn++) {
        int y = row + turn;
        Strip next = strips.clamped(column, y);
        int slope = difference(strips.clamped(column, y - 1), strips.clamped(column, y + 1));
        int cost = difference(own, next) + TURN_GRAY * abs(turn) + slope;
        bool links = strips.contains(column, y) & (next.smooth != 0) & (difference(own, next) <= LINK_GRAY);
        least = min(least, links ? cost * 256 + LINK_ROWS + turn : least);
    }
    return (signed char)(least == 0x7fffffff ? STOP : least % 256 - LINK_ROWS);
}

INLINE u8 border_of(const Plane<Strip>& strips, Strip own, int column, int row, int way) {
    if (!strips.contains(column, row + way)) return FADE;
    // Beyond the image, the repeated row changes nothing.
    Strip next = strips(column, row + way), before = strips.clamped(column, row - way);
    if (next.smooth && difference(own, next) <= STEP_GRAY) return SAME;
    if (!before.smooth) before = own;
    int most = 0;
#pragma unroll
    for (int rows = 1; rows <= EDGE_ROWS; rows++) {
        Strip strip = strips.clamped(column, row + way * rows);
        most = max(most, min(max(difference(before, strip), difference(own, strip)), difference(own, strip) + STEP_GRAY));
    }
    return most >= min(max(own.gray / 4, LEAST_EDGE_GRAY), MOST_EDGE_GRAY) ? EDGE : next.smooth ? SAME : FADE;
}

KERNEL void map_strips_join(Plane<Strip> strips, Plane<Joints> joints) {
    int column = thread_x(), row = thread_y();
    if (!strips.contains(column, row)) return;
    Strip own = strips(column, row);
    Joints found = {{STOP, STOP}, {FADE, FADE}};
    if (own.smooth) {
#pragma unroll
        for (int side = 0; side < 2; side++) {
            found.turns[side] = turn_of(strips, own, column + direction(side), row);
            found.borders[side] = border_of(strips, own, column, row, direction(side));
        }
    }
    joints(column, row) = found;
}

#define BLOCK_ROWS 8
#define MOST_ROWS 255

// A block's threads share the walk along each of its columns: beyond the block's own rows, each takes a stretch.
KERNEL void map_strips_outline(Plane<Joints> joints, Plane<Outline> outlines) {
    constexpr int STRETCH = (MOST_ROWS + BLOCK_ROWS) / BLOCK_ROWS, NONE = 0x7fffffff;
    // The first border that is not SAME, as its place in the walk above whether it is an edge.
    __shared__ int stops[2][2 * BLOCK_ROWS][WARP];
    const int column = thread_x(), row = thread_y(), top = row - threadIdx.y;
    auto start = [&](int side) { return side ? top : top + BLOCK_ROWS - 1; };
    auto stop = [&](int side, int place) {
        const int border = joints.clamped(column, start(side) + direction(side) * place).borders[side];
        return border == SAME ? NONE : 2 * place + (border == EDGE);
    };
#pragma unroll
    for (int side = 0; side < 2; side++) {
        int first = NONE;
        stops[side][threadIdx.y][threadIdx.x] = stop(side, threadIdx.y);
        if (stop(side, BLOCK_ROWS - 1) == NONE) {
#pragma unroll
            for (int i = 0; i < STRETCH; i++) first = min(first, stop(side, BLOCK_ROWS + threadIdx.y * STRETCH + i));
        }
        stops[side][BLOCK_ROWS + threadIdx.y][threadIdx.x] = first;
    }
    __syncthreads();
    if (!joints.contains(column, row)) return;
    Outline outline;
#pragma unroll
    for (int side = 0; side < 2; side++) {
        const int own = abs(row - start(side));
        int first = NONE;
#pragma unroll
        for (int i = 0; i < 2 * BLOCK_ROWS; i++) first = min(first, i < own ? NONE : stops[side][i][threadIdx.x]);
        const int rows = first / 2 - own + 1;
        outline.rows[side] = (u8)min(rows, MOST_ROWS), outline.edges[side] = rows <= MOST_ROWS && first % 2;
    }
    outlines(column, row) = outline;
}

// A way is followed in hops of so many strips, so that no thread walks a whole row strip by strip.
#define HOP 12
// Set in the row of a hop that has not met the way's end.
#define GOES_ON 0x4000

// `hops` has the rows of both sides.
KERNEL void map_strips_hop(Plane<Strip> strips, Plane<Joints> joints, Plane<Outline> outlines, Plane<Way> hops) {
    int column = thread_x(), row = thread_y(), side = blockIdx.z, texture = 0, outlined = 0, turn = 0;
    if (!strips.contains(column, row)) return;
    Way& hop = hops(column, 2 * row + side);
    for (int step = 0; step < HOP && turn != STOP; step++) {
        Joints joint = joints(column, row);
        Outline outline = outlines(column, row);
        texture += strips(column, row).texture;
        outlined += outline.edges[0] & outline.edges[1];
        turn = side ? joint.turns[1] : joint.turns[0];
        column += direction(side), row += turn == STOP ? 0 : turn;
    }
    hop = {(i16)column, (i16)(turn == STOP ? row : row | GOES_ON), (i16)texture, (i16)outlined};
}

KERNEL void map_strips_follow(Plane<Way> hops, Plane<Way> to_left, Plane<Way> to_right) {
    int column = thread_x(), row = thread_y(), side = blockIdx.z;
    if (!to_left.contains(column, row)) return;
    Way way = hops(column, 2 * row + side);
    while (way.row & GOES_ON) {
        Way next = hops(way.column, 2 * (way.row & ~GOES_ON) + side);
        way = {next.column, next.row, (i16)(way.texture + next.texture), (i16)(way.outlined + next.outlined)};
    }
    (side ? to_right : to_left)(column, row) = way;
}

#define WINDOW_PIXELS (WINDOW_PX * WINDOW_ROWS)
#define NO_COST 0x7fffffff

// The window of one end, and the disparities at which it lies inside the right image.
struct Window {
    const Plane<u8>& left;
    const Plane<u8>& right;
    int x, y, start, first, last;

    INLINE Window(const Plane<u8>& left, const Plane<u8>& right, int min_disparity, int count, int column, int row)
        : left(left), right(right), x(column * STRIP_PX - STRIP_PX / 2), y(row - WINDOW_ROWS / 2), start(x - min_disparity) {
        first = max(start - (left.width - WINDOW_PX), 0), last = min(start, count - 1);
    }

    INLINE bool is_inside() const { return x >= 0 && y >= 0 && x + WINDOW_PX <= left.width && y + WINDOW_ROWS <= left.height; }

    // `other` gives four pixels of a row at a time.
    template <typename F>
    INLINE int compare(F other) const {
        u32 ours = 0, theirs = 0, squares = 0;
#pragma unroll
        for (int j = 0; j < WINDOW_ROWS; j++) {
#pragma unroll
            for (int i = 0; i < WINDOW_PX / 4; i++) {
                const u32 a = left.row_as<u32>(y + j)[x / 4 + i], b = other(i, y + j), apart = __vabsdiffu4(a, b);
                ours = __dp4a(a, 0x01010101u, ours), theirs = __dp4a(b, 0x01010101u, theirs), squares = __dp4a(apart, apart, squares);
            }
        }
        const int sum = ours - theirs;
        return squares - sum * sum / WINDOW_PIXELS + NOISE_COST * WINDOW_PIXELS;
    }

    INLINE int cost(int index) const {
        const int first = start - index, last = (first + WINDOW_PX - 1) / 4;
        return compare([&](int i, int y) {
            return __funnelshift_r(right.row_as<u32>(y)[first / 4 + i], right.row_as<u32>(y)[min(first / 4 + i + 1, last)], 8 * first);
        });
    }
    INLINE int blank() const { return compare([](int, int) { return 0u; }); }
};

INLINE int warp_min(int value) {
    for (int gap = 1; gap < WARP; gap *= 2) value = min(value, __shfl_xor_sync(ALL_LANES, value, gap));
    return value;
}

// A whole warp searches for one window. A lane's disparities lie too far apart to share a valley.
INLINE int search(const Window& window, int blank) {
    int own = NO_COST, second = NO_COST, own_index = 0;
#pragma unroll 4
    for (int index = window.first + threadIdx.x; index <= window.last; index += WARP) {
        int cost = window.cost(index);
        second = min(second, max(own, cost));
        if (cost < own) own = cost, own_index = index;
    }
    int best = warp_min(own), index = warp_min(own == best ? own_index : NO_COST);
    int rival = min(warp_min(abs(own_index - index) > VALLEY_PX ? own : second), blank);
    if (best == NO_COST || index == window.first || index == window.last || 100 * best >= CLEAR_PERCENT * rival) return UNMEASURED;
    int beside = window.cost(index + direction(threadIdx.x % 2));
    int less = __shfl_sync(ALL_LANES, beside, 0), more = __shfl_sync(ALL_LANES, beside, 1);
    return index * LEVELS_PER_PIXEL + LEVELS_PER_PIXEL / 2 * (less - more) / (less + more - 2 * best);
}

INLINE bool is_end(const Plane<Strip>& strips, const Plane<Way>& onward, const Plane<Way>& backward, int last, int column, int row) {
    if (!strips.contains(last, row) || !strips(last, row).smooth) return false;
    Way on = onward(last, row), back = backward(last, row);
    return on.column == column && back.texture <= 0 && abs(on.column - back.column) > 2;
}

KERNEL void map_strips_ends(Plane<u8> left, Plane<u8> right, Plane<Match> matches, int min_disparity, int count, Plane<Strip> strips,
                            Plane<Way> to_left, Plane<Way> to_right, Plane<u16> levels) {
    int column = thread_x(), row = thread_y(), level = UNMEASURED, blank = 0;
    bool is_open = false;
    if (strips.contains(column, row) &&
        (is_end(strips, to_left, to_right, column + 1, column, row) || is_end(strips, to_right, to_left, column - 1, column, row))) {
        Window window(left, right, min_disparity, count, column, row);
        Match found = match_of(matches, column, row);
        bool on_body = is_masked(match_of(matches, column - 1, row)) || is_masked(found) || is_masked(match_of(matches, column + 1, row));
        if (window.is_inside() && !on_body) {
            int matched = index_of(found);
            blank = window.blank();
            bool fits = is_valid(found) && matched >= window.first && matched <= window.last && 100 * window.cost(matched) < FITS_PERCENT * blank;
            if (is_too_near(found) || fits) level = level_of(found);
            else is_open = 100 * NOISE_COST * WINDOW_PIXELS < CLEAR_PERCENT * blank;
        }
    }
    for (u32 waiting = __ballot_sync(ALL_LANES, is_open); waiting; waiting &= waiting - 1) {
        int lane = __ffs(waiting) - 1;
        Window window(left, right, min_disparity, count, column - (int)threadIdx.x + lane, row);
        int found = search(window, __shfl_sync(ALL_LANES, blank, lane));
        if (lane == (int)threadIdx.x) level = found;
    }
    if (levels.contains(column, row)) levels(column, row) = (u16)level;
}
