//! Graph files as other programs write them.
