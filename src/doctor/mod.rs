//! Diagnosis of a rig from ordinary scenes.
