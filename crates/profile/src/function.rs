//! A function's identity, and what can be told from its name.

use std::sync::Arc;

/// Functions that only wait: sleeps, locks and idle loops.
#[rustfmt::skip]
const WAITING: &[&str] = &[
    // JavaScript, Python and Java
    "(idle)", ":(idle):0", "sleep", "Condition.wait", "Event.wait", "Semaphore.acquire", "Thread.join",
    "Thread._wait_for_tstate_lock", "EpollSelector.select", "KqueueSelector.select", "SelectSelector.select",
    "_PollLikeSelector.select", "socket.accept", "Popen._try_wait", "Unsafe.park",
    "Object.wait", "Object.wait0", "Thread.sleep", "Thread.sleep0", "Thread.sleepNanos0", "EPoll.wait",
    "<built-in method time.sleep>", "<method 'acquire' of '_thread.lock' objects>",
    "<method 'poll' of 'select.epoll' objects>", "time.sleep",
    // Go
    "runtime.gopark", "runtime.futex", "runtime.usleep", "runtime.notesleep", "runtime.notetsleepg",
    "runtime.epollwait", "runtime.kevent", "runtime.pthread_cond_wait", "time.Sleep",
    // C and Linux
    "nanosleep", "clock_nanosleep", "usleep", "epoll_wait", "epoll_pwait", "futex_wait", "pthread_cond_wait",
    "pthread_cond_timedwait", "__lll_lock_wait", "default_idle", "intel_idle", "native_safe_halt",
    "pv_native_safe_halt",
];

const FNV_OFFSET_BASIS: u64 = 0xcbf2_9ce4_8422_2325;
const FNV_PRIME: u64 = 0x100_0000_01b3;

/// A function's identity across profiles. It is both texts, since fingerprints collide in a large program.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Function {
    /// The module, import path, script or binary that holds the function; empty if the format has none.
    pub package: Arc<str>,
    pub name: Arc<str>,
}

impl Function {
    /// The low half of the FNV-1 hash of `package:name`, as in vroom, Sentry's profiling service.
    pub fn fingerprint(&self) -> u32 {
        fingerprint(&self.package, &self.name)
    }

    /// Whether this is a known sleep, lock or idle loop.
    pub fn is_waiting(&self) -> bool {
        // Java's methods end in their parameters.
        let name = &*self.name;
        let parameters = name.find('(').filter(|at| *at > 0 && name[..*at].ends_with(char::is_alphanumeric));
        WAITING.contains(&&name[..parameters.unwrap_or(name.len())])
    }

    /// How closely `text`, as a person typed it, names this function: 0 for its name, its qualified name or
    /// its fingerprint, 1 for a part of its name, and `None` if it cannot mean this function.
    pub fn answers_to(&self, text: &str) -> Option<u8> {
        if text == &*self.name || self.has_qualified_name(text) || text.parse() == Ok(self.fingerprint()) {
            Some(0)
        } else if self.has_name_part(text) {
            Some(1)
        } else {
            None
        }
    }

    /// Whether `text` is `package.name` or `package:name`.
    fn has_qualified_name(&self, text: &str) -> bool {
        let Some(after_package) = text.strip_prefix(&*self.package) else { return false };
        after_package.strip_prefix([':', '.']) == Some(&self.name)
    }

    /// Whether `text` is the end of the name, like `catalog.Sum` in `example.com/catalog.Sum`, or a part
    /// of it, like `price` in `./orders.js:price:2`.
    fn has_name_part(&self, text: &str) -> bool {
        if self.name.strip_suffix(text).is_some_and(|front| front.ends_with(['.', '/', ':'])) {
            return true;
        }
        self.name
            .split([':', ' ', '[', '('])
            .any(|part| part == text || part.rsplit('.').next() == Some(text))
    }
}

pub(crate) fn fingerprint(package: &str, name: &str) -> u32 {
    fnv(package.bytes().chain([b':']).chain(name.bytes())) as u32
}

/// The hash FNV-1.
pub(crate) fn fnv(bytes: impl Iterator<Item = u8>) -> u64 {
    bytes.fold(FNV_OFFSET_BASIS, |hash, byte| hash.wrapping_mul(FNV_PRIME) ^ u64::from(byte))
}

/// The parts of a name like `tax (shop/pricing.py:31)`, as py-spy writes it in folded stacks.
pub struct PlacedName<'a> {
    pub name: &'a str,
    pub file: &'a str,
    pub line: Option<u32>,
}

/// None for a name without a source file in it.
pub fn split_place(name: &str) -> Option<PlacedName<'_>> {
    let (name, place) = name.strip_suffix(')')?.rsplit_once(" (")?;
    let (file, line) = place.rsplit_once(':').map_or((place, None), |(file, line)| (file, line.parse().ok()));
    (file.contains('.') || file.starts_with('<')).then_some(PlacedName { name, file, line })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn function(package: &str, name: &str) -> Function {
        Function { package: package.into(), name: name.into() }
    }

    #[test]
    fn fingerprints_are_vrooms() {
        assert_eq!(function("shop.pricing", "compute_tax").fingerprint(), 3_518_870_074);
        assert_eq!(function("", "main").fingerprint(), 3_255_108_506);
        assert_eq!(function("libfoo", "größe").fingerprint(), 3_662_363_671);
    }

    #[test]
    fn short_names_find_long_ones() {
        let python = function("shop.pricing", "compute_tax");
        for text in ["compute_tax", "shop.pricing.compute_tax", "shop.pricing:compute_tax", "3518870074"] {
            assert_eq!(python.answers_to(text), Some(0), "{text}");
        }
        assert_eq!(python.answers_to("tax"), None);
        assert_eq!(
            function("example.com/catalog", "example.com/catalog.Sum").answers_to("catalog.Sum"),
            Some(1)
        );
        assert_eq!(function("", "./orders.js:priceOrder:2").answers_to("priceOrder"), Some(1));
    }
}
