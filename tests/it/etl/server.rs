//! Serves the bundled sources on loopback, with faults that a test scripts per path.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::{fs, thread};

const SOURCES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/etl/sources");

#[derive(Clone, Copy)]
pub enum Reply {
    /// The bundled page.
    Page,
    /// The bundled page, with the first text replaced by the second.
    Edited(&'static str, &'static str),
    /// Half of the page, and then the connection closes.
    CutOff,
    Unavailable,
    /// No answer, until the client goes away.
    Hang,
}

#[derive(Default)]
struct State {
    scripts: HashMap<String, Vec<Reply>>,
    requests: HashMap<String, usize>,
    stopped: bool,
}

pub struct Server {
    address: SocketAddr,
    state: Arc<Mutex<State>>,
}

impl Server {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let state = Arc::<Mutex<State>>::default();
        let shared = Arc::clone(&state);
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                if shared.lock().unwrap().stopped {
                    break;
                }
                let state = Arc::clone(&shared);
                // Errors are dropped: workers get killed in mid-request.
                thread::spawn(move || answer(&stream, &state).ok());
            }
        });
        Self { address, state }
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// The next requests for `path` get these replies in turn; the last one repeats.
    pub fn script(&self, path: &str, replies: &[Reply]) {
        let mut state = self.state.lock().unwrap();
        state.scripts.insert(path.to_owned(), replies.to_vec());
    }

    pub fn requests(&self, path: &str) -> usize {
        let state = self.state.lock().unwrap();
        state.requests.get(path).copied().unwrap_or(0)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.state.lock().unwrap().stopped = true;
        // Wakes the thread that is blocked in accept.
        TcpStream::connect(self.address).ok();
    }
}

impl State {
    fn next_reply(&mut self, path: &str) -> Reply {
        *self.requests.entry(path.to_owned()).or_default() += 1;
        match self.scripts.get_mut(path) {
            Some(replies) if replies.len() > 1 => replies.remove(0),
            Some(replies) => replies[0],
            None => Reply::Page,
        }
    }
}

fn answer(mut stream: &TcpStream, state: &Mutex<State>) -> io::Result<()> {
    let head: Vec<String> =
        BufReader::new(stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let Some(path) = head.first().and_then(|line| line.split(' ').nth(1)) else {
        return Ok(());
    };
    let reply = state.lock().unwrap().next_reply(path);
    let (status, body) = match (reply, fs::read_to_string(format!("{SOURCES}{path}"))) {
        (Reply::Hang, _) => return io::copy(&mut stream, &mut io::sink()).map(drop),
        (Reply::Unavailable, _) => ("503 Service Unavailable", String::new()),
        (_, Err(_)) => ("404 Not Found", String::new()),
        (Reply::Edited(from, to), Ok(page)) => ("200 OK", page.replace(from, to)),
        (Reply::Page | Reply::CutOff, Ok(page)) => ("200 OK", page),
    };
    let length = body.len();
    let sent = match reply {
        Reply::CutOff => length / 2,
        _ => length,
    };
    write!(stream, "HTTP/1.0 {status}\r\nContent-Length: {length}\r\n\r\n")?;
    stream.write_all(&body.as_bytes()[..sent])
}
