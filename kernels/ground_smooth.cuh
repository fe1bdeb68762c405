// The types of src/stages/ground/smooth, which also gives the constants.
#pragma once
#include "ground.cuh"

struct __align__(4) Strip {
    u8 gray, smooth;
    i16 texture;
};

struct __align__(4) Outline {
    u8 rows[2], edges[2];
};

struct __align__(8) Way {
    i16 column, row, texture, outlined;
};

enum Kind { TEXTURED, BLANK, FOOT, ONE_END, TWO_ENDS };

struct __align__(8) Band {
    float parallax;
    u16 kind, lead;

    INLINE bool may_stand() const { return kind >= FOOT; }
};

INLINE Band band_at(const Plane<Band>& bands, int x, int y) { return bands(min(x / STRIP_PX, bands.width - 1), y); }
INLINE float middle_px(int column) { return (float)(column * STRIP_PX) + 0.5f * (float)(STRIP_PX - 1); }
INLINE Match match_of(const Plane<Match>& matches, int column, int row) { return matches.clamped(column * STRIP_PX + STRIP_PX / 2, row); }
INLINE int direction(int side) { return 2 * side - 1; }
