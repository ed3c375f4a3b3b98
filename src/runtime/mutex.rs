//! Locking that outlives a panic.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// A poisoned lock still holds a whole value here, and a stop must get through regardless.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
