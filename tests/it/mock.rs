//! A model's endpoint on loopback, which says whatever a test has it say.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::{Value, json};

pub struct Mock {
    pub url: String,
    requests: Arc<Mutex<Vec<Request>>>,
}

#[derive(Clone)]
pub struct Request {
    /// The request line and the headers.
    pub head: String,
    /// As text, if it isn't JSON.
    pub body: Value,
    pub at: Instant,
}

/// A status line's end with any more headers, and a body. `None` says nothing until the client hangs up.
/// An empty status closes the connection without a reply.
pub type Reply = Option<(&'static str, String)>;

pub fn says(text: &str) -> Reply {
    let choices = json!([{"message": {"role": "assistant", "content": text}, "finish_reason": "stop"}]);
    Some((
        "200 OK",
        json!({"choices": choices, "usage": {"prompt_tokens": 111, "completion_tokens": 22}}).to_string(),
    ))
}

trait Stream: Read + Write {}

impl<T: Read + Write> Stream for T {}

/// Returns `None` if the client sent no request, as when it refuses a certificate.
///
/// The mock also acts as a proxy. It answers the request inside a tunnel itself, and keeps both heads.
fn read(stream: &mut dyn Stream) -> Option<Request> {
    let (mut input, mut head) = (BufReader::new(stream), String::new());
    while input.read_line(&mut head).ok()? > 2 {}
    if head.starts_with("CONNECT ") {
        input.get_mut().write_all(b"HTTP/1.1 200 OK\r\n\r\n").ok()?;
        while input.read_line(&mut head).ok()? > 2 {}
    }
    let length = head.to_lowercase().split("content-length: ").nth(1)?.lines().next()?.parse().unwrap();
    let mut bytes = Vec::new();
    input.take(length).read_to_end(&mut bytes).unwrap();
    let body = serde_json::from_slice(&bytes).unwrap_or_else(|_| String::from_utf8_lossy(&bytes).into());
    Some(Request { head, body, at: Instant::now() })
}

impl Mock {
    /// `answer` is given each request's number, from 0, and its body.
    pub fn new(answer: impl Fn(usize, &Value) -> Reply + Send + 'static) -> Self {
        Self::with_tls(None, answer)
    }

    pub fn with_tls(
        tls: Option<Arc<ServerConfig>>,
        answer: impl Fn(usize, &Value) -> Reply + Send + 'static,
    ) -> Self {
        let (listener, requests) =
            (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::<Mutex<Vec<Request>>>::default());
        let scheme = if tls.is_some() { "https" } else { "http" };
        let mock = Self {
            url: format!("{scheme}://{}/v1", listener.local_addr().unwrap()),
            requests: Arc::clone(&requests),
        };
        std::thread::spawn(move || {
            for (number, socket) in listener.incoming().map(Result::unwrap).enumerate() {
                let mut stream: Box<dyn Stream> = match tls.clone() {
                    Some(tls) => Box::new(StreamOwned::new(ServerConnection::new(tls).unwrap(), socket)),
                    None => Box::new(socket),
                };
                let Some(request) = read(&mut *stream) else { continue };
                let reply = answer(number, &request.body);
                requests.lock().unwrap().push(request);
                drop(match reply {
                    Some(("", _)) => Ok(()),
                    Some((status, body)) => write!(
                        stream,
                        "HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}",
                        body.len()
                    ),
                    None => stream.read(&mut [0]).map(drop),
                });
            }
        });
        mock
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }
}
