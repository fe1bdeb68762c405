//! The flags that name a calibration.
