// The steps of the network that torch would do slowly. See operators.py.
#include "each.cuh"

constexpr int CHANNELS = 16, MOST_CANDIDATES = 12, AHEAD = 8;
struct alignas(16) Feature { float values[CHANNELS]; };

// values and out: [2][outer][length][inner][channels]; gates lack the channels. One half walks each way.
extern "C" int carry(void* stream, const float* values, const float* gates, float* out, int outer, int length, int inner,
                     int channels, int turned) {
    return each(stream, 2 * outer * inner * channels, BODY(int i) {
        int channel = i % channels, line = i / channels / inner;
        bool back = (line >= outer) != (bool)turned;
        int step = back ? -inner : inner, cell = (line * length + (back ? length - 1 : 0)) * inner + i / channels % inner;
        float state = 0;
        for (int done = 0; done < length; done += AHEAD) {
            // Loads go first, so that they overlap.
            float value[AHEAD], gate[AHEAD];
            for (int k = 0; k < AHEAD; k++)
                if (done + k < length) value[k] = values[(cell + k * step) * channels + channel], gate[k] = gates[cell + k * step];
            for (int k = 0; k < AHEAD; k++)
                if (done + k < length) out[(cell + k * step) * channels + channel] = state, state = value[k] + gate[k] * state;
            cell += AHEAD * step;
        }
    });
}

extern "C" int cosines(void* stream, const Feature* left, const Feature* right, const float* columns, float* out, int cells,
                       int width, int count) {
    return each(stream, cells * count, BODY(int i) {
        int cell = i / count, whole = (int)floorf(columns[i]);
        float part = columns[i] - whole, sum = 0;
        Feature ours = left[cell];
        for (int side = 0; side < 2; side++) {
            if ((unsigned)(whole + side) >= (unsigned)width) continue;
            Feature theirs = right[cell - cell % width + whole + side];
            for (int c = 0; c < CHANNELS; c++) sum += (side ? part : 1 - part) * ours.values[c] * theirs.values[c];
        }
        out[i] = sum;
    });
}

extern "C" int cosines_back(void* stream, const float* left, const float* right, const float* columns, const float* pull,
                            float* to_left, float* to_right, int cells, int width, int count) {
    return each(stream, cells * CHANNELS, BODY(int i) {
        int cell = i / CHANNELS, row = (cell - cell % width) * CHANNELS + i % CHANNELS;
        float ours = left[i], sum = 0, shares[2] = {0, 0};
        for (int k = cell * count, end = k + count; k < end; k++) {
            int whole = (int)floorf(columns[k]);
            float part = columns[k] - whole;
            shares[0] += pull[k] * (1 - part), shares[1] += pull[k] * part;
            // Most candidates agree, and a run of them needs its atomics only once.
            if (k + 1 < end && (int)floorf(columns[k + 1]) == whole) continue;
            for (int side = 0; side < 2; side++) {
                if ((unsigned)(whole + side) < (unsigned)width) {
                    sum += shares[side] * right[row + (whole + side) * CHANNELS];
                    atomicAdd(to_right + row + (whole + side) * CHANNELS, shares[side] * ours);
                }
                shares[side] = 0;
            }
        }
        to_left[i] = sum;
    });
}

// `sharing` rows of logits in a run have the same candidates. `slopes` is the result's derivative by each logit.
extern "C" int pick(void* stream, const float* logits, const float* candidates, float* out, float* slopes, int rows, int sharing,
                    int count, int near_px) {
    return each(stream, rows, BODY(int i) {
        float odds[MOST_CANDIDATES], levels[MOST_CANDIDATES], top = -1e30f, most = 0, center = 0, sum = 0;
        for (int k = 0; k < MOST_CANDIDATES; k++) {
            odds[k] = k < count ? logits[i * count + k] : -1e30f;
            levels[k] = candidates[i / sharing * count + (k < count ? k : 0)];
            top = fmaxf(top, odds[k]);
        }
        for (int k = 0; k < MOST_CANDIDATES; k++) odds[k] = expf(odds[k] - top);
#pragma unroll
        for (int k = 0; k < MOST_CANDIDATES; k++) {
            float support = 0;
            for (int j = 0; j < MOST_CANDIDATES; j++) support += fabsf(levels[j] - levels[k]) <= near_px ? odds[j] : 0;
            if (support > most) most = support, center = levels[k];
        }
        for (int k = 0; k < MOST_CANDIDATES; k++) {
            odds[k] = fabsf(levels[k] - center) <= near_px ? odds[k] / most : 0;
            sum += odds[k] * (levels[k] - center);
        }
        out[i] = center + sum;
        for (int k = 0; k < MOST_CANDIDATES; k++)
            if (k < count) slopes[i * count + k] = odds[k] * (levels[k] - center - sum);
    });
}
