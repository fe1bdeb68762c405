// What the learned matcher's layers are shown on quarters, halves and pixels, and the levels that their heads choose.
#pragma once
#include "learned.cuh"

// Fills N channels of a cell in order.
template <int N>
struct Evidence {
    int values[N], count = 0;

    INLINE void add(int value) { values[count++] = within(value, -SIGNED_ZERO, SIGNED_ZERO - 1) + SIGNED_ZERO; }
    INLINE void store(uint4* to) const {
        const auto word = [&](int i) { return packed(values[4 * i], values[4 * i + 1], values[4 * i + 2], values[4 * i + 3]); };
        each<N / 16>([&](int i) { to[i] = {word(4 * i), word(4 * i + 1), word(4 * i + 2), word(4 * i + 3)}; });
    }
};

template <int CHANNELS>
INLINE void copy_cell(Features<CHANNELS> from, int x, int y, uint4* to) {
    each<CHANNELS / 16>([&](int i) { to[i] = __ldg(from.template at<uint4>(x, y) + i); });
}

template <typename Value>
INLINE void window(int x, int y, int width, int height, int (&nine)[9], Value value) {
    each<9>([&](int i) { nine[i] = value(within(x + i % 3 - 1, 0, width - 1), within(y + i / 3 - 1, 0, height - 1)); });
}

INLINE void window(Plane<i16> levels, int x, int y, int (&nine)[9]) {
    window(x, y, levels.width, levels.height, nine, [&](int x, int y) { return __ldg(&levels(x, y)); });
}

template <int N>
INLINE void add_around(Evidence<N>& evidence, const Tables& tables, const int (&nine)[9]) {
    each<8>([&](int i) { evidence.add(tables.squash(nine[i + i / 4] - nine[4])); });
}

INLINE int probe(int level, int index) { return level + (index < PROBES / 2 ? -(4 >> index) : 1 << (index - PROBES / 2)) * LEVELS_PER_PIXEL; }

typedef Features<HALF_CHANNELS> Units;

INLINE int cosine(int4 ours, Units right, Span span, int x, int y, int level) {
    const int lands = span.lands(x, HALF, level), part = lands & (HALF - 1);
    const int4* theirs = right.at<int4>(right.pair_at((lands - part) / HALF), y);
    return dot(ours, __ldg(theirs)) * (HALF - part) + dot(ours, __ldg(theirs + 1)) * part;
}

INLINE u32 pixel_of(uint4 half, int pixel) { return pixel == 0 ? half.x : pixel == 1 ? half.y : pixel == 2 ? half.z : half.w; }

INLINE int mismatch(uint4 ours, Features<1> detail, Span span, int x, int y, int pixel, int level) {
    const int lands = span.lands(2 * x + pixel % 2, LEVELS_PER_PIXEL, level), part = lands & (LEVELS_PER_PIXEL - 1);
    const i8* theirs = detail.at(detail.pair_at((lands - part) / LEVELS_PER_PIXEL), 2 * y + pixel / 2);
    const int mixed = __ldg(theirs) * (LEVELS_PER_PIXEL - part) + __ldg(theirs + 1) * part + (2 * SIGNED_ZERO + 1) * LEVELS_PER_PIXEL / 2;
    return abs((int)((u32)mixed / LEVELS_PER_PIXEL) - (int)(pixel_of(ours, pixel) >> 24));
}

// A whole warp calls it, on neighboring cells of a row. No cell covers one that is farther away than the range.
template <int N, typename Level>
INLINE void add_cover(Evidence<N>& evidence, const Tables& tables, Span span, int cell, int width, int own, Level level) {
    const int x = thread_x(), lands = span.lands(x, cell, own), NONE = 0x7fffffff;
    int leftmost = x < width ? lands : NONE, beyond = NONE;
    for (int ahead = WARP; (ahead - WARP) * cell < span.top && x + ahead < width; ahead += WARP)
        beyond = min(beyond, span.lands(x + ahead, cell, level(x + ahead)));
    each<5>([&](int i) {
        leftmost = min(leftmost, __shfl_down_sync(ALL_LANES, leftmost, 1 << i));
        beyond = min(beyond, __shfl_xor_sync(ALL_LANES, beyond, 1 << i));
    });
    evidence.add((u32)lands < (u32)(width * cell) ? 0 : ONE);
    evidence.add(tables.squash(lands - min(min(leftmost, beyond), lands)));
}

// Before the first round there is no `chosen` and no `estimate`.
template <bool LATER>
struct QuarterSources {
    Plane<Choice> chosen;
    Plane<i16> estimate;
    Plane<Half> halves;
    Plane<Quarter> quarters;
    Plane<Best> best;

