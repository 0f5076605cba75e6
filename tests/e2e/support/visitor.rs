//! Someone on the pages, as plain HTTP: a cookie and forms.

use regex::Regex;
use reqwest::{Method, blocking::RequestBuilder};

use super::{
    Actor,
    api::{Answer, send},
};

pub const PASSWORD: &str = "four plain words together";

pub type Fields<'a> = &'a [(&'a str, &'a str)];

#[derive(Clone)]
pub struct Visitor {
    pub cookie: String,
    pub form_key: String,
    /// `/WORKSPACE`.
    base: String,
    anonymous: Actor,
}

impl Visitor {
    pub fn new(origin: &str, workspace: &str) -> Self {
        let anonymous = Actor::new(origin, workspace, "", "");
        Self { cookie: String::new(), form_key: String::new(), base: format!("/{workspace}"), anonymous }
    }

    /// Chooses [`PASSWORD`] by the link.
    #[track_caller]
    pub fn joining(link: &str) -> Self {
        let (visitor, answer) = Self::try_link(link, "", PASSWORD);
        visitor.with_session_of(answer)
    }

    pub fn try_link(link: &str, email: &str, password: &str) -> (Self, Answer) {
        let (base, code) = link.split_once("/join?code=").unwrap();
        let (origin, workspace) = base.rsplit_once('/').unwrap();
        let visitor = Self::new(origin, workspace);
        let answer = visitor.post("/join", &[("code", code), ("email", email), ("password", password)]);
        (visitor, answer)
    }

    #[track_caller]
    pub fn with_session_of(mut self, answer: Answer) -> Self {
        assert_eq!(answer.status, 303, "{}", answer.words());
        self.cookie = answer.headers["set-cookie"].to_str().unwrap().split(';').next().unwrap().into();
        self.form_key = self.get("/connect").find(r#"name="form_key" value="(\w+)""#);
        self
    }

    pub fn sign_in(&self, email: &str, password: &str) -> Answer {
        self.post("/sign-in", &[("email", email), ("password", password)])
    }

    pub fn is_signed_in(&self) -> bool {
        self.get("/account").status == 200
    }

    /// The same cookie, at another server.
    pub fn at(&self, origin: &str) -> Self {
        Self { anonymous: self.anonymous.at(origin), ..self.clone() }
    }

    /// `path` starts below the workspace.
    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let request = self.anonymous.request(method, &format!("{}{path}", self.base));
        request.header("accept", "text/html").header("cookie", &self.cookie)
    }

    pub fn get(&self, path: &str) -> Answer {
        send(self.request(Method::GET, path))
    }

    /// The page's words, without its markup.
    #[track_caller]
    pub fn read(&self, path: &str) -> String {
        let page = self.get(path);
        assert_eq!(page.status, 200, "{}", page.words());
        page.words()
    }

    pub fn form(&self, path: &str, fields: Fields) -> RequestBuilder {
        let mut body = url::form_urlencoded::Serializer::new(String::new());
        self.request(Method::POST, path)
            .body(body.append_pair("form_key", &self.form_key).extend_pairs(fields).finish())
    }

    pub fn post(&self, path: &str, fields: Fields) -> Answer {
        send(self.form(path, fields))
    }

    /// Sends the form as confirmed, and returns the words of the page that it leads to.
    #[track_caller]
    pub fn submit(&self, path: &str, fields: Fields) -> String {
        let answer = self.post(path, &[fields, &[("confirmed", "true")]].concat());
        assert_eq!(answer.status, 303, "{}", answer.words());
        self.read(answer.location().strip_prefix(&self.base).unwrap())
    }

    pub fn upload(&self, archive: &[u8]) -> Answer {
        let part = |name: &str| format!("--cut\r\nContent-Disposition: form-data; name=\"{name}\"\r\n\r\n");
        let head = format!("{}{}\r\n{}", part("form_key"), self.form_key, part("archive"));
        let request =
            self.request(Method::POST, "/publish").header("content-type", "multipart/form-data; boundary=cut");
        send(request.body([head.as_bytes(), archive, b"\r\n--cut--\r\n"].concat()))
    }

    /// Returns the path of its report.
    #[track_caller]
    pub fn stage(&self, archive: &[u8]) -> String {
        self.upload(archive).location().strip_prefix(&self.base).unwrap().into()
    }

    /// An invitation or reset link, for an admin.
    #[track_caller]
    pub fn link_for(&self, email: &str) -> String {
        self.post(&format!("/admin/members/{email}/link"), &[]).find(r"(http\S+/join\?code=\w+)")
    }

    /// The Connect page's script for a POSIX shell.
    pub fn paste(&self, plugin: &str) -> String {
        self.paste_with(&[("plugin", plugin)])
    }

    #[track_caller]
    pub fn paste_with(&self, fields: Fields) -> String {
        self.script(r"\( set -e", fields)
    }

    #[track_caller]
    pub fn powershell_paste_with(&self, fields: Fields) -> String {
        self.script(r"&#38; \{", fields)
    }

    /// `start` is a pattern for its first words in the page's source.
    #[track_caller]
    fn script(&self, start: &str, fields: Fields) -> String {
        let page = self.post("/connect", &[&[("machine", "laptop")], fields].concat());
        let escaped = page.find(&format!("(?s)>({start}.*?)</pre>"));
        let entities = [("&#39;", "'"), ("&#34;", "\""), ("&#62;", ">"), ("&#60;", "<"), ("&#38;", "&")];
        entities.iter().fold(escaped, |text, (from, to)| text.replace(from, to))
    }

    #[track_caller]
    pub fn connect_code(&self) -> String {
        self.post("/connect", &[("machine", "laptop")]).find(r"--data &#39;(\w+)")
    }
}

impl Answer {
    pub fn location(&self) -> &str {
        self.headers.get("location").map_or("", |location| location.to_str().unwrap())
    }

    pub fn words(&self) -> String {
        let text = Regex::new("<[^>]*>").unwrap().replace_all(&self.text(), "").into_owned();
        text.split_whitespace().collect::<Vec<_>>().join(" ")
    }

    /// The pattern's first group.
    #[track_caller]
    pub fn find(&self, pattern: &str) -> String {
        let text = self.text();
        let found = Regex::new(pattern).unwrap().captures(&text);
        found.unwrap_or_else(|| panic!("no {pattern} in {}: {}", self.status, self.words()))[1].into()
    }
}
