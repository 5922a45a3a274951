//! The Rust declarations of `outweigh.h`. The header documents each item.

#![allow(missing_docs, reason = "the header has them")]

use std::ffi::{c_char, c_void};

pub const ABI: u32 = 1;
pub const NO_CONFIDENCE: f64 = -1.0;

pub const NUMBER: u32 = 1;
pub const INTEGER: u32 = 2;
pub const BOOLEAN: u32 = 3;
pub const TEXT: u32 = 4;
pub const LIST: u32 = 0x100;
pub const OPTIONAL: u32 = 0x200;

pub const SCORER: u32 = 1;
pub const RULE: u32 = 2;
pub const REWARD: u32 = 3;
pub const ACTION: u32 = 4;
pub const FUNCTION: u32 = 5;

pub const VETOES: u32 = 1;

pub type Handle = u64;
pub type Call = *mut c_void;

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Text {
    pub data: *const u8,
    pub length: usize,
}

impl Text {
    pub const NONE: Self = Self { data: std::ptr::null(), length: 0 };
}

impl From<&str> for Text {
    fn from(text: &str) -> Self {
        Self { data: text.as_ptr(), length: text.len() }
    }
}

#[repr(C)]
pub struct Host {
    pub size: usize,
    pub field: unsafe extern "C" fn(Call, *const c_char, u32) -> Handle,
    pub parameter: unsafe extern "C" fn(Call, *const c_char, u32) -> Handle,
    pub setting: unsafe extern "C" fn(Call, *const c_char, u32) -> Handle,
    pub settings_json: unsafe extern "C" fn(Call) -> Text,
    pub present: unsafe extern "C" fn(Call, Handle) -> bool,
    pub number: unsafe extern "C" fn(Call, Handle) -> f64,
    pub integer: unsafe extern "C" fn(Call, Handle) -> i64,
    pub boolean: unsafe extern "C" fn(Call, Handle) -> bool,
    pub text: unsafe extern "C" fn(Call, Handle) -> Text,
    pub length: unsafe extern "C" fn(Call, Handle) -> usize,
    pub item: unsafe extern "C" fn(Call, Handle, usize) -> Handle,
    pub give_number: unsafe extern "C" fn(Call, f64),
    pub give_integer: unsafe extern "C" fn(Call, i64),
    pub give_boolean: unsafe extern "C" fn(Call, bool),
    pub give_text: unsafe extern "C" fn(Call, Text),
    pub add: unsafe extern "C" fn(Call, Text, f64),
    pub scale: unsafe extern "C" fn(Call, Text, f64),
    pub veto: unsafe extern "C" fn(Call, Text),
    pub force: unsafe extern "C" fn(Call, Text, f64),
    pub because: unsafe extern "C" fn(Call, Text),
    pub add_node: unsafe extern "C" fn(Call, Text),
    pub add_edge: unsafe extern "C" fn(Call, Text, Text, Text),
    pub remove_node: unsafe extern "C" fn(Call, Text),
    pub remove_edge: unsafe extern "C" fn(Call, Text, Text, Text),
    pub merge_nodes: unsafe extern "C" fn(Call, Text, Text),
    pub fail: unsafe extern "C" fn(Call, Text),
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Definition {
    pub size: usize,
    pub name: *const c_char,
    pub description: *const c_char,
    pub role: u32,
    pub flags: u32,
    pub gives: u32,
    pub priority: i32,
    pub context: *const c_void,
    pub open: Option<unsafe extern "C" fn(*const c_void, &'static Host, Call) -> *mut c_void>,
    pub when: Option<unsafe extern "C" fn(*const c_void, &'static Host, Call) -> bool>,
    pub run: Option<unsafe extern "C" fn(*const c_void, &'static Host, Call)>,
    pub close: Option<unsafe extern "C" fn(*mut c_void)>,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Plugin {
    pub abi: u32,
    pub size: usize,
    pub host_size: usize,
    pub name: *const c_char,
    pub version: *const c_char,
    pub settings_schema: *const c_char,
    pub definitions: *const *const Definition,
}
