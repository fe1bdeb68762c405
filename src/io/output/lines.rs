//! Line masks and polylines as files.
