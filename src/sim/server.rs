//! A small HTTP/1.1 server on loopback that can also misbehave, which a library's would not.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    thread,
};

use serde_json::Value;

const MAX_BYTES: u64 = 16 * 1024 * 1024;

#[derive(Clone, Debug)]
pub struct Received {
    pub method: String,
    pub path: String,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl Received {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers
            .iter()
            .find(|(given, _)| given.eq_ignore_ascii_case(name))
            .map(|(_, value)| value.as_str())
    }

    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or(Value::Null)
    }
}

#[derive(Clone, Debug)]
pub enum Answer {
    /// These bytes, with the connection left open.
    Raw(Vec<u8>),
    RawThenHangUp(Vec<u8>),
    HangUp,
}

impl Answer {
    pub fn new(status: u16, headers: &[(&str, &str)], body: &[u8]) -> Self {
        let headers: String = headers
            .iter()
            .map(|(name, value)| format!("{name}: {value}\r\n"))
            .collect();
        Self::Raw(
            [
                format!(
                    "HTTP/1.1 {status} Status\r\n{headers}Content-Length: {}\r\n\r\n",
                    body.len()
                )
                .as_bytes(),
                body,
            ]
            .concat(),
        )
    }

    pub fn json(status: u16, body: &Value) -> Self {
        Self::new(
            status,
            &[("Content-Type", "application/json")],
            body.to_string().as_bytes(),
        )
    }

    pub fn empty(status: u16) -> Self {
        Self::new(status, &[], &[])
    }
}

/// Stops when it is dropped.
pub struct Server {
    address: SocketAddr,
    stopped: Arc<AtomicBool>,
    acceptor: Option<thread::JoinHandle<()>>,
}

impl Server {
    pub fn start(
        port: u16,
        answer: impl Fn(Received) -> Answer + Send + Sync + 'static,
    ) -> io::Result<Self> {
        Self::start_wrapped(port, Ok, answer)
    }

    /// As [`Self::start`], with each connection passed through `wrap`, which can add TLS.
    pub fn start_wrapped<S: Read + Write + Send + 'static>(
        port: u16,
        wrap: impl Fn(TcpStream) -> io::Result<S> + Send + 'static,
        answer: impl Fn(Received) -> Answer + Send + Sync + 'static,
    ) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
        let (address, stopped, answer) = (
            listener.local_addr()?,
            Arc::new(AtomicBool::new(false)),
            Arc::new(answer),
        );
        let is_stopped = stopped.clone();
        let acceptor = thread::Builder::new().spawn(move || {
            for stream in listener
                .incoming()
                .take_while(|_| !is_stopped.load(Ordering::SeqCst))
                .flatten()
            {
                let (answer, is_stopped) = (answer.clone(), is_stopped.clone());
                if let Ok(stream) = stream.set_nodelay(true).and_then(|()| wrap(stream)) {
                    let answer = move |request| {
                        if is_stopped.load(Ordering::SeqCst) {
                            Answer::HangUp
                        } else {
                            answer(request)
                        }
                    };
                    drop(thread::Builder::new().spawn(move || converse(stream, answer)));
                }
            }
        })?;
        Ok(Self {
            address,
            stopped,
            acceptor: Some(acceptor),
        })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stopped.store(true, Ordering::SeqCst);
        // One last connection wakes the acceptor, so that it sees the flag.
        if TcpStream::connect(self.address).is_ok() {
            drop(self.acceptor.take().map(thread::JoinHandle::join));
        }
    }
}

fn converse(stream: impl Read + Write, answer: impl Fn(Received) -> Answer) -> io::Result<()> {
    let mut stream = BufReader::new(stream);
    while let Some(request) = read_request(&mut stream)? {
        let (bytes, hangs_up) = match answer(request) {
            Answer::Raw(bytes) => (bytes, false),
            Answer::RawThenHangUp(bytes) => (bytes, true),
            Answer::HangUp => (Vec::new(), true),
        };
        stream.get_mut().write_all(&bytes)?;
        stream.get_mut().flush()?;
        if hangs_up {
            break;
        }
    }
    Ok(())
}

fn read_request(stream: &mut impl BufRead) -> io::Result<Option<Received>> {
    let mut stream = stream.take(MAX_BYTES);
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        if stream.read_until(b'\n', &mut head)? == 0 {
            return Ok(None);
        }
    }
    let mut headers = [httparse::EMPTY_HEADER; 64];
    let mut parsed = httparse::Request::new(&mut headers);
    parsed.parse(&head).map_err(io::Error::other)?;
    let headers = parsed
        .headers
        .iter()
        .map(|header| {
            (
                header.name.to_owned(),
                String::from_utf8_lossy(header.value).into_owned(),
            )
        })
        .collect();
    let mut request = Received {
        method: parsed.method.unwrap_or_default().into(),
        path: parsed.path.unwrap_or_default().into(),
        headers,
        body: Vec::new(),
    };
    let length = request
        .header("content-length")
        .and_then(|length| length.parse().ok())
        .unwrap_or(0);
    let received = stream.take(length).read_to_end(&mut request.body)?;
    Ok((received as u64 == length).then_some(request))
}
