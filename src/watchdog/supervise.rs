//! Seeing one step through: its workers, their output, their limits and their retries.

use std::{
    io::{self, IsTerminal, Read},
    os::fd::{AsFd, OwnedFd},
    time::{Duration, Instant},
};

use nix::{
    fcntl::{FcntlArg, OFlag, fcntl},
    sys::termios,
};

use super::{
    Ending, Launch, Stream, Watchdog, WorkerView,
    keeper::{Order, Status},
    output::Lines,
    signals, wait_readable,
    worker::{self, Phase, Tap, Worker},
};
use crate::error::{Error, Outcome, Result};

const TICK: Duration = Duration::from_millis(100);
/// Reads that empty the largest pipe. A detached daemon could keep one filled for ever.
const LAST_READS: usize = 64;

pub struct Job {
    pub workers: u32,
    pub attempts: u32,
    pub first_delay: Duration,
    pub timeout: Option<Duration>,
    pub stall: Option<Duration>,
    /// By [`Watchdog::now`].
    pub deadline: Option<Instant>,
    pub interactive: bool,
    /// Undo and `finally` must go on even when nobody can take their output.
    pub cleanup: bool,
}

pub trait Observer {
    fn launch(&mut self, worker: u32, attempt: u32) -> Launch;
    /// Called before the bytes are passed on. An error stops the step.
    fn output(&mut self, stream: Stream, bytes: &[u8]) -> Result<()>;
    fn retrying(&mut self, worker: u32, attempt: u32, ending: &Ending, delay: Duration);
    /// The terminal is about to go back to the shell.
    fn pausing(&mut self);
    /// The step is on its way, so work that is done now delays nothing.
    fn started(&mut self);
    fn wants_ticks(&self) -> bool;
    fn tick(&mut self, workers: &[WorkerView]);
}

pub struct Finished {
    pub ending: Ending,
    /// The worker whose failure ended the step.
    pub worker: Option<u32>,
    /// The most that any worker used.
    pub attempts: u32,
    /// Whoever read the runner's output has stopped reading.
    pub reader_left: bool,
}

struct Supervision<'a> {
    dog: &'a mut Watchdog,
    job: &'a Job,
    observer: &'a mut dyn Observer,
    workers: Vec<Worker>,
    failure: Option<(Ending, Option<u32>)>,
    reader_left: bool,
    saw_ctrl_c: bool,
}

impl Watchdog {
    pub fn supervise(&mut self, job: &Job, observer: &mut dyn Observer) -> Finished {
        let terminal = job.interactive.then(|| termios::tcgetattr(io::stdin()).ok()).flatten();
        let until = self.now();
        let workers = (0..job.workers)
            .map(|_| Worker { attempt: 0, phase: Phase::Waiting { until }, taps: Vec::new() })
            .collect();
        let mut run =
            Supervision { dog: self, job, observer, workers, failure: None, reader_left: false, saw_ctrl_c: false };
        run.see_through();
        let (mut ending, worker) = run.failure.unwrap_or((Ending::Exited(0), None));
        if run.saw_ctrl_c && matches!(ending, Ending::Exited(1..) | Ending::Signalled(_)) {
            ending = Ending::Interrupted(libc::SIGINT);
        }
        // An editor that was killed leaves the terminal raw.
        if let Some(before) = terminal.filter(|_| !matches!(ending, Ending::Exited(0))) {
            let _ = termios::tcsetattr(io::stdin(), termios::SetArg::TCSANOW, &before);
        }
        let attempts = run.workers.iter().map(|worker| worker.attempt).max().unwrap_or(0);
        Finished { ending, worker, attempts, reader_left: run.reader_left }
    }
}

