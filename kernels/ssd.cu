// Block matching by the sum of squared differences, with no cost volume.
//
// A cost is energy(base) + energy(other) - 2 * correlation, so that the search needs only `dp4a`.
// Images are first packed as words, with a margin of MARGIN in which the border repeats. A word holds the four pixels
// from its place on, so any run of pixels is a few aligned loads.
#include "common.cuh"

#define RADIUS (WINDOW / 2)
// An odd window leaves its words one spare byte at least, so one load serves two disparities.
#define WORDS (WINDOW / 4 + 1)
#define LAST_WORD_MASK (WINDOW % 4 == 1 ? 0xffu : 0xffffffu)
#define NO_COST 0xffffffffu
// The top bit of an energy says whether the window has texture.
#define TEXTURED 0x80000000u

// The word at the top left of the window around a pixel.
INLINE const u32* window_at(Plane<u32> words, int x, int y) { return &words(x - RADIUS + MARGIN, y - RADIUS + MARGIN); }
INLINE const u32* rows_below(Plane<u32> words, const u32* word, int rows) { return (const u32*)((const char*)word + rows * words.pitch); }

// The pixels of one row of a window, and zeros after them.
INLINE void load_window_row(Plane<u32> words, const u32* window, int index, u32 (&row)[WORDS]) {
#pragma unroll
    for (int k = 0; k < WORDS; k++) row[k] = rows_below(words, window, index)[4 * k];
    row[WORDS - 1] &= LAST_WORD_MASK;
}

KERNEL void ssd_pack(Plane<u8> image, Plane<u32> words) {
    int x = 4 * thread_x(), y = thread_y();
    if (!words.contains(x, y)) return;
    u32 low = 0, high = 0;
#pragma unroll
    for (int i = 0; i < 4; i++) {
        low |= (u32)image.clamped(x - MARGIN + i, y - MARGIN) << 8 * i;
        high |= (u32)image.clamped(x - MARGIN + 4 + i, y - MARGIN) << 8 * i;
    }
    words.row_as<uint4>(y)[x / 4] =
        make_uint4(low, __funnelshift_r(low, high, 8), __funnelshift_r(low, high, 16), __funnelshift_r(low, high, 24));
}

// Each window's sum of squares, as differences of sums that run down a column.
KERNEL void ssd_energy(Plane<u32> words, Plane<u32> energy, u32 texture) {
    int x = thread_x(), top = thread_y() * ENERGY_ROWS;
    if (!energy.contains(x, top)) return;
    u32 sums[ENERGY_ROWS + WINDOW] = {0}, squares[ENERGY_ROWS + WINDOW] = {0};
#pragma unroll
    for (int j = 1; j < ENERGY_ROWS + WINDOW; j++) {
        u32 row[WORDS];
        load_window_row(words, window_at(words, x, top), j - 1, row);
        sums[j] = sums[j - 1];
        squares[j] = squares[j - 1];
#pragma unroll
        for (int k = 0; k < WORDS; k++) {
            sums[j] = __dp4a(row[k], 0x01010101u, sums[j]);
            squares[j] = __dp4a(row[k], row[k], squares[j]);
        }
    }
#pragma unroll
    for (int i = 0; i < ENERGY_ROWS; i++) {
        u32 sum = sums[i + WINDOW] - sums[i], square = squares[i + WINDOW] - squares[i], least = WINDOW * WINDOW * texture;
        bool textured = (u64)square * (WINDOW * WINDOW) - (u64)sum * sum >= (u64)least * least;
        if (top + i < energy.height) energy(x, top + i) = square | (textured ? TEXTURED : 0);
    }
}

// A key orders candidates: their cost less the base's energy, and below it their column, counted
// leftward from the rightmost that the block can reach.
#if WIDE_KEYS
typedef long long Key;
#else
typedef int Key;
#endif
#define KEY_UNIT ((Key)1 << INDEX_BITS)
// Takes the place of the energy outside the other image. A key stays above half of it.
#define FAR ((Key)3 << (8 * sizeof(Key) - 3))
#define IS_FAR(key) ((key) >= FAR / 3)

// The two lowest keys so far.
struct __align__(8) Leaders {
    Key first, second;

    INLINE void enter(Key key) {
        second = min(second, max(first, key));
        first = min(first, key);
    }
    INLINE Leaders with(Leaders other) const { return {min(first, other.first), min(max(first, other.first), min(second, other.second))}; }
};

// Those of the even columns and of the odd ones, in either order. One of the four is the best that is not next to the winner.
struct __align__(16) Parities {
    Leaders of[2];
};

struct Pair {
    Plane<u32> base_words, other_words, base_energy, other_energy;
};

