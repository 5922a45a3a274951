//! Makes SQLite's locks on a store safe from the rest of the process, on Linux.
//!
//! SQLite takes POSIX locks, which belong to a process. They don't keep out a second copy of SQLite in
//! that process, such as Python's `sqlite3`, and they are all lost when any code closes the file. The
//! other copy then believes that it is the last user, and deletes the write-ahead log that holds our
//! commits. Locks on an open file description have neither fault, and other processes see them as POSIX
//! locks. So this module replaces two of SQLite's system calls, for the files of stores only.

#![allow(unsafe_code, reason = "SQLite's system calls can be replaced only through its C interface")]

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ffi::{CStr, c_int, c_void};
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd};
use std::sync::{Mutex, MutexGuard, Once, PoisonError};

use rusqlite::ffi;

/// A device and an inode.
type FileId = (u64, u64);

/// The descriptor through which each file of a store is locked. SQLite may take a lock through one
/// connection's descriptor and release it through another's, so all of a file's locks share one.
static LOCKED_THROUGH: Mutex<BTreeMap<FileId, OwnedFd>> = Mutex::new(BTreeMap::new());

thread_local! {
    static IS_OPENING_STORE: Cell<bool> = const { Cell::new(false) };
}

/// Protects each file that SQLite locks on this thread during `open`, until SQLite closes that file.
pub(super) fn protect<T>(open: impl FnOnce() -> T) -> T {
    static REPLACED: Once = Once::new();
    REPLACED.call_once(|| {
        replace_system_call(c"fcntl", fcntl as *const ());
        replace_system_call(c"close", close as *const ());
    });
    IS_OPENING_STORE.set(true);
    let opened = open();
    IS_OPENING_STORE.set(false);
    opened
}

fn replace_system_call(name: &CStr, function: *const ()) {
    // SAFETY: SQLite's built-in file systems are static, and it casts `function` back to the type of
    // the call that is named. On 64-bit Linux, `fcntl`'s variadic argument is passed as a fixed one is.
    unsafe {
        let vfs = ffi::sqlite3_vfs_find(c"unix".as_ptr());
        if let Some(set) = vfs.as_ref().and_then(|vfs| vfs.xSetSystemCall) {
            set(vfs, name.as_ptr(), Some(std::mem::transmute::<*const (), unsafe extern "C" fn()>(function)));
        }
    }
}

fn locked_through() -> MutexGuard<'static, BTreeMap<FileId, OwnedFd>> {
    LOCKED_THROUGH.lock().unwrap_or_else(PoisonError::into_inner)
}

fn file_id(descriptor: c_int) -> Option<FileId> {
    let mut status = MaybeUninit::<libc::stat>::uninit();
    // SAFETY: `fstat` has filled `status` when it returns 0.
    let status = unsafe { (libc::fstat(descriptor, status.as_mut_ptr()) == 0).then(|| status.assume_init()) };
    status.map(|status| (status.st_dev, status.st_ino))
}

unsafe extern "C" fn fcntl(descriptor: c_int, command: c_int, argument: *mut c_void) -> c_int {
    let replacement = match command {
        libc::F_GETLK => Some(libc::F_OFD_GETLK),
        libc::F_SETLK => Some(libc::F_OFD_SETLK),
        _ => None,
    };
    if let Some((command, file)) = replacement.and_then(|command| Some((command, file_id(descriptor)?))) {
        let mut files = locked_through();
        if IS_OPENING_STORE.get() && !files.contains_key(&file) {
            // SAFETY: SQLite keeps the descriptor open during this call.
            let Ok(copy) = unsafe { BorrowedFd::borrow_raw(descriptor) }.try_clone_to_owned() else {
                return -1;
            };
            files.insert(file, copy);
        }
        if let Some(shared) = files.get(&file) {
            // SAFETY: the argument of both commands is a writable `flock`. Their replacements need its
            // `l_pid` to be 0.
            return unsafe {
                (&raw mut (*argument.cast::<libc::flock>()).l_pid).write(0);
                libc::fcntl(shared.as_raw_fd(), command, argument)
            };
        }
    }
    // SAFETY: this is the call that SQLite asked for.
    unsafe { libc::fcntl(descriptor, command, argument) }
}

/// SQLite expects closing a file to release its locks, and delays doing so while any is needed.
unsafe extern "C" fn close(descriptor: c_int) -> c_int {
    drop(file_id(descriptor).and_then(|file| locked_through().remove(&file)));
    // SAFETY: this is the call that SQLite asked for.
    unsafe { libc::close(descriptor) }
}
