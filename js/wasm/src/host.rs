//! The functions that JavaScript gives the module, and passing text to and from them.

#![expect(unsafe_code, reason = "this is the boundary to JavaScript")]

#[link(wasm_import_module = "host")]
unsafe extern "C" {
    /// At least the size in bytes of the next text that the host has for the module.
    safe fn next_size() -> usize;
    /// Writes that text, and returns its size.
    fn take_next(buffer: *mut u8, capacity: usize) -> usize;
    fn send_text(text: *const u8, size: usize);

    // Each of these takes the last texts that were sent, and queues its answer as text.
    pub safe fn read_file();
    pub safe fn list_folder();
    /// Queues a text, the cause, only if it returns NaN.
    pub safe fn run_scorer(position: usize) -> f64;

    // Each of these takes the last text that was sent.
    pub safe fn warn();
    safe fn report_panic();

    pub safe fn now() -> f64;
    safe fn random_u32() -> u32;
}

pub fn send(text: &str) {
    // SAFETY: the host only reads these bytes, and has copied them when it returns.
    unsafe { send_text(text.as_ptr(), text.len()) }
}

pub fn receive() -> String {
    let capacity = next_size();
    let mut bytes = Vec::with_capacity(capacity);
    // SAFETY: the host writes at most `capacity` bytes and returns how many. They come from a `TextEncoder`, which
    // writes only whole characters of UTF-8.
    unsafe {
        let size = take_next(bytes.as_mut_ptr(), capacity);
        bytes.set_len(size);
        String::from_utf8_unchecked(bytes)
    }
}

pub fn random_u64() -> u64 {
    u64::from(random_u32()) << 32 | u64::from(random_u32())
}

/// A panic traps, which tells the host nothing, so the message is sent first.
pub fn report_panics() {
    std::panic::set_hook(Box::new(|panic| {
        send(&panic.to_string());
        report_panic();
    }));
}

/// The source of `getrandom`, from which the hash maps of Rhai and of the schema validator take their keys.
#[unsafe(no_mangle)]
unsafe extern "Rust" fn __getrandom_v03_custom(buffer: *mut u8, size: usize) -> Result<(), getrandom::Error> {
    for position in 0..size {
        // SAFETY: `getrandom` passes a buffer of `size` bytes that may be written.
        unsafe { buffer.add(position).write(random_u32() as u8) };
    }
    Ok(())
}