#define BAND (ROWS + WINDOW - 1)

// Stages the other image from column `origin` on: the keys of SPAN columns, and the words of SLACK more.
template <int SPAN, int SLACK, typename Tile>
INLINE void load_tile(Tile& tile, const Pair& pair, int origin, int rightmost, Key outside) {
    const int top = blockIdx.y * ROWS;
    for (int column = threadIdx.y * COLUMNS + threadIdx.x; column < SPAN + SLACK; column += SLICES * COLUMNS) {
        const int other_x = origin + column;
        const u32* window = window_at(pair.other_words, min(max(other_x, -1), pair.other_words.width - 1 - MARGIN + RADIUS), top);
#pragma unroll
        for (int j = 0; j < BAND; j++) tile.words[j][column] = *rows_below(pair.other_words, window, j);
        if (column >= SPAN) continue;
#pragma unroll
        for (int i = 0; i < ROWS; i++) {
            Key key = (Key)(pair.other_energy.clamped(other_x, top + i) & ~TEXTURED) * KEY_UNIT;
            tile.keys[i][column] = ((u32)other_x < (u32)pair.other_energy.width ? key : outside) + (rightmost - other_x);
        }
    }
}

#if AMPERE && TENSOR_CHUNK
#include "ssd_tensor.cuh"
#else
#define REACH (COLUMNS + CHUNK)

struct Tile {
    u32 words[BAND][REACH + 4 * WORDS];
    Key keys[ROWS][REACH];
};

// Enters the disparities that put the match at tile columns `at + 1` and `at`.
template <bool BOTH>
INLINE void try_pair(const u32 (&base)[BAND][WORDS], const Tile& tile, int at, Leaders (&even)[ROWS], Leaders (&odd)[ROWS]) {
    u32 even_sums[BAND + 1] = {0}, odd_sums[BAND + 1] = {0};
#pragma unroll
    for (int j = 0; j < BAND; j++) {
        u32 even_sum = even_sums[j], odd_sum = odd_sums[j];
#pragma unroll
        for (int k = 0; k < WORDS; k++) {
            u32 other = tile.words[j][at + 4 * k];
            u32 next = k + 1 < WORDS ? tile.words[j][at + 4 * (k + 1 < WORDS ? k + 1 : k)] : 0;
            even_sum = __dp4a(base[j][k], __funnelshift_r(other, next, 8), even_sum);
            odd_sum = __dp4a(base[j][k], other, odd_sum);
        }
        even_sums[j + 1] = even_sum;
        odd_sums[j + 1] = odd_sum;
        int i = j + 1 - WINDOW;
        if (i < 0) continue;
        even[i].enter(tile.keys[i][at + 1] - (Key)(even_sum - even_sums[i]) * (2 * KEY_UNIT));
        if (BOTH) odd[i].enter(tile.keys[i][at] - (Key)(odd_sum - odd_sums[i]) * (2 * KEY_UNIT));
    }
}

// A thread keeps ROWS pixels of one column, with their windows in registers, and tries its slice of the disparities.
INLINE void search(const Pair& pair, Plane<Parities> leaders, int min_disparity, int count) {
    __shared__ Tile tile;
    int left = blockIdx.x * COLUMNS, x = left + threadIdx.x, top = blockIdx.y * ROWS;
    u32 base[BAND][WORDS];
#pragma unroll
    for (int j = 0; j < BAND; j++) load_window_row(pair.base_words, window_at(pair.base_words, min(x, leaders.width), top), j, base[j]);
    Leaders even[ROWS], odd[ROWS];
#pragma unroll
    for (int i = 0; i < ROWS; i++) even[i] = odd[i] = Leaders{FAR, FAR};

    int rightmost = left + COLUMNS - 1 - min_disparity;
    for (int first = 0; first < count; first += CHUNK) {
        int origin = left - min_disparity - first - CHUNK;
        if (origin + REACH <= 0 || origin >= leaders.width) continue;
        __syncthreads();
        load_tile<REACH, 4 * WORDS>(tile, pair, origin, rightmost, FAR);
        __syncthreads();
        int todo = min(count - first, CHUNK) - 2 * (int)threadIdx.y, at = threadIdx.x + CHUNK - 1 - 2 * threadIdx.y;
#pragma unroll 1
        for (; todo > 1; todo -= 2 * SLICES, at -= 2 * SLICES) try_pair<true>(base, tile, at, even, odd);
        if (todo == 1) try_pair<false>(base, tile, at, even, odd);
    }

    for (int slice = 0; slice < SLICES; slice++) {
#pragma unroll
        for (int i = 0; i < ROWS; i++) {
            if (slice != (int)threadIdx.y || !leaders.contains(x, top + i)) continue;
            Parities& all = leaders(x, top + i);
            all = slice ? Parities{{even[i].with(all.of[0]), odd[i].with(all.of[1])}} : Parities{{even[i], odd[i]}};
        }
        __syncthreads();
    }
}

