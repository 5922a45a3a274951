//! Ordinary Rhai, as its users write it, in a declaration.
