//! Color maps and polylines.
