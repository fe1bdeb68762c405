// Painted lines, from Luv to the mask. Each part is explained in the file of src/stages/lines that it names.
#include "lines.cuh"

// segment.rs

// Bytes 0 and 2 of a word, or 1 and 3, with room to sum them.
INLINE u32 even_bytes(u32 word) { return word & 0x00ff00ffu; }
INLINE u32 odd_bytes(u32 word) { return __byte_perm(word, 0, 0x4341); }

struct Tone {
    i16 tone, gain_u, gain_v, spare;
};

KERNEL void segment(Plane<u32> luv, Plane<Tone> tones, Plane<u32> lookup, Plane<Look> looks, Plane<u8> tone_plane,
                    int factor, int zero_u, int zero_v) {
    int x = thread_x(), y = thread_y();
    if (!looks.contains(x, y)) return;
    // The factor is at most 15, so the sums fit in 16 bits.
    u32 count = factor * factor, even = count / 2 * 0x10001u, odd = even;
    for (int dy = 0; dy < factor; dy++) {
        for (int dx = 0; dx < factor; dx++) {
            u32 pixel = luv.clamped(x * factor + dx, y * factor + dy);
            even += even_bytes(pixel);
            odd += odd_bytes(pixel);
        }
    }
    int l = (even & 0xffff) / count, u = (odd & 0xffff) / count, v = (even >> 16) / count;
    bool seen = odd >> 16 >= 255 * count;

    Tone entry = tones(l, 0);
    u32 tone = entry.tone;
    u32 a = clamp((((2 * u - zero_u) * entry.gain_u + 2048) >> 12) + NEUTRAL, 0, 255);
    u32 b = clamp((((4 * v - zero_v) * entry.gain_v + 2048) >> 12) + NEUTRAL, 0, 255);
    u32 verdict = seen ? lookup(a / 2, tone / 16 * lookup.width + b / 2) : NEUTRAL << 16;
    looks(x, y) = Look{tone | (verdict & 0xff) << 8 | a << 16 | b << 24, verdict >> 8 & 0xffff};
    tone_plane(x, y) = tone;
}

// pyramid.rs

KERNEL void line_pyramid_sharp(Plane<Look> sharp, Plane<u32> gradients, Plane<Look> looks, Plane<i16> saliences, int max_edge) {
    int x = thread_x(), y = thread_y();
    if (!sharp.contains(x, y)) return;
    Look look = sharp(x, y);
    u32 gradient = gradients(x, y);
    u32 across = min(abs((int)(i16)gradient), max_edge), down = min(abs((int)(i16)(gradient >> 16)), max_edge);
    look.high |= across << 16 | down << 24;
    looks(x, y) = look;
    saliences(x, y) = look.salience();
}

// A thread takes BLUR_RUN rows that lie a step apart, which share most of their sums along the rows.
KERNEL void line_pyramid_blur(Plane<Look> look_levels, Plane<i16> saliences, int level) {
    Stack<Look> looks(look_levels);
    int x = thread_x(), step = 1 << (level - 1), top = (thread_y() & -step) * BLUR_RUN + (thread_y() & (step - 1));
    if (!looks.contains(x, top)) return;
    u32 sums[BLUR_RUN + 2][4] = {};
#pragma unroll
    for (int row = 0; row < BLUR_RUN + 2; row++) {
#pragma unroll
        for (int dx = -1; dx <= 1; dx++) {
            Look tap = looks.at(level - 1, x + dx * step, top + (row - 1) * step);
            u32 weight = dx ? 1 : 2;
            sums[row][0] += weight * even_bytes(tap.low), sums[row][1] += weight * odd_bytes(tap.low);
            sums[row][2] += weight * even_bytes(tap.high), sums[row][3] += weight * odd_bytes(tap.high);
        }
    }
#pragma unroll
    for (int row = 0; row < BLUR_RUN; row++) {
        auto mean = [&](int i) { return (sums[row][i] + 2 * sums[row + 1][i] + sums[row + 2][i] + 0x80008u) >> 4; };
        Look look{__byte_perm(mean(0), mean(1), 0x6240), __byte_perm(mean(2), mean(3), 0x6240)};
        int y = top + row * step;
        if (y < looks.height) looks.inside(level, x, y) = look, saliences(x, level * looks.height + y) = look.salience();
    }
}

