//! Reads the body of a `git-upload-pack` request, in protocol v0 or v2.

use gix_packetline::{PacketLineRef, decode};

use super::ObjectId;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    V0,
    V2,
}

impl Protocol {
    /// From the `Git-Protocol` header. A client that asks for v1 accepts v0.
    pub fn requested(header: Option<&str>) -> Self {
        match header {
            Some(header) if header.split(':').any(|part| part == "version=2") => Self::V2,
            _ => Self::V0,
        }
    }
}

#[derive(Debug, PartialEq, Eq)]
pub enum Request {
    /// Git sends a lone flush to test its credentials before a large request.
    Probe,
    ListRefs(ListRefs),
    Fetch(Fetch),
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct ListRefs {
    pub symrefs: bool,
    pub prefixes: Vec<String>,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Fetch {
    pub protocol: Protocol,
    pub want: ObjectId,
    pub deepens: bool,
    pub has_haves: bool,
    pub done: bool,
    pub side_band: bool,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadRequest {
    #[error("the request is not made of git's packet lines")]
    Framing,
    #[error("the request names no command that this server has; it has ls-refs and fetch")]
    UnknownCommand,
    #[error("a fetch must want exactly one commit, by its full SHA-1 id")]
    Wants,
}

pub fn parse(protocol: Protocol, body: &[u8]) -> Result<Request, BadRequest> {
    let lines = text_lines(body)?;
    if lines.is_empty() {
        return Ok(Request::Probe);
    }
    let command = lines.iter().find_map(|line| line.strip_prefix("command="));
    match (protocol, command) {
        (Protocol::V0, None) | (Protocol::V2, Some("fetch")) => fetch(protocol, &lines).map(Request::Fetch),
        (Protocol::V2, Some("ls-refs")) => Ok(Request::ListRefs(ListRefs {
            symrefs: lines.contains(&"symrefs"),
            prefixes: lines.iter().filter_map(|line| line.strip_prefix("ref-prefix ")).map(Into::into).collect(),
        })),
        _ => Err(BadRequest::UnknownCommand),
    }
}

fn fetch(protocol: Protocol, lines: &[&str]) -> Result<Fetch, BadRequest> {
    let mut want = None;
    let mut side_band = protocol == Protocol::V2;
    for line in lines.iter().filter_map(|line| line.strip_prefix("want ")) {
        // In v0 the first want carries the client's capabilities.
        let (hex, capabilities) = line.split_once(' ').unwrap_or((line, ""));
        side_band |= capabilities.split(' ').any(|capability| capability == "side-band-64k");
        let id = ObjectId::from_hex(hex.as_bytes()).map_err(|_| BadRequest::Wants)?;
        if *want.get_or_insert(id) != id {
            return Err(BadRequest::Wants);
        }
    }
    Ok(Fetch {
        protocol,
        want: want.ok_or(BadRequest::Wants)?,
        deepens: lines.iter().any(|line| line.starts_with("deepen")),
        has_haves: lines.iter().any(|line| line.starts_with("have ")),
        done: lines.contains(&"done"),
        side_band,
    })
}

/// The data lines. Flushes and delimiters can go, since each line's first word says what it is.
fn text_lines(mut body: &[u8]) -> Result<Vec<&str>, BadRequest> {
    let mut lines = Vec::new();
    while !body.is_empty() {
        let Ok(decode::Stream::Complete { line, bytes_consumed }) = decode::streaming(body) else {
            return Err(BadRequest::Framing);
        };
        if let PacketLineRef::Data(data) = line {
            lines.push(str::from_utf8(data).map_err(|_| BadRequest::Framing)?.trim_end_matches('\n'));
        }
        body = &body[bytes_consumed..];
    }
    Ok(lines)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const ID: &str = "1dbf2f77b83c3b6ae695593652427184ee3e7b77";

    fn body(lines: &[&str]) -> Vec<u8> {
        let framed = lines.iter().map(|line| match *line {
            "0000" | "0001" => line.to_string(),
            _ => format!("{:04x}{line}\n", line.len() + 5),
        });
        framed.collect::<String>().into_bytes()
    }

    #[test]
    fn the_same_want_twice_is_one_want() {
        let want = format!("want {ID}");
        let request = body(&["command=fetch", "0001", "deepen 1", &want, &want, "done", "0000"]);
        let Ok(Request::Fetch(fetch)) = parse(Protocol::V2, &request) else { panic!("not a fetch") };
        assert_eq!(fetch.want.to_string(), ID);
        assert!(fetch.deepens && fetch.done && !fetch.has_haves);
    }

    #[test]
    fn a_second_commit_cannot_ride_along() {
        let request = body(&[&format!("want {ID}"), &format!("want {}", "a".repeat(40)), "0000", "done"]);
        assert_eq!(parse(Protocol::V0, &request), Err(BadRequest::Wants));
    }

    proptest! {
        #![proptest_config(crate::seeded(512))]

        #[test]
        fn a_damaged_request_never_panics_or_invents_a_want(cut in 0usize..120, at in 0usize..120, byte: u8, v2: bool) {
            let mut request = body(&["command=fetch", "0001", &format!("want {ID}"), "done", "0000"][if v2 { 0 } else { 2 }..]);
            let at = at % request.len();
            request[at] = byte;
            request.truncate(cut);
            if let Ok(Request::Fetch(fetch)) = parse(if v2 { Protocol::V2 } else { Protocol::V0 }, &request) {
                prop_assert!(String::from_utf8_lossy(&request).to_lowercase().contains(&fetch.want.to_string()));
            }
        }
    }
}
