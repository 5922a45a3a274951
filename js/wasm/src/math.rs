//! Correctly rounded exponentials and logarithms, in place of those that Rust links into WebAssembly.
//!
//! A native build calls the system's C library, whose results are nearly always correctly rounded. Rust's own often
//! differ from them in the last bit, which would show in scores and probabilities.

#![expect(unsafe_code, reason = "these replace weak symbols that have the same signatures")]

#[unsafe(no_mangle)]
extern "C" fn exp(power: f64) -> f64 {
    pxfm::f_exp(power)
}

#[unsafe(no_mangle)]
extern "C" fn exp2(power: f64) -> f64 {
    pxfm::f_exp2(power)
}

#[unsafe(no_mangle)]
extern "C" fn log(number: f64) -> f64 {
    pxfm::f_log(number)
}

#[unsafe(no_mangle)]
extern "C" fn log2(number: f64) -> f64 {
    pxfm::f_log2(number)
}

#[unsafe(no_mangle)]
extern "C" fn pow(base: f64, power: f64) -> f64 {
    pxfm::f_pow(base, power)
}
