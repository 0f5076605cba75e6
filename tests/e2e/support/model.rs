//! A stand-in for the model's API, on loopback, so that Codex can run a whole turn.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    thread,
};

use serde_json::json;

/// Returns its URL.
pub fn start() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/v1", listener.local_addr().unwrap());
    thread::spawn(move || listener.incoming().flatten().for_each(|client| drop(answer(&client))));
    url
}

fn answer(mut client: &TcpStream) -> io::Result<()> {
    let mut request = BufReader::new(client);
    let head: Vec<String> = (&mut request).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let length = head.iter().find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
    io::copy(&mut request.take(length.unwrap_or(0)), &mut io::sink())?;

    let message =
        json!({ "type": "message", "role": "assistant", "content": [{ "type": "output_text", "text": "Hi." }] });
    write!(client, "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nConnection: close\r\n\r\n")?;
    for event in [
        json!({ "type": "response.created", "response": { "id": "1" } }),
        json!({ "type": "response.output_item.done", "item": message }),
        json!({ "type": "response.completed", "response": { "id": "1" } }),
    ] {
        write!(client, "event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap())?;
    }
    Ok(())
}
