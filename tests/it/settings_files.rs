//! The math-level policy with settings files from other programs.