#define RESIDENT_BLOCKS 1
#endif

KERNEL void __launch_bounds__(SLICES* COLUMNS, RESIDENT_BLOCKS) ssd_search(Plane<u32> base_words, Plane<u32> other_words, Plane<u32> base_energy,
                                                                           Plane<u32> other_energy, int min_disparity, int count, Plane<Parities> leaders) {
    search({base_words, other_words, base_energy, other_energy}, leaders, min_disparity, count);
}

// The quotient of a dividend that rarely needs more than 32 bits, whose division is much quicker.
INLINE u32 divide(u64 dividend, u32 divisor) { return dividend >> 32 ? (u32)(dividend / divisor) : (u32)dividend / divisor; }

// Computes the costs beside each winner again, and turns the winner into a match.
KERNEL void ssd_judge(Plane<u32> base_words, Plane<u32> other_words, Plane<u32> base_energy, Plane<u32> other_energy,
                      int min_disparity, int count, Plane<Parities> leaders, Plane<Match> matches, Plane<u32> cost,
                      u32 uniqueness_percent, int subpixel, int from_right) {
    int x = thread_x(), y = thread_y();
    if (!cost.contains(x, y)) return;
    const u32 energy = base_energy(x, y);
    const Parities both = leaders(x, y);
    const Key winner = min(both.of[0].first, both.of[1].first);
    auto cost_of = [&](Key key) { return IS_FAR(key) ? NO_COST : (u32)(key >> INDEX_BITS) + (energy & ~TEXTURED); };
    auto index_of = [&](Key key) { return (int)(key & (KEY_UNIT - 1)) - (COLUMNS - 1 - x % COLUMNS); };
    auto apart = [&](Key key) { return abs(index_of(key) - index_of(winner)) > 1 ? key : FAR; };
    const u32 best = cost(x, y) = cost_of(winner);
    const u32 rival = cost_of(min(min(apart(both.of[0].first), apart(both.of[0].second)), min(apart(both.of[1].first), apart(both.of[1].second))));
    if (best == NO_COST) {
        matches(x, y) = make_match(0, OUTSIDE, 0);
        return;
    }
    int index = index_of(winner), other_x = x - min_disparity - index;
    u32 before = 0, after = 0;
#pragma unroll
    for (int row = 0; row < WINDOW; row++) {
        u32 base[WORDS];
        load_window_row(base_words, window_at(base_words, x, y), row, base);
        const u32* other = rows_below(other_words, window_at(other_words, other_x, y), row);
#pragma unroll
        for (int k = 0; k < WORDS; k++) {
            after = __dp4a(base[k], other[4 * k - 1], after);
            before = __dp4a(base[k], __funnelshift_r(other[4 * k - 1], other[4 * k + 3], 16), before);
        }
    }
    auto cost_at = [&](int at, u32 correlation) {
        return other_energy.contains(at, y) ? (energy & ~TEXTURED) + (other_energy(at, y) & ~TEXTURED) - 2 * correlation : NO_COST;
    };
    before = cost_at(other_x + 1, before);
    after = cost_at(other_x - 1, after);

    bool is_minimum = best <= min(before, after), has_rival = rival != NO_COST, is_cut_off = max(before, after) == NO_COST;
    int level = index * LEVELS_PER_PIXEL, top = (count - 1) * LEVELS_PER_PIXEL;
    u32 curvature = before + after - 2 * best;
    if (subpixel && is_minimum && curvature > 0 && !is_cut_off) {
        int levels = divide((u64)(before - best) * LEVELS_PER_PIXEL + curvature / 2, curvature);
        level = min(max(level + levels - LEVELS_PER_PIXEL / 2, 0), top);
    }
    u32 confidence = has_rival ? 1 + divide((u64)(rival - best) * 254, max(rival, 1u)) : 1;
    Match match = make_match(from_right ? top - level : level, VALID, confidence);
    if (!(energy & TEXTURED)) match = reject(match, NO_TEXTURE);
    else if (is_cut_off) match = reject(match, OUTSIDE);
    else if (has_rival && (u64)rival * 100 <= (u64)best * (100 + uniqueness_percent)) match = reject(match, AMBIGUOUS);
    else if (!is_minimum) match = reject(match, OUT_OF_RANGE);
    matches(x, y) = match;
}