    INLINE int estimate_at(int x, int y) const { return LATER ? __ldg(&estimate(x, y)) : __ldg(&quarters(x, y).base); }
    INLINE Half half(int x, int y, int index) const { return halves(2 * x + index % 2, 2 * y + index / 2); }
    INLINE void candidates(int x, int y, int (&levels)[QUARTER_CANDIDATES]) const {
        const Quarter quarter = quarters(x, y);
        const Best rivals = best(x, y);
        const int2 ends = extremes<4>({half(x, y, 0).level, half(x, y, 1).level, half(x, y, 2).level, half(x, y, 3).level});
        levels[0] = estimate_at(x, y), levels[1] = LATER ? chosen(x, y).level : quarter.base;
        levels[2] = rivals.levels[0], levels[3] = rivals.levels[1], levels[8] = ends.x, levels[9] = ends.y;
        each<4>([&](int side) { levels[4 + side] = quarter.fills[side]; });
    }
};

template <bool LATER, int CHANNELS>
INLINE void quarter_evidence(QuarterSources<LATER> sources, const Tables& tables, Span span, Units left, Units right,
                             Features<QUARTER_CHANNELS> features, Plane<i16> volume, Steps steps, Features<CHANNELS> out,
                             Features<STATE_CHANNELS> state) {
    const int width = sources.best.width, x = min(thread_x(), width - 1), y = thread_y();
    if (y >= sources.best.height) return;
    int candidates[QUARTER_CANDIDATES], nine[9];
    sources.candidates(x, y, candidates);
    window(x, y, width, sources.best.height, nine, [&](int x, int y) { return sources.estimate_at(x, y); });
    const int estimate = candidates[0];
    Evidence<QUARTER_EVIDENCE> evidence;
    each<7>([&](int i) { evidence.add(tables.squash(candidates[1 + i] - estimate)); });
    each<4>([&](int i) { evidence.add(tables.squash(sources.half(x, y, i).level - estimate)); });
    add_around(evidence, tables, nine);
    int4 ours[4];
    each<4>([&](int i) { ours[i] = __ldg(left.at<int4>(2 * x + i % 2, 2 * y + i / 2)); });
    each<QUARTER_CANDIDATES + PROBES>([&](int i) {
        const int level = i < QUARTER_CANDIDATES ? candidates[i] : probe(estimate, i - QUARTER_CANDIDATES);
        int sum = 0;
        each<4>([&](int half) { sum += cosine(ours[half], right, span, 2 * x + half % 2, 2 * y + half / 2, level); });
        evidence.add(shifted(sum, 16));
    });
    const Best best = sources.best(x, y);
    const int held = volume(x * steps.padded + (u32)(estimate - steps.origin + QUARTER / 2) / QUARTER, y);
    evidence.add(best.cosines[0] >> 7);
    evidence.add(tables.squash((best.cosines[0] - best.cosines[1]) >> 3));
    evidence.add(tables.squash((best.cosines[0] - held) >> 3));
    add_cover(evidence, tables, span, QUARTER, width, estimate, [&](int x) { return sources.estimate_at(x, y); });
    each<4>([&](int i) { evidence.add(sources.half(x, y, i).sure); });
    each<4>([&](int i) { evidence.add(byte_of(sources.quarters(x, y).reasons, i)); });
    if (thread_x() >= width) return;
    uint4* cell = out.template at<uint4>(x, y);
    copy_cell(features, x, y, cell);
    evidence.store(cell + QUARTER_CHANNELS / 16);
    if (LATER) copy_cell(state, x, y, cell + (QUARTER_CHANNELS + QUARTER_EVIDENCE) / 16);
}

KERNEL void learned_first_evidence(Plane<Half> halves, Plane<Quarter> quarters, Plane<Best> best, Plane<Tables> tables, Span span,
                                   Units left, Units right, Features<QUARTER_CHANNELS> features, Plane<i16> volume, Steps steps,
                                   Features<QUARTER_CHANNELS + QUARTER_EVIDENCE> out) {
    quarter_evidence<false>({{}, {}, halves, quarters, best}, tables(0, 0), span, left, right, features, volume, steps, out, {});
}

KERNEL void learned_later_evidence(Plane<Choice> chosen, Plane<i16> estimate, Plane<Half> halves, Plane<Quarter> quarters, Plane<Best> best,
                                   Plane<Tables> tables, Span span, Units left, Units right, Features<QUARTER_CHANNELS> features,
                                   Plane<i16> volume, Steps steps, Features<QUARTER_CHANNELS + QUARTER_EVIDENCE + STATE_CHANNELS> out,
                                   Features<STATE_CHANNELS> state) {
    quarter_evidence<true>({chosen, estimate, halves, quarters, best}, tables(0, 0), span, left, right, features, volume, steps, out, state);
}