// upright.rs: a block for each band.

KERNEL void upright_edges(Plane<Look> look_levels, Plane<int> bands) {
    __shared__ int total;
    Stack<Look> looks(look_levels);
    bool first = threadIdx.x == 0 && threadIdx.y == 0;
    if (first) total = 0;
    __syncthreads();
    int y = blockIdx.x * BAND + 2 * threadIdx.y, width = look_levels.width, sum = 0;
#pragma unroll 4
    for (int x = 2 * threadIdx.x; x < width; x += 2 * blockDim.x) {
        auto step = [&](int dx, int dy) { return abs(looks.at(2, x + dx, y + dy).tone() - looks.at(2, x - dx, y - dy).tone()); };
        int upright = clamp(step(2, 0) - 2 * step(0, 2) - FAINT_STEP, 0, FULL_STEP);
        sum += looks.at(3, x, y).greenness() < GRASS ? upright : 0;
    }
    if (sum) atomicAdd(&total, sum);
    __syncthreads();
    if (first) bands(0, blockIdx.x) = total * (256 / FULL_STEP) / (BAND / 2 * ((width + 1) / 2));
}

// ridge.rs

struct Step {
    int x, y;
};

INLINE int reach(int scale) { return 3 << scale; }

INLINE Step side(int scale, int direction) {
    int straight = reach(scale), slant = (7 * straight + 5) / 10;
    if (direction & 1) return Step{direction == 1 ? slant : -slant, slant};
    return direction == 0 ? Step{straight, 0} : Step{0, straight};
}

template <bool INSIDE>
INLINE int search(const Stack<i16>& saliences, int scales, int x, int y) {
    auto at = [&](int level, int dx, int dy) -> int { return INSIDE ? saliences.beside(level, x, y, dx, dy) : saliences.at(level, x + dx, y + dy); };
    int best = -32768;
#pragma unroll
    for (int scale = 0; scale < SCALES; scale++) {
        if (scale >= scales) break;
        int center = min((int)saliences.inside(scale / 2, x, y), (int)saliences.inside(scale, x, y));
#pragma unroll
        for (int direction = 0; direction < 4; direction++) {
            Step to = side(scale, direction);
            int along = at(scale, -to.y / 2, to.x / 2) + at(scale, to.y / 2, -to.x / 2);
            int sides = max(at(scale + 1, to.x, to.y), at(scale + 1, -to.x, -to.y));
            int height = min(center, (2 * center + along) >> 2) - sides;
            best = max(best, (height - SCALE_COST * scale) * 32 + 31 - (4 * scale + direction));
        }
    }
    return best;
}

// shape.rs

INLINE Step toward(int turn, int length) {
    // The cosines of shape.rs, without a table, which a direction that is found at run time would put in memory.
    auto cosine = [](int turn) {
        int from_upright = abs(turn - 4), size = from_upright == 4 ? 256 : from_upright == 3 ? 237 : from_upright == 2 ? 181 : 98 * from_upright;
        return turn > 4 ? -size : size;
    };
    return {(length * cosine(turn) + 128) >> 8, (length * cosine(abs(turn - 4)) + 128) >> 8};
}

INLINE int continuation(const Stack<i16>& saliences, int scale, int x, int y, int& best_turn) {
    int level = max(scale - 1, 0), best = 0;
    best_turn = 0;
#pragma unroll
    for (int turn = 0; turn < 8; turn++) {
        Step to = toward(turn, reach(scale));
        int sum = saliences.at(level, x + to.x, y + to.y) + saliences.at(level, x - to.x, y - to.y);
        if (sum > best) best = sum, best_turn = turn;
    }
    return best / 2;
}

struct Fall {
    int size, step;
};

