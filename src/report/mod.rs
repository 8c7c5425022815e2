//! Events and errors as text or JSON. The runner speaks on stderr, and ends with the verdict.

pub mod help;
mod live;
pub mod table;

use std::{
    io::{self, Write},
    path::PathBuf,
    time::{Duration, Instant},
};

use console::Style;
use serde_json::{Value, json};

use self::live::Screen;
use crate::{
    error::{Error, Outcome, Result},
    event::{self, CallId, Event, StepId},
    text::{self, printable},
    watchdog::{Stream, WorkerView},
};

#[derive(Clone, Copy, Debug, Default)]
pub struct Format {
    pub json: bool,
    pub quiet: bool,
}

pub struct Reporter {
    format: Format,
    screen: Screen,
    start: Instant,
    task: Option<String>,
    call: Option<String>,
    recorded: Option<(String, PathBuf)>,
    request: Option<String>,
    steps: Vec<Value>,
    undone: Vec<StepId>,
    stays_done: Vec<StepId>,
    notes: Vec<String>,
}

/// A reader that has left, like `head`, has all that it wanted.
pub fn print(text: &str) -> Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => Err(Error::new(
            Outcome::Io,
            format!("can't write to stdout: {cause}"),
            "send the output somewhere that can take it",
        )),
        _ => Ok(()),
    }
}

pub fn print_json(value: &Value) -> Result<()> {
    print(&format!("{value}\n"))
}

/// The progress line for an event, if it has one.
pub fn narrate(event: &Event) -> Option<String> {
    let command = |id: &StepId| text::shorten(&text::one_line(&id.run), 160).into_owned();
    Some(match event {
        Event::StepStarted(id) => format!("{}: {}", id.task, command(id)),
        Event::StepSkipped(id) => {
            format!("{}: step {} was done by an earlier run, so it is skipped: {}", id.task, id.step, command(id))
        }
        Event::UndoStarted(id) => format!("{}: undoing step {}: {}", id.task, id.step, command(id)),
        Event::Retrying { id, worker, attempt, attempts, reason, delay_ms } => {
            let worker = worker.map(|worker| format!("worker {worker}, ")).unwrap_or_default();
            let delay = text::duration(Duration::from_millis(*delay_ms));
            format!("{}: {worker}attempt {attempt} of {attempts} {reason}; retrying in {delay}", id.task)
        }
        _ => return None,
    })
}

impl Reporter {
    pub fn new(format: Format) -> Self {
        Self {
            format,
            screen: Screen::new(),
            start: Instant::now(),
            task: None,
            call: None,
            recorded: None,
            request: None,
            steps: Vec::new(),
            undone: Vec::new(),
            stays_done: Vec::new(),
            notes: Vec::new(),
        }
    }

    pub fn is_json(&self) -> bool {
        self.format.json
    }

    pub fn is_live(&self) -> bool {
        !self.format.quiet && self.screen.is_terminal
    }

    pub fn about(&mut self, task: &str) {
        self.task = Some(task.into());
    }

    pub fn recorded_as(&mut self, run: &str, log: PathBuf) {
        self.recorded = Some((run.into(), log));
    }

    /// Names the request that the owner has to approve.
    pub fn awaits(&mut self, request: &str) {
        self.request = Some(request.into());
    }

    /// Says each thing once.
    pub fn note(&mut self, note: &str) {
        if !self.notes.iter().any(|said| said == note) {
            self.notes.push(note.into());
            self.say("note:", &Style::new().yellow(), note);
        }
    }

    pub fn event(&mut self, event: &Event) {
        match event {
            Event::RunStarted(CallId { call, .. }) => self.call = Some(call.clone()),
            Event::StepEnded { result, .. } if self.format.json => self.steps.push(json!(result)),
            Event::StepSkipped(id) if self.format.json => {
                self.steps.push(json!({"task": id.task, "step": id.step, "run": id.run, "outcome": "skipped"}));
            }
            Event::UndoEnded(result) if result.outcome == Outcome::Ok => self.undone.push(result.id.clone()),
            _ => {}
        }
        if let Some(line) = narrate(event).filter(|_| !self.format.quiet) {
            self.say("pipeline:", &Style::new().cyan(), &line);
        }
    }

    pub fn stays_done(&mut self, step: StepId) {
        self.stays_done.push(step);
    }

    pub fn before_output(&mut self, stream: Stream, bytes: &[u8]) {
        self.screen.before_output(stream, bytes);
    }

    pub fn draw_live(&mut self, call: &str, elapsed: Duration, workers: &[WorkerView], attempts: u32) {
        self.screen.draw(&live::status(call, elapsed, workers, attempts));
    }

    pub fn clear_live(&mut self) {
        self.screen.clear();
    }

    fn say(&mut self, label: &str, style: &Style, text: &str) {
        let label = style.clone().bold().force_styling(self.screen.has_colour).apply_to(label);
        self.screen.write_line(&format!("{label} {}", printable(text.trim_end())));
    }

    /// Gives the verdict, and the exit code that goes with it.
    pub fn finish(mut self, result: &Result<()>) -> u8 {
        match result {
            Ok(()) if self.format.quiet => {}
            Ok(()) => {
                let verdict =
                    format!("{} ({})", self.call.as_deref().unwrap_or_default(), text::duration(self.start.elapsed()));
                self.say("ok:", &Style::new().green(), &verdict);
            }
            Err(error) => self.explain(error),
        }
        if self.format.json {
            let _ = print_json(&self.summary(result));
        }
        result.as_ref().map_or_else(|error| error.exit_code, |()| 0)
    }

    fn explain(&mut self, error: &Error) {
        self.say("error:", &Style::new().red(), &error.message);
        if let Some(detail) = &error.detail {
            self.screen.write_line(&printable(detail.trim_end()));
        }
        for (label, steps) in [("undone:", self.undone.clone()), ("stays done:", self.stays_done.clone())] {
            for id in steps {
                let line =
                    format!("step {} of `{}` (`{}`)", id.step, id.task, text::shorten(&text::one_line(&id.run), 80));
                self.say(label, &Style::new().yellow(), &line);
            }
        }
        if let Some(hint) = &error.hint {
            self.say("hint:", &Style::new().yellow(), hint);
        }
        if let Some((_, log)) = self.recorded.clone() {
            let here = std::env::current_dir().unwrap_or_default();
            self.say("log:", &Style::new(), &log.strip_prefix(here).unwrap_or(&log).to_string_lossy());
        }
        self.say("next:", &Style::new().green(), &error.next);
    }

    /// The one object that `--json` prints.
    pub fn summary(&self, result: &Result<()>) -> Value {
        let error = result.as_ref().err();
        json!({
            "outcome": error.map_or(Outcome::Ok, |error| error.outcome),
            "exit_code": error.map_or(0, |error| error.exit_code),
            "task": self.task,
            "call": self.call,
            "run_id": self.recorded.as_ref().map(|(run, _)| run),
            "log": self.recorded.as_ref().map(|(_, log)| log.to_string_lossy()),
            "request_id": self.request,
            "duration_ms": event::millis(self.start.elapsed()),
            "steps": self.steps,
            "undone": self.undone,
            "stays_done": self.stays_done,
            "message": error.map(|error| &error.message),
            "detail": error.and_then(|error| error.detail.as_ref()),
            "hint": error.and_then(|error| error.hint.as_ref()),
            "next": error.map(|error| &error.next),
            "notes": self.notes,
        })
    }
}
