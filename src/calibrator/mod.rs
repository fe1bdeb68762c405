//! Calibration from views of a board.