INLINE Fall steepest_fall(const Stack<i16>& saliences, int scale, Step to, int way, int x, int y) {
    int level = max(scale - 2, 0), before = saliences.inside(level, x, y), stretch = scale == 0 ? 2 * way : way;
    Fall steepest = {0, 0};
#pragma unroll
    for (int step = 1; step <= PROFILE_STEPS; step++) {
        int here = saliences.at(level, x + stretch * to.x * step / PROFILE_STEPS, y + stretch * to.y * step / PROFILE_STEPS);
        if (before - here > steepest.size) steepest = {before - here, step};
        before = here;
    }
    return steepest;
}

struct Span {
    int least, most, mean;
};

INLINE Span onward(const Stack<i16>& saliences, int level, Step to, int x, int y) {
    int one = saliences.at(level, x + to.x, y + to.y), other = saliences.at(level, x - to.x, y - to.y);
    return {min(one, other), max(one, other), 0};
}

INLINE Span light_around(const Stack<Look>& looks, int x, int y) {
    Span light = {255, 0, 0};
#pragma unroll
    for (int place = 0; place < 2 * AROUND; place++) {
        int dx = AROUND_STEP * (place / 2 + 2), dy = AROUND_STEP * (2 * (place / 2 % 3) - 1) / 2;
        int tone = looks.at(AROUND_LEVEL, x + (place % 2 ? -dx : dx), y + dy).tone();
        light = {min(light.least, tone), max(light.most, tone), light.mean + tone};
    }
    return {light.least, light.most, light.mean / (2 * AROUND)};
}

// network.rs

struct __align__(16) Unit {
    int weights[INPUTS / 4], bias, gain;
};

INLINE int verdict(const Plane<Unit>& units, const int (&inputs)[INPUTS]) {
    u32 words[INPUTS / 4] = {}, total = 0;
#pragma unroll
    for (int input = 0; input < INPUTS; input++) words[input / 4] |= (u32)(clamp(inputs[input], -128, 127) & 0xff) << 8 * (input % 4);
#pragma unroll 4
    for (int index = 0; index < UNITS; index++) {
        const Unit unit = units(index, 0);
        int sum = unit.bias;
#pragma unroll
        for (int word = 0; word < INPUTS / 4; word++) sum = __dp4a(unit.weights[word], (int)words[word], sum);
        total += (u32)(max(sum, 0) >> UNIT_SHIFT) * (u32)unit.gain;
    }
    return (int)total >> TOTAL_SHIFT;
}

// cues.rs and score.rs

INLINE int sky_tone(const Stack<Look>& looks, int x, int y) {
    if (y < SKY_RISE / 2) return 255;
    auto tone = [&](int dx) {
        Look above = looks.at(3, x + dx, y - SKY_RISE);
        return above.tone() >= SKY_TONE && above.greenness() < GRASS ? above.tone() : 0;
    };
    return min(min(tone(-SKY_RISE), tone(0)), tone(SKY_RISE));
}

// The fullest band from this row's down. The whole warp calls it, on one row.
INLINE int upright_below(Plane<int> bands, int y) {
    int most = 0;
    for (int band = y / BAND + threadIdx.x; band < bands.height; band += WARP) most = max(most, bands(0, band));
#pragma unroll
    for (int lanes = WARP / 2; lanes; lanes /= 2) most = max(most, __shfl_xor_sync(ALL_LANES, most, lanes));
    return most;
}

INLINE int scale_of(int ridge) { return (~ridge & 31) / 4; }
INLINE int height_of(int ridge) { return (ridge >> 5) + SCALE_COST * scale_of(ridge); }

INLINE int roughness(const Stack<Look>& looks, int ridge, int x, int y) {
    Step to = side(scale_of(ridge), ~ridge & 3);
    int level = scale_of(ridge) + 2;
    return (looks.at(level, x + 2 * to.x, y + 2 * to.y).edges() + looks.at(level, x - 2 * to.x, y - 2 * to.y).edges()) / 2;
}

