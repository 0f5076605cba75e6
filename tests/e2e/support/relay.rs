//! Stands between a real client and the server, to let something happen at an exact point of their exchange.

use std::{
    io::{Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    sync::{Arc, Mutex},
    thread,
};

type Interruption = Arc<Mutex<Option<Box<dyn FnOnce() + Send>>>>;

pub struct Relay {
    pub origin: String,
    pending: Interruption,
}

impl Relay {
    /// Runs `interruption` once, before passing on the first bytes, in either direction, that hold `cue`.
    pub fn start(server_origin: &str, cue: &'static str, interruption: impl FnOnce() + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let pending: Interruption = Arc::new(Mutex::new(Some(Box::new(interruption))));
        let relay = Self { origin: format!("http://{}", listener.local_addr().unwrap()), pending: pending.clone() };
        let address = server_origin["http://".len()..].to_owned();
        thread::spawn(move || {
            for client in listener.incoming().map(Result::unwrap) {
                let server = TcpStream::connect(&address).unwrap();
                for (from, to) in [(client.try_clone().unwrap(), server.try_clone().unwrap()), (server, client)] {
                    let pending = pending.clone();
                    thread::spawn(move || pass_on(from, to, cue, &pending));
                }
            }
        });
        relay
    }

    pub fn has_interrupted(&self) -> bool {
        self.pending.lock().unwrap().is_none()
    }
}

fn pass_on(mut from: TcpStream, mut to: TcpStream, cue: &str, pending: &Interruption) {
    let mut buffer = vec![0; 1 << 16];
    while let Ok(count @ 1..) = from.read(&mut buffer) {
        if String::from_utf8_lossy(&buffer[..count]).contains(cue)
            && let Some(interruption) = pending.lock().unwrap().take()
        {
            interruption();
        }
        if to.write_all(&buffer[..count]).is_err() {
            break;
        }
    }
    let _ = to.shutdown(Shutdown::Write);
}
