//! Signals as flags, with a socket that wakes a waiting `poll`.

use std::{
    io::{self, Read},
    os::{
        fd::{AsFd, AsRawFd, BorrowedFd},
        unix::net::UnixStream,
    },
    sync::atomic::{AtomicI32, AtomicU64, Ordering::SeqCst},
    time::{Duration, Instant},
};

use nix::{
    errno::Errno,
    sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, sigaction},
};

pub const STOPPING: [Signal; 4] = [Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP, Signal::SIGQUIT];
/// `timeout` and some agent clients signal a process and then its group: that is one request, not two.
const ECHO: Duration = Duration::from_millis(250);
/// No signal has the number 0, so its bit notes that the last interrupt came from the keyboard.
const FROM_KEYBOARD: u64 = 1;

static PENDING: AtomicU64 = AtomicU64::new(0);
static WAKE: AtomicI32 = AtomicI32::new(-1);

pub struct Signals {
    reader: UnixStream,
    writer: UnixStream,
    last_interrupt: Option<Instant>,
}

extern "C" fn note(signal: libc::c_int, info: *mut libc::siginfo_t, _: *mut libc::c_void) {
    let errno = Errno::last_raw();
    // SAFETY: with SA_SIGINFO the kernel passes a valid `info`, and `write` is safe in a handler.
    unsafe {
        let from_keyboard =
            (signal == libc::SIGINT || signal == libc::SIGQUIT) && (*info).si_pid() == 0 && (*info).si_code > 0;
        PENDING.fetch_or(1 << signal | u64::from(from_keyboard), SeqCst);
        libc::write(WAKE.load(SeqCst), [0u8].as_ptr().cast(), 1);
    }
    Errno::set_raw(errno);
}

fn take_bits(bits: u64) -> bool {
    PENDING.fetch_and(!bits, SeqCst) & bits != 0
}

/// Whether `signal` has arrived since the last time of asking.
pub fn take(signal: Signal) -> bool {
    take_bits(1 << signal as i32)
}

/// Forgets a Ctrl-C that was typed at an interactive step, and says whether there was one.
pub(super) fn take_keyboard_interrupt() -> bool {
    take_bits(FROM_KEYBOARD) && take_bits(1 << libc::SIGINT | 1 << libc::SIGQUIT)
}

impl Signals {
    /// Replaces any earlier catcher in this process, as after a fork.
    pub fn catch(wanted: impl IntoIterator<Item = Signal>) -> io::Result<Self> {
        let (reader, writer) = UnixStream::pair()?;
        reader.set_nonblocking(true)?;
        writer.set_nonblocking(true)?;
        PENDING.store(0, SeqCst);
        WAKE.store(writer.as_raw_fd(), SeqCst);
        let action =
            SigAction::new(SigHandler::SigAction(note), SaFlags::SA_RESTART | SaFlags::SA_NOCLDSTOP, SigSet::empty());
        let mut caught = SigSet::empty();
        for signal in wanted {
            // SAFETY: the handler only touches atomics and calls `write`.
            let before = unsafe { sigaction(signal, &action) }?;
            if signal == Signal::SIGHUP && matches!(before.handler(), SigHandler::SigIgn) {
                // SAFETY: this puts back what `nohup` asked for.
                unsafe { sigaction(signal, &before) }?;
            }
            caught.add(signal);
        }
        caught.thread_unblock()?;
        Ok(Self { reader, writer, last_interrupt: None })
    }

    /// Catching SIGXFSZ turns a file-size limit into an ordinary write error.
    pub(super) fn for_runner() -> io::Result<Self> {
        Self::catch(STOPPING.into_iter().chain([Signal::SIGTSTP, Signal::SIGXFSZ]))
    }

    pub(super) fn descriptors(&self) -> [std::os::fd::RawFd; 2] {
        [self.reader.as_raw_fd(), self.writer.as_raw_fd()]
    }

    pub fn drain(&self) {
        while (&self.reader).read(&mut [0; 64]).is_ok_and(|length| length == 64) {}
    }

    pub fn interrupt(&mut self) -> Option<i32> {
        let signal = STOPPING.into_iter().find(|signal| take(*signal))?;
        take_bits(FROM_KEYBOARD);
        if self.last_interrupt.is_some_and(|last| last.elapsed() < ECHO) {
            return None;
        }
        self.last_interrupt = Some(Instant::now());
        Some(signal as i32)
    }
}

impl AsFd for Signals {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.reader.as_fd()
    }
}

impl Drop for Signals {
    fn drop(&mut self) {
        WAKE.store(-1, SeqCst);
    }
}