// Few pixels lie on a ridge, and fewer are clear enough for the network. So a block lists those that are clear from the
// front, and the others from the back, and its warps then take like ones.
KERNEL void ridge_cues_score(Plane<Look> look_levels, Plane<i16> salience_levels, Plane<int> bands, Plane<i16> points,
                             Plane<Unit> units, Plane<u8> scores, int scales, int grain) {
    constexpr int ROWS = 8, THREADS = ROWS * WARP;
    __shared__ int listed[THREADS], counts[2], belows[ROWS];
    Stack<Look> looks(look_levels);
    Stack<i16> saliences(salience_levels);
    const int thread = threadIdx.y * WARP + threadIdx.x;
    int x = thread_x(), y = thread_y(), below = upright_below(bands, y);
    if (threadIdx.x == 0) belows[threadIdx.y] = below;
    if (thread < 2) counts[thread] = 0;
    __syncthreads();
    if (scores.contains(x, y)) {
        int left = blockIdx.x * WARP, room = min(min(left, scores.width - WARP - left), min(y, scores.height - 1 - y));
        int ridge = room >= reach(SCALES - 1) ? search<true>(saliences, scales, x, y) : search<false>(saliences, scales, x, y);
        bool is_high = height_of(ridge) >= MIN_HEIGHT;
        if (is_high && 64 * height_of(ridge) >= LEAST_CLARITY * (roughness(looks, ridge, x, y) + 16)) listed[atomicAdd(&counts[0], 1)] = ridge * THREADS + thread;
        else if (is_high && grain) listed[THREADS - 1 - atomicAdd(&counts[1], 1)] = ridge * THREADS + thread;
        else scores(x, y) = EVEN - MAX_POINTS;
    }
    __syncthreads();
    if (thread >= counts[0] && thread < THREADS - counts[1]) return;
    const int place = listed[thread] & (THREADS - 1), ridge = (listed[thread] - place) / THREADS, scale = scale_of(ridge), height = height_of(ridge);
    x = blockIdx.x * WARP + place % WARP, y = blockIdx.y * ROWS + place / WARP, below = belows[place / WARP];
    Step to = side(scale, ~ridge & 3);
    auto here = [&](int level) -> Look { return looks.inside(level, x, y); };
    auto across = [&](int level, int steps) { return looks.at(level, x + steps * to.x, y + steps * to.y); };
    Look center = here(min(scale, 2)), nearby = here(LEVELS - 2), area = here(LEVELS - 1);
    Look one = across(scale + 1, 1), other = across(scale + 1, -1);
    Look far_one = across(scale + 2, 2), far_other = across(scale + 2, -2);
    int rough = (far_one.edges() + far_other.edges()) / 2;
    int turn, goes_on = continuation(saliences, scale, x, y, turn), sides = max(one.salience(), other.salience());
    int cues[CUE_COUNT] = {
        height - 6 * scale,
        64 * height / (rough + 16),
        goes_on - sides,
        center.salience() - max(far_one.salience(), far_other.salience()),
        saliences.inside(0, x, y) - (one.salience() + other.salience()) / 2,
        center.tone() - max(one.tone(), other.tone()),
        here(1).tone() - area.tone(),
        center.paint(),
        center.paint() - max(one.paint(), other.paint()),
        center.odds() - NEUTRAL,
        center.b() - (one.b() + other.b()) / 2,
        min(one.ground(), other.ground()),
        abs(one.tone() - other.tone()),
        abs(one.a() - other.a()) + abs(one.b() - other.b()),
        rough,
        here(scale + 1).edges() - rough,
        area.edge_across(),
        64 * nearby.edge_across() / (nearby.edges() + 4),
        area.greenness() < GRASS && 4 * y < 3 * scores.height ? below : 0,
        scale,
        (to.y != 0) + (to.x == 0),
        128 * y / scores.height,
        center.tone(),
        center.tone() - sky_tone(looks, x, y),
        -CUE_BIAS,
    };
    if (cues[1] >= LEAST_CLARITY) {
        Fall first = steepest_fall(saliences, scale, to, 1, x, y), second = steepest_fall(saliences, scale, to, -1, x, y);
        Span near = onward(saliences, max(scale - 1, 0), toward(turn, reach(scale)), x, y);
        Span far = onward(saliences, scale, toward(turn, 3 * reach(scale)), x, y), light = light_around(looks, x, y);
        Look inner = here(max(scale - 1, 0));
        const int* v = cues;
        const int inputs[INPUTS] = {
            v[0], v[1], v[2], v[3], v[4], v[5], v[6], 2 * v[7], 2 * v[8], 4 * v[10], v[11], v[12], 2 * v[13], v[14] - 64,
            v[15], v[16], 2 * v[17], v[18], 24 * v[19], v[21] - 64, center.tone() - 128, v[23],
            24 * abs(turn - 4),
            4 * (center.a() - (one.a() + other.a()) / 2),
            2 * (center.a() - NEUTRAL),
            2 * (center.b() - NEUTRAL),
            2 * area.greenness(),
            min(one.edges(), other.edges()) - 64,
            inner.edges() - 64,
            2 * min(first.size, second.size),
            2 * max(first.size, second.size),
            10 * (first.step + second.step),
            16 * min(first.step, second.step),
            near.least - inner.salience(),
            near.most - near.least,
            far.least - sides,
            far.most - sides,
            center.tone() - light.most,
            center.tone() - light.mean,
            light.most - light.least,
        };
        cues[CUE_COUNT - 1] = verdict(units, inputs);
    }
    int total = 0;
#pragma unroll
    for (int cue = 0; cue < CUE_COUNT; cue++) total += points(clamp(cues[cue] + CUE_BIAS, 0, 255), cue);
    scores(x, y) = EVEN + clamp(total, -MAX_POINTS, MAX_POINTS);
}

