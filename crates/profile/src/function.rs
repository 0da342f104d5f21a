//! A function's identity, and what its name gives away.

use std::sync::Arc;

/// Functions that only wait: sleeps, locks and idle loops.
#[rustfmt::skip]
const WAITING: &[&str] = &[
    // JavaScript, Python and Java
    "(idle)", ":(idle):0", "sleep", "Condition.wait", "Event.wait", "Semaphore.acquire", "Thread.join",
    "Thread._wait_for_tstate_lock", "EpollSelector.select", "KqueueSelector.select", "SelectSelector.select",
    "_PollLikeSelector.select", "socket.accept", "Popen._try_wait", "Unsafe.park", "Object.wait", "Thread.sleep",
    // Go
    "runtime.gopark", "runtime.futex", "runtime.usleep", "runtime.notesleep", "runtime.notetsleepg",
    "runtime.epollwait", "runtime.kevent", "runtime.pthread_cond_wait", "time.Sleep",
    // C and Linux
    "nanosleep", "clock_nanosleep", "usleep", "epoll_wait", "epoll_pwait", "futex_wait", "pthread_cond_wait",
    "pthread_cond_timedwait", "__lll_lock_wait", "default_idle", "intel_idle", "native_safe_halt", "pv_native_safe_halt",
];

/// Identity is both texts: 32-bit fingerprints collide in a large program.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Function {
    pub package: Arc<str>,
    pub name: Arc<str>,
}

impl Function {
    /// The low half of the FNV-1 hash of `package:name`, as in Sentry's vroom.
    pub fn fingerprint(&self) -> u32 {
        let bytes = self.package.bytes().chain([b':']).chain(self.name.bytes());
        bytes.fold(0xcbf2_9ce4_8422_2325_u64, |hash, byte| {
            hash.wrapping_mul(0x100_0000_01b3) ^ u64::from(byte)
        }) as u32
    }

    pub fn is_waiting(&self) -> bool {
        // py-spy's folded stacks append the file and line.
        let end = memchr::memchr_iter(b'(', self.name.as_bytes()).find(|at| self.name[..*at].ends_with(' '));
        WAITING.contains(&end.map_or(&*self.name, |end| &self.name[..end - 1]))
    }

    /// Whether a person could mean this function by `text`, and how closely: lower is closer.
    pub fn answers_to(&self, text: &str) -> Option<u8> {
        let is_qualified = text.strip_prefix(&*self.package).and_then(|rest| rest.strip_prefix([':', '.']))
            == Some(&self.name);
        let is_last_part =
            || self.name.strip_suffix(text).is_some_and(|front| front.ends_with(['.', '/', ':']));
        let is_any_part = || {
            self.name.split([':', ' ', '[']).any(|part| part == text || part.rsplit('.').next() == Some(text))
        };
        let is_exact = text == &*self.name || is_qualified || text.parse() == Ok(self.fingerprint());
        if is_exact { Some(0) } else { (is_last_part() || is_any_part()).then_some(1) }
    }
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
