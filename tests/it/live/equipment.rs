//! A network camera on loopback, and a running `vergence`.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::run::{Desk, HEIGHT, WIDTH, views};
use crate::skipped;

const PERIOD: Duration = Duration::from_millis(40);

/// Waits for other processes. The limit only turns a hang into a failure.
#[track_caller]
pub fn until<T>(mut look: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(90);
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(Instant::now() < deadline, "it never happened");
        thread::sleep(PERIOD);
    }
}

/// Streams side-by-side pictures to whoever connects, for as long as it exists.
pub struct Camera {
    pub url: String,
    client: Arc<Mutex<Option<TcpStream>>>,
}

impl Camera {
    /// `None` if there is no ffmpeg to read it.
    pub fn new() -> Option<Self> {
        if Command::new("ffmpeg").arg("-version").output().is_err() {
            skipped("a network camera, because ffmpeg is not installed");
            return None;
        }
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let camera =
            Self { url: format!("tcp://{}", listener.local_addr().unwrap()), client: Arc::default() };
        let client = Arc::downgrade(&camera.client);
        thread::spawn(move || {
            for (frame, client) in (0..20).cycle().zip(std::iter::from_fn(|| client.upgrade())) {
                thread::sleep(PERIOD);
                let mut client = client.lock().unwrap();
                *client = listener.accept().ok().map(|(stream, _)| stream).or(client.take());
                client.take_if(|stream| stream.write_all(&picture(frame)).is_err());
            }
        });
        Some(camera)
    }

    pub fn hang_up(&self) {
        self.client.lock().unwrap().take();
    }
}

fn picture(frame: u32) -> Vec<u8> {
    let [left, right] = views(frame);
    let rows = left.chunks(WIDTH as usize).zip(right.chunks(WIDTH as usize));
    let header = format!("P5\n{} {HEIGHT}\n255\n", 2 * WIDTH).into_bytes();
    header.into_iter().chain(rows.flat_map(|(left, right)| [left, right].concat())).collect()
}

/// The command, in the background.
pub struct Process {
    child: Child,
    log: Arc<Mutex<String>>,
    reader: Option<thread::JoinHandle<()>>,
}

impl Process {
    pub fn start(desk: &Desk, args: &str) -> Self {
        Self::start_with(desk, args, &[])
    }

    pub fn start_with(desk: &Desk, args: &str, environment: &[(&str, &str)]) -> Self {
        let mut command = Command::new(env!("CARGO_BIN_EXE_vergence"));
        command.current_dir(desk.path("")).args(args.split(' ')).envs(environment.iter().copied());
        let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
        let (lines, log) =
            (BufReader::new(child.stderr.take().unwrap()).lines(), Arc::<Mutex<String>>::default());
        let written = log.clone();
        let copy =
            move || lines.map_while(Result::ok).for_each(|line| *written.lock().unwrap() += &(line + "\n"));
        Self { child, log, reader: Some(thread::spawn(copy)) }
    }

    /// Waits for `look`, which must succeed while the process runs.
    #[track_caller]
    pub fn until<T>(&mut self, mut look: impl FnMut(&str) -> Option<T>) -> T {
        until(|| {
            let log = self.log.lock().unwrap().clone();
            assert!(self.child.try_wait().unwrap().is_none(), "it ended early: {log}");
            look(&log)
        })
    }

    pub fn page(&mut self) -> Page {
        self.until(|log| Some(Page(log.split_once("live page: http://")?.1.split_once('/')?.0.into())))
    }

    pub fn signal(self, signal: Signal) -> Self {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
        self
    }

    /// Waits for the end, checks the status, and returns standard error.
    #[track_caller]
    pub fn ends_with(mut self, code: Option<i32>) -> String {
        let status = until(|| self.child.try_wait().unwrap());
        self.reader.take().unwrap().join().unwrap();
        let log = self.log.lock().unwrap().clone();
        assert_eq!(status.code(), code, "{log}");
        log
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

/// The address of a live page.
pub struct Page(pub String);

impl Page {
    /// The status code and the body.
    pub fn get_as(&self, host: &str, path: &str) -> (u16, Vec<u8>) {
        let (mut server, mut response) = (TcpStream::connect(&self.0).unwrap(), Vec::new());
        server.write_all(format!("GET {path} HTTP/1.1\r\nHost: {host}\r\n\r\n").as_bytes()).unwrap();
        server.read_to_end(&mut response).unwrap();
        let body = response.split_off(response.windows(4).position(|end| end == b"\r\n\r\n").unwrap() + 4);
        (str::from_utf8(&response[9..12]).unwrap().parse().unwrap(), body)
    }

    pub fn get(&self, path: &str) -> Vec<u8> {
        let (status, body) = self.get_as(&self.0, path);
        assert_eq!(status, 200, "{path}");
        body
    }

    pub fn status(&self) -> Value {
        serde_json::from_slice(&self.get("/status.json")).unwrap()
    }

    pub fn count(&self, name: &str) -> u64 {
        self.status()["statistics"][name].as_u64().unwrap()
    }
}
