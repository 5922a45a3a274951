//! Unions.