template <bool LATER>
INLINE void quarter_choice(QuarterSources<LATER> sources, const Tables& tables, Span span, Plane<i8> heads, int channels, Plane<Choice> out) {
    const int x = thread_x(), y = thread_y();
    if (!out.contains(x, y)) return;
    int candidates[QUARTER_CANDIDATES];
    sources.candidates(x, y, candidates);
    const uint4 words = *(uint4*)&heads((x + MARGIN_CELLS) * channels, y + MARGIN_ROWS);
    const u32 head[4] = {words.x, words.y, words.z, words.w};
    const auto output = [&](int i) { return byte_of(head[i / 4], i % 4); };
    const auto gate = [&](int side) { return tables.gate(output(FIT_GATES + side)); };
    const int level = choose(tables, head, candidates) + output(QUARTER_CANDIDATES);
    out(x, y) = {within(level, 0, span.top), tables.weight(output(FIT_WEIGHT)), packed(gate(0), gate(1), gate(2), gate(3))};
}

KERNEL void learned_first_choice(Plane<Half> halves, Plane<Quarter> quarters, Plane<Best> best, Plane<Tables> tables, Span span,
                                 Plane<i8> heads, int channels, Plane<Choice> out) {
    quarter_choice<false>({{}, {}, halves, quarters, best}, tables(0, 0), span, heads, channels, out);
}

KERNEL void learned_later_choice(Plane<Choice> chosen, Plane<i16> estimate, Plane<Half> halves, Plane<Quarter> quarters, Plane<Best> best,
                                 Plane<Tables> tables, Span span, Plane<i8> heads, int channels, Plane<Choice> out) {
    quarter_choice<true>({chosen, estimate, halves, quarters, best}, tables(0, 0), span, heads, channels, out);
}

INLINE int smooth(Plane<i16> estimate, int x, int y) {
    const int own = __ldg(&estimate(x / 2, y / 2));
    const int column = within(x / 2 + x % 2 * 2 - 1, 0, estimate.width - 1), row = within(y / 2 + y % 2 * 2 - 1, 0, estimate.height - 1);
    const auto step = [&](int x, int y) {
        const int difference = __ldg(&estimate(x, y)) - own;
        return abs(difference) <= SEAM ? difference : 0;
    };
    return own + shifted(3 * step(column, y / 2) + 3 * step(x / 2, row) + step(column, row), 4);
}

INLINE void half_candidates(Plane<Half> halves, Plane<Choice> chosen, Plane<i16> estimate, int x, int y, int (&levels)[HALF_CANDIDATES]) {
    int nine[9];
    window(estimate, x / 2, y / 2, nine);
    levels[0] = smooth(estimate, x, y), levels[1] = halves(x, y).level, levels[2] = chosen(x / 2, y / 2).level;
    each<9>([&](int i) { levels[3 + i] = nine[i]; });
}

KERNEL void learned_half_evidence(Plane<Half> halves, Plane<Choice> chosen, Plane<i16> estimate, Plane<Tables> table, Span span, Units left,
                                  Units right, Features<16> picture, Features<1> detail, Features<HALF_CHANNELS> features,
                                  Features<CONTEXT_CHANNELS> context, Features<HALF_INPUTS> out) {
    const int x = min(thread_x(), halves.width - 1), y = thread_y();
    if (y >= halves.height) return;
    const Tables& tables = table(0, 0);
    int candidates[HALF_CANDIDATES];
    half_candidates(halves, chosen, estimate, x, y, candidates);
    const int level = candidates[0];
    const uint4 told = __ldg(context.at<uint4>(x / 2, y / 2)), pixels = __ldg(picture.at<uint4>(x, y));
    const int4 ours = __ldg(left.at<int4>(x, y));
    Evidence<HALF_INPUTS - HALF_CHANNELS> evidence;
    each<CONTEXT_CHANNELS>([&](int i) { evidence.add(byte_of(pixel_of(told, i / 4), i % 4)); });
    each<HALF_CANDIDATES - 1>([&](int i) { evidence.add(tables.squash(candidates[1 + i] - level)); });
    each<HALF_CANDIDATES>([&](int i) { evidence.add(shifted(cosine(ours, right, span, x, y, candidates[i]), 14)); });
    each<PROBES>([&](int i) { evidence.add(shifted(cosine(ours, right, span, x, y, probe(level, i)), 14)); });
    each<16>([&](int i) {
        evidence.add(mismatch(pixels, detail, span, x, y, i / 4, i % 4 == 3 ? candidates[1] : level + (i % 4 - 1) * LEVELS_PER_PIXEL));
    });
    add_cover(evidence, tables, span, HALF, halves.width, level, [&](int x) { return smooth(estimate, x, y); });
    evidence.add(halves(x, y).sure);
    if (thread_x() >= halves.width) return;
    copy_cell(features, x, y, out.at<uint4>(x, y));
    evidence.store(out.at<uint4>(x, y) + HALF_CHANNELS / 16);
}

