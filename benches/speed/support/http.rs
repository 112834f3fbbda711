//! A raw HTTP/1.1 client on one kept connection.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{SocketAddr, TcpStream},
    time::Duration,
};

pub struct Connection(BufReader<TcpStream>);

pub struct Response {
    pub status: u16,
    headers: Vec<(String, String)>,
    pub body: String,
}

impl Response {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers
            .iter()
            .find(|(given, _)| given.eq_ignore_ascii_case(name))
            .map(|(_, value)| value.as_str())
    }
}

impl Connection {
    pub fn to(address: SocketAddr) -> Self {
        let stream = TcpStream::connect(address).unwrap();
        stream.set_nodelay(true).unwrap();
        stream
            .set_read_timeout(Some(Duration::from_secs(60)))
            .unwrap();
        Self(BufReader::new(stream))
    }

    pub fn exchange(&mut self, request: &[u8]) -> Response {
        self.0.get_mut().write_all(request).unwrap();
        let status = self
            .line()
            .split(' ')
            .nth(1)
            .expect("a status line")
            .parse()
            .unwrap();
        let mut response = Response {
            status,
            headers: Vec::new(),
            body: String::new(),
        };
        while let Some((name, value)) = self.line().split_once(':') {
            response.headers.push((name.into(), value.trim().into()));
        }
        let body = match response.header("transfer-encoding") {
            Some(_) => self.chunks(),
            None => self.bytes(
                response
                    .header("content-length")
                    .map_or(0, |length| length.parse().unwrap()),
            ),
        };
        Response {
            body: String::from_utf8(body).unwrap(),
            ..response
        }
    }

    fn chunks(&mut self) -> Vec<u8> {
        let mut body = Vec::new();
        loop {
            let length = usize::from_str_radix(self.line().trim(), 16).unwrap();
            body.extend(self.bytes(length));
            self.line();
            if length == 0 {
                return body;
            }
        }
    }

    fn line(&mut self) -> String {
        let mut line = String::new();
        self.0.read_line(&mut line).unwrap();
        line
    }

    fn bytes(&mut self, length: usize) -> Vec<u8> {
        let mut bytes = vec![0; length];
        self.0.read_exact(&mut bytes).unwrap();
        bytes
    }
}
