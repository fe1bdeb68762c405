// How far a disparity may be off. See src/stages/noise.rs.
#pragma once
#include "common.cuh"

INLINE float own_sigma_px(Match match) { return LEAST_SIGMA_PX + (float)(255 - confidence_of(match)) * SIGMA_STEP_PX; }

INLINE float sigma_px(Match match, float parallax_px) {
    const float own = own_sigma_px(match), rig = fminf(RIG_SHARE * parallax_px, MOST_RIG_SIGMA_PX);
    return sqrtf(own * own + rig * rig);
}