KERNEL void learned_half_choice(Plane<Half> halves, Plane<Choice> chosen, Plane<i16> estimate, Plane<Tables> tables, Span span,
                                Features<HALF_HEAD> heads, Plane<i16> out) {
    const int x = thread_x(), y = thread_y();
    if (!out.contains(x, y)) return;
    int candidates[HALF_CANDIDATES];
    half_candidates(halves, chosen, estimate, x, y, candidates);
    const uint4 words = *heads.at<uint4>(x, y);
    const u32 head[4] = {words.x, words.y, words.z, words.w};
    out(x, y) = within(choose(tables(0, 0), head, candidates) + byte_of(head[HALF_CANDIDATES / 4], HALF_CANDIDATES % 4), 0, span.top);
}

KERNEL void learned_pixel_evidence(Features<16> picture, Features<1> detail, Features<HALF_STATE> state, Plane<i16> levels,
                                   Plane<Tables> table, Span span, Features<PIXEL_INPUTS> out) {
    const int x = thread_x(), y = thread_y();
    if (!levels.contains(x, y)) return;
    const Tables& tables = table(0, 0);
    constexpr int SHADE = 0x010201;
    int nine[9], shades[9];
    window(levels, x, y, nine);
    window(x, y, levels.width, levels.height, shades, [&](int x, int y) { return dot(__ldg(picture.at<int4>(x, y)), {SHADE, SHADE, SHADE, SHADE}); });
    const uint4 pixels = __ldg(picture.at<uint4>(x, y));
    const int2 ends = extremes(nine);
    Evidence<PIXEL_INPUTS - HALF_STATE> evidence;
    add_around(evidence, tables, nine);
    add_around(evidence, tables, shades);
    each<4>([&](int pixel) { evidence.add(tables.squash(__dp4a((int)pixel_of(pixels, pixel), 4 * SHADE, -shades[4]))); });
    each<12>([&](int i) { evidence.add(mismatch(pixels, detail, span, x, y, i / 3, i % 3 == 0 ? nine[4] : i % 3 == 1 ? ends.x : ends.y)); });
    copy_cell(state, x, y, out.at<uint4>(x, y));
    evidence.store(out.at<uint4>(x, y) + HALF_STATE / 16);
}

INLINE Match judged(Match found, bool occluded, Match sgm, Span span, int x, int width, bool dense) {
    const bool doubted = confidence_of(found) < LEAST_CONFIDENCE;
    const int lands = span.lands(x, LEVELS_PER_PIXEL, level_of(found)) + LEVELS_PER_PIXEL / 2;
    if (reason_of(sgm) == OUT_OF_RANGE) return sgm;
    if (level_of(found) == span.top) return reject(found, OUT_OF_RANGE);
    const Reason reason = doubted && reason_of(sgm) == NO_TEXTURE         ? NO_TEXTURE
                          : (u32)lands >= (u32)(width * LEVELS_PER_PIXEL) ? OUTSIDE
                          : occluded                                      ? OCCLUDED
                          : doubted                                       ? AMBIGUOUS
                                                                          : VALID;
    return reason == VALID ? found : reject(found, dense ? FILLED : reason);
}

KERNEL void learned_matches(Plane<i16> levels, Features<4 * PIXEL_HEAD> heads, Plane<Match> sgm, Plane<Tables> tables, Span span, int dense,
                            Plane<Match> out) {
    const int x = thread_x(), y = thread_y();
    if (!levels.contains(x, y)) return;
    int nine[9];
    window(levels, x, y, nine);
    u32 all[PIXEL_HEAD];
    each<PIXEL_HEAD>([&](int i) { all[i] = pixel_of(__ldg(heads.at<uint4>(x, y) + i / 4), i % 4); });
    each<4>([&](int pixel) {
        const int column = 2 * x + pixel % 2, row = 2 * y + pixel / 2;
        const u32* head = all + pixel * PIXEL_HEAD / 4;
        const Match found = make_match(choose(tables(0, 0), head, nine), VALID, tables(0, 0).confidence(byte_of(head[TRUST / 4], TRUST % 4)));
        const bool occluded = byte_of(head[OCCLUSION / 4], OCCLUSION % 4) > 0;
        if (out.contains(column, row)) out(column, row) = judged(found, occluded, __ldg(&sgm(column, row)), span, column, out.width, dense);
    });
}
