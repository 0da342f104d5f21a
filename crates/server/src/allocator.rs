//! A setting of the system's allocator, without which a server's budget of memory would not hold.

/// Has glibc give large blocks back to the system as soon as they are freed.
///
/// By itself it keeps blocks of up to 32 MiB, in the arena of the thread that freed them. Large requests that run
/// one after the other on many threads would then take as much as if they ran at once.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[expect(unsafe_code, reason = "the standard library has no way to this setting")]
pub fn return_freed_memory() {
    const LARGE_BYTES: libc::c_int = 1 << 20;
    // SAFETY: `mallopt` takes only integers, and changes its settings under the allocator's own lock.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, LARGE_BYTES);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 4 * LARGE_BYTES);
    }
}

/// Other allocators do so by themselves.
#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub fn return_freed_memory() {}