KERNEL void ridge_cues_smooth(Plane<u8> raw, Plane<u8> scores) {
    int x = thread_x(), y = thread_y();
    if (!raw.contains(x, y)) return;
    auto at = [&](int dx, int dy) { return max((int)raw.clamped(x + dx, y + dy), (int)NEIGHBOR_FLOOR); };
    auto across = [&](int dy) { return at(-1, dy) + 2 * at(0, dy) + at(1, dy); };
    scores(x, y) = (16 * raw(x, y) + across(-1) + 2 * across(0) + across(1) + 16) / 32;
}

// finish.rs

enum Color { WHITE = 1, YELLOW, OTHER };

INLINE Color color(Look paint, Look ground) {
    int a = paint.a() - NEUTRAL, b = paint.b() - NEUTRAL;
    bool yellower = paint.b() - ground.b() >= YELLOWER;
    if (a > max(b, (int)VIVID) || b < -2 * VIVID) return OTHER;
    return a > 0 && b > 0 && (yellower || (b >= VIVID && 16 * a >= b)) ? YELLOW : WHITE;
}

KERNEL void line_mask_mark(Plane<u8> kept, Plane<u8> scores, Plane<Look> look_levels, Plane<u8> marks) {
    Stack<Look> looks(look_levels);
    int x = thread_x(), y = thread_y();
    if (!marks.contains(x, y)) return;
    marks(x, y) = kept(x, y) ? color(looks.inside(0, x, y), looks.inside(LEVELS - 2, x, y)) << 6 | scores(x, y) >> 2 : 0;
}

// Four pixels a thread.
KERNEL void line_mask_enlarge(Plane<u8> kept, Plane<u8> mask, int factor) {
    int quad = thread_x(), y = thread_y(), whole = 2 * factor;
    if (!mask.contains(4 * quad, y)) return;
    int below = (2 * y + 1 + factor) / whole, down = 2 * y + 1 + factor - below * whole;
    int right = (8 * quad + 1 + factor) / whole, across = 8 * quad + 1 + factor - right * whole;
    auto column = [&](int x) { return (kept.clamped(x, below - 1) ? whole - down : 0) + (kept.clamped(x, below) ? down : 0); };
    int before = column(right - 1), after = column(right);
    u32 out = 0;
#pragma unroll
    for (int pixel = 0; pixel < 4; pixel++, across += 2) {
        if (across >= whole) {
            across -= whole;
            before = after;
            after = column(++right);
        }
        if (2 * ((whole - across) * before + across * after) >= whole * whole) out |= 0xffu << 8 * pixel;
    }
    mask.row_as<u32>(y)[quad] = out;
}