impl Supervision<'_> {
    fn see_through(&mut self) {
        let mut now = self.dog.now();
        let mut next_tick = self.observer.wants_ticks().then_some(now + TICK);
        loop {
            self.enforce(now);
            self.start_due(now);
            if self.workers.iter().all(|worker| matches!(worker.phase, Phase::Over { .. })) {
                return;
            }
            if next_tick.is_some_and(|at| at <= now) {
                self.observer.tick(&self.workers.iter().map(Worker::view).collect::<Vec<_>>());
                next_tick = Some(now + TICK);
            }
            let ready = self.wait(next_tick);
            // Taken before any output is passed on: time lost to a slow reader is not the step's silence.
            now = self.dog.now();
            for (slot, tap) in ready {
                match tap {
                    Some(tap) => drop(self.pump(slot, tap)),
                    None => self.collect(slot),
                }
            }
        }
    }

    /// The taps that have output, and, as `None`, the keepers that have a report.
    fn wait(&mut self, next_tick: Option<Instant>) -> Vec<(usize, Option<usize>)> {
        let mut sources = Vec::new();
        let mut alarms: Vec<_> =
            next_tick.into_iter().chain(self.job.deadline.filter(|_| self.failure.is_none())).collect();
        for (slot, worker) in self.workers.iter().enumerate() {
            let pipes = worker.taps.iter().enumerate().filter_map(|(at, tap)| Some((at, tap.pipe.as_ref()?)));
            sources.extend(pipes.map(|(at, pipe)| ((slot, Some(at)), pipe.as_fd())));
            if worker.is_alive() {
                sources.extend(self.dog.pool.socket(slot).map(|socket| ((slot, None), socket)));
            }
            alarms.extend(worker.limit(self.job).map(|(at, _)| at));
            if let Phase::Waiting { until } = worker.phase {
                alarms.push(until);
            }
        }
        let fds: Vec<_> = sources.iter().map(|(_, fd)| *fd).chain([self.dog.signals.as_fd()]).collect();
        let ready = wait_readable(&fds, alarms.iter().min().map(|at| at.saturating_duration_since(self.dog.now())));
        if ready[sources.len()] {
            self.dog.signals.drain();
        }
        sources.iter().zip(ready).filter(|(_, ready)| *ready).map(|((source, _), _)| *source).collect()
    }

    fn enforce(&mut self, now: Instant) {
        // At an interactive step Ctrl-C is the step's to handle: a REPL only drops its line.
        self.saw_ctrl_c |= self.job.interactive && signals::take_keyboard_interrupt();
        if let Some(signal) = self.dog.interrupt_or_pause(|| self.observer.pausing()) {
            self.failure = None;
            self.fail(Ending::Interrupted(signal), None);
        }
        let is_unfinished = |worker: &Worker| !matches!(worker.phase, Phase::Over { .. });
        if self.job.deadline.is_some_and(|at| at <= now) && self.workers.iter().any(is_unfinished) {
            self.fail(Ending::Deadline, None);
        }
        for slot in 0..self.workers.len() {
            if let Some((_, ending)) = self.workers[slot].limit(self.job).filter(|(at, _)| *at <= now) {
                self.stop(slot, ending);
            }
        }
    }

    fn stop(&mut self, slot: usize, why: Ending) {
        match self.workers[slot].phase {
            Phase::Running { .. } => {
                let _ = self.dog.pool.order(slot, &Order::Stop, &[]);
                self.workers[slot].phase = Phase::Stopping(why);
            }
            Phase::Waiting { .. } => self.workers[slot].phase = Phase::Over { ok: false },
            Phase::Stopping(_) | Phase::Over { .. } => {}
        }
    }

    fn fail(&mut self, ending: Ending, worker: Option<u32>) {
        (0..self.workers.len()).for_each(|slot| self.stop(slot, ending.clone()));
        self.failure.get_or_insert((ending, worker));
    }

    fn start_due(&mut self, now: Instant) {
        for (slot, number) in (0..self.workers.len()).zip(0..) {
            if matches!(self.workers[slot].phase, Phase::Waiting { until } if until <= now)
                && let Err(cause) = self.start(slot, number)
            {
                self.workers[slot].taps.clear();
                self.fail(Ending::CantStart(cause.to_string()), None);
            }
        }
    }

    fn start(&mut self, slot: usize, number: u32) -> io::Result<()> {
        self.dog.pool.provide(self.workers.len())?;
        let worker = &mut self.workers[slot];
        worker.attempt += 1;
        let mut ends: Vec<OwnedFd> = Vec::new();
        for &stream in self.dog.relay.streams {
            if self.job.interactive && stream.fd().is_terminal() {
                ends.push(stream.fd().try_clone_to_owned()?);
                continue;
            }
            let (reader, writer) = io::pipe()?;
            fcntl(&reader, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
            worker.taps.push(Tap {
                stream,
                pipe: Some(reader),
                lines: (self.job.workers > 1).then(|| Lines::new(slot)),
            });
            ends.push(writer.into());
        }
        let readers = worker.taps.iter().flat_map(|tap| &tap.pipe).map(AsFd::as_fd);
        let fds: Vec<_> = ends.first().into_iter().chain(ends.last()).map(AsFd::as_fd).chain(readers).collect();
        self.dog.pool.order(slot, &Order::Start(Box::new(self.observer.launch(number, worker.attempt))), &fds)?;
        let now = self.dog.now();
        worker.phase = Phase::Running { since: now, heard: now };
        self.observer.started();
        Ok(())
    }

    /// Moves one read's worth of output, and says whether there was any.
    fn pump(&mut self, slot: usize, at: usize) -> bool {
        let mut block = [0; 16 << 10];
        let Some(tap) = self.workers[slot].taps.get_mut(at) else { return false };
        let length = match tap.pipe.as_mut().map(|pipe| pipe.read(&mut block)) {
            Some(Ok(length @ 1..)) => length,
            Some(Err(cause)) if cause.kind() == io::ErrorKind::WouldBlock => return false,
            _ => {
                tap.pipe = None;
                return false;
            }
        };
        match tap.lines.as_mut().map(|lines| lines.feed(&block[..length])) {
            Some(whole) => self.pass_on(slot, at, &whole),
            None => self.pass_on(slot, at, &block[..length]),
        }
        if let Phase::Running { heard, .. } = &mut self.workers[slot].phase {
            *heard = self.dog.now();
        }
        true
    }

    fn pass_on(&mut self, slot: usize, at: usize, mut bytes: &[u8]) {
        let stream = self.workers[slot].taps[at].stream;
        if let Err(error) = self.observer.output(stream, bytes)
            && !self.job.cleanup
        {
            self.fail(Ending::Broken(error), None);
        }
        while !bytes.is_empty() {
            match self.dog.relay.write_some(stream, bytes, TICK) {
                Ok(0) if self.is_cut_short() => return,
                Ok(0) => self.enforce_while_blocked(),
                Ok(written) => bytes = &bytes[written..],
                Err(_) if self.job.cleanup || self.failure.is_some() => return,
                // As it would be with no runner in between: the step finds its pipe closed.
                Err(cause) if cause.kind() == io::ErrorKind::BrokenPipe => {
                    let _ = self.dog.pool.order(slot, &Order::Unplug(at), &[]);
                    (self.workers[slot].taps[at].pipe, self.reader_left) = (None, true);
                    return;
                }
                Err(cause) => {
                    let error = Error::new(
                        Outcome::Io,
                        format!("its output can't be passed on: {cause}"),
                        "send the output somewhere that can take it",
                    );
                    return self.fail(Ending::Broken(error), None);
                }
            }
        }
    }

    /// Whether the watchdog is ending things, in which case output that nobody reads is left to the log. Restarting
    /// one worker among several is not that: the others' output must still arrive.
    fn is_cut_short(&self) -> bool {
        let ends_all = |worker: &Worker| {
            matches!(worker.phase, Phase::Stopping(_))
                && (self.workers.len() == 1 || self.failure.is_some() || worker.attempt >= self.job.attempts)
        };
        matches!(self.failure, Some((Ending::Interrupted(_) | Ending::Deadline, _)))
            || self.workers.iter().any(ends_all)
    }

    fn enforce_while_blocked(&mut self) {
        let now = self.dog.now();
        for worker in &mut self.workers {
            if let Phase::Running { heard, .. } = &mut worker.phase {
                *heard = now;
            }
        }
        self.enforce(now);
    }

    fn collect(&mut self, slot: usize) {
        let report = self.dog.pool.report(slot);
        let ending = match (&self.workers[slot].phase, report.status) {
            (Phase::Stopping(why), _) if report.stopped => why.clone(),
            // Someone signalled the keeper. The step did not finish, whatever code it left with.
            (_, _) if report.stopped => Ending::Signalled(libc::SIGTERM),
            (_, Status::Exited(code)) => Ending::Exited(code),
            (_, Status::Signalled(signal)) => Ending::Signalled(signal),
            (_, Status::CantStart(why)) => Ending::CantStart(why),
        };
        let ok = matches!(ending, Ending::Exited(0));
        if !report.stopped {
            self.workers[slot].phase = Phase::Over { ok };
            // The step's own end came first, and only the clean-up after it ran into the deadline.
            self.failure.take_if(|(failure, _)| self.workers.len() == 1 && matches!(failure, Ending::Deadline));
        }
        self.empty_taps(slot);
        if report.retired {
            self.dog.pool.retire(slot);
        }
        self.workers[slot].phase = Phase::Over { ok };
        self.saw_ctrl_c |= self.job.interactive && signals::take_keyboard_interrupt();
        let (number, attempt) = (u32::try_from(slot).unwrap_or(u32::MAX), self.workers[slot].attempt);
        let is_wanted = self.failure.is_none() && !self.reader_left && !self.saw_ctrl_c;
        match worker::back_off(&ending, attempt, self.job.attempts, self.job.first_delay).filter(|_| is_wanted) {
            Some(delay) => {
                self.observer.retrying(number, attempt, &ending, delay);
                self.workers[slot].phase = Phase::Waiting { until: self.dog.now() + delay };
            }
            None if ok => {}
            None => self.fail(ending, (self.job.workers > 1).then_some(number)),
        }
    }

    fn empty_taps(&mut self, slot: usize) {
        for at in 0..self.workers[slot].taps.len() {
            (0..LAST_READS).find(|_| !self.pump(slot, at));
            let mut rest = Vec::new();
            self.workers[slot].taps[at].lines.iter_mut().for_each(|lines| lines.finish(&mut rest));
            self.pass_on(slot, at, &rest);
        }
        self.workers[slot].taps.clear();
    }
}
