//! A plugin's Markdown, with its relative links and images working. The sanitiser always has the last word.

use std::{borrow::Cow, sync::LazyLock};

use percent_encoding::percent_decode_str;
use pulldown_cmark::{
    CodeBlockKind, CowStr, Event, HeadingLevel, LinkType, Options, Parser, Tag, TagEnd, TextMergeStream, html,
};
use regex::{Captures, Regex};

use super::{code, cost, revealed};
use crate::{package::paths, web::frame::escaped};

/// Keeps an author's ids apart from the page's.
const ID_PREFIX: &str = "text-";
/// An HTML parser's time grows with the square of the nesting.
const DEEPEST: usize = 64;
const MOST_RAW_TAGS: usize = 4000;
const MOST_EVENTS: usize = 200_000;
/// How many times its own size a text may become. Highlighted code comes nearest.
const MOST_GROWTH: usize = 48;
const LARGEST_HTML: usize = 4 << 20;

static NAMED_ANCHOR: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?i)(<a\s(?:[^<>]*\s)?)name=").expect("valid"));
/// Without the punctuation that ends its sentence.
static BARE_URL: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#"https?://[^\s<>"]*[\w/#=]"#).expect("valid"));
const ALERTS: [&str; 5] = [
    "markdown-alert-note",
    "markdown-alert-tip",
    "markdown-alert-important",
    "markdown-alert-warning",
    "markdown-alert-caution",
];

/// Where the text stands.
#[derive(Clone)]
pub struct Place {
    /// The URL of the version's page.
    pub version_url: String,
    /// The file's path in the plugin.
    pub path: String,
}

/// What would cost too much is shown as its source.
pub fn to_html(text: &str, place: Place) -> String {
    render(text, place).unwrap_or_else(|| format!(r#"<p>It is too large or too deeply nested to lay out, so this is its source.</p><pre tabindex="0">{}</pre>"#, revealed(text)))
}

fn render(text: &str, place: Place) -> Option<String> {
    let options = Options::ENABLE_TABLES
        | Options::ENABLE_STRIKETHROUGH
        | Options::ENABLE_TASKLISTS
        | Options::ENABLE_GFM
        | Options::ENABLE_FOOTNOTES
        | Options::ENABLE_YAML_STYLE_METADATA_BLOCKS;
    let events: Vec<Event> = TextMergeStream::new(Parser::new_ext(text, options)).take(MOST_EVENTS).collect();
    if events.len() == MOST_EVENTS || !is_affordable(&events) {
        return None;
    }
    let mut unsafe_html = String::new();
    html::push_html(&mut unsafe_html, with_bare_links(adapt(events)).into_iter());
    let unsafe_html = mend_images(&unsafe_html);
    let unsafe_html = NAMED_ANCHOR.replace_all(&unsafe_html, "${1}id=");
    let most_bytes = LARGEST_HTML.min((16 << 10) + MOST_GROWTH * text.len());
    let link_bytes = place.version_url.len() + escaped(&place.path).len();
    cost::is_affordable(&unsafe_html, most_bytes, link_bytes).then(|| sanitise(&unsafe_html, place))
}

fn is_affordable(events: &[Event]) -> bool {
    let mut depth = 0;
    let mut raw_tags = 0;
    events.iter().all(|event| {
        match event {
            Event::Start(_) => depth += 1,
            Event::End(_) => depth -= 1,
            Event::Html(raw) | Event::InlineHtml(raw) => raw_tags += raw.matches('<').count(),
            _ => {}
        }
        depth <= DEEPEST && raw_tags <= MOST_RAW_TAGS
    })
}

/// Highlights code, names the headings as GitHub does, and puts them below the page's own.
fn adapt(mut events: Vec<Event>) -> Vec<Event> {
    let lower = |level: HeadingLevel| HeadingLevel::try_from(level as usize + 1).unwrap_or(HeadingLevel::H6);
    let deadline = code::deadline();
    let mut uses = std::collections::HashMap::<String, usize>::new();
    for at in 0..events.len() {
        let (event, later) = events[at..].split_first_mut().expect("within bounds");
        match event {
            Event::Start(Tag::Heading { level, id, .. }) => {
                let name = anchor(later);
                let earlier = uses.entry(name.clone()).or_default();
                *id = Some(if *earlier == 0 { name } else { format!("{name}-{earlier}") }.into());
                *earlier += 1;
                *level = lower(*level);
            }
            Event::End(TagEnd::Heading(level)) => *level = lower(*level),
            Event::TaskListMarker(is_done) => *event = Event::Text(if *is_done { "☑ " } else { "☐ " }.into()),
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(info))) => {
                if let Some(Event::Text(text)) = later.first() {
                    let language = info.split([' ', ',']).next().unwrap_or("");
                    later[0] = Event::Html(code::lines(text, language, deadline).join("\n").into());
                }
            }
            _ => {}
        }
    }
    events
}

fn with_bare_links(events: Vec<Event>) -> Vec<Event> {
    let mut linked = Vec::with_capacity(events.len());
    // Within a link, an image or code, an address stays text.
    let mut depth = 0usize;
    for event in events {
        match &event {
            Event::Start(Tag::Link { .. } | Tag::Image { .. } | Tag::CodeBlock(_) | Tag::MetadataBlock(_)) => {
                depth += 1
            }
            Event::End(TagEnd::Link | TagEnd::Image | TagEnd::CodeBlock | TagEnd::MetadataBlock(_)) => {
                depth = depth.saturating_sub(1)
            }
            Event::InlineHtml(tag) if tag.starts_with("<a ") => depth += 1,
            Event::InlineHtml(tag) if tag.starts_with("</a") => depth = depth.saturating_sub(1),
            Event::Text(text) if depth == 0 && BARE_URL.is_match(text) => {
                let mut end = 0;
                for url in BARE_URL.find_iter(text) {
                    let address = CowStr::from(url.as_str().to_owned());
                    let link = Tag::Link {
                        link_type: LinkType::Autolink,
                        dest_url: address.clone(),
                        title: "".into(),
                        id: "".into(),
                    };
                    linked.push(Event::Text(text[end..url.start()].to_owned().into()));
                    linked.extend([Event::Start(link), Event::Text(address), Event::End(TagEnd::Link)]);
                    end = url.end();
                }
                linked.push(Event::Text(text[end..].to_owned().into()));
                continue;
            }
            _ => {}
        }
        linked.push(event);
    }
    linked
}

fn anchor(heading: &[Event]) -> String {
    let words = heading.iter().take_while(|event| !matches!(event, Event::End(TagEnd::Heading(_))));
    let words =
        words.filter_map(|event| if let Event::Text(text) | Event::Code(text) = event { Some(&**text) } else { None });
    let kept = words.flat_map(str::chars).filter(|&c| c.is_alphanumeric() || " -_".contains(c));
    kept.collect::<String>().to_lowercase().replace(' ', "-")
}

/// An image from another site would tell it who reads the page, so its description stands in for it.
/// This is for looks only: the sanitiser and the content security policy each keep such images out.
fn mend_images(html: &str) -> Cow<'_, str> {
    static PATTERNS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
        [r"(?i)<img\b([^<>]*)>", r#"(?i)\balt=(?:"([^"]+)"|'([^']+)')"#, r#"(?i)\bsrc=["']?(?:https?:)?//"#]
            .map(|pattern| Regex::new(pattern).expect("a valid pattern"))
    });
    let [image, description, remote] = &*PATTERNS;
    image.replace_all(html, |image: &Captures| {
        let described = description.captures(&image[1]);
        let words =
            described.as_ref().and_then(|found| found.get(1).or(found.get(2))).map_or("image", |words| words.as_str());
        match (remote.is_match(&image[1]), described) {
            (true, _) => format!(r#"<span class="remote-image">{words}</span>"#),
            (false, Some(_)) => image[0].into(),
            (false, None) => format!(r#"<img alt="{words}"{}>"#, &image[1]),
        }
    })
}

fn sanitise(html: &str, place: Place) -> String {
    ammonia::Builder::default()
        .rm_tags(["area", "map", "nav", "header", "footer", "aside"])
        .add_generic_attributes(["id"])
        .id_prefix(Some(ID_PREFIX))
        .add_allowed_classes("span", code::classes().chain(["remote-image"]))
        .add_allowed_classes("blockquote", ALERTS)
        .add_allowed_classes("div", ["footnote-definition"])
        .add_url_schemes(["data"])
        .link_rel(Some("noopener noreferrer nofollow"))
        // What scrolls must be reachable by keyboard.
        .set_tag_attribute_value("pre", "tabindex", "0")
        .set_tag_attribute_value("table", "tabindex", "0")
        .attribute_filter(move |element, attribute, value| match (element, attribute) {
            ("img", "src") if value.starts_with("data:image/") => Some(value.into()),
            ("img", "src") => place.inside(value, "raw").map(Into::into),
            (_, "href") => place.link(value).map(Into::into),
            (_, "cite") => None,
            // As `Place::link` writes a fragment.
            (_, "id") => Some(value.to_lowercase().into()),
            _ => Some(value.into()),
        })
        .clean(html)
        .to_string()
}

impl Place {
    fn link(&self, target: &str) -> Option<String> {
        if let Ok(url) = url::Url::parse(target) {
            return matches!(url.scheme(), "http" | "https" | "mailto").then(|| url.into());
        }
        let (path, fragment) = target.split_once('#').map_or((target, None), |(path, fragment)| (path, Some(fragment)));
        let fragment = fragment.map(|fragment| format!("#{ID_PREFIX}{}", fragment.to_lowercase())).unwrap_or_default();
        if path.is_empty() {
            return Some(fragment);
        }
        let view = if is_markdown(path) { "?rendered=true" } else { "" };
        Some(format!("{}{view}{fragment}", self.inside(path, "files")?.trim_end_matches('/')))
    }

    /// `None` for what is not in the plugin. As on a git host, `/` is the top of its files.
    fn inside(&self, target: &str, view: &str) -> Option<String> {
        if target.starts_with("//") || url::Url::parse(target).is_ok() {
            return None;
        }
        let target = percent_decode_str(target.split(['?', '#']).next()?).decode_utf8().ok()?;
        let folder = if target.starts_with('/') { "" } else { paths::parent(&self.path) };
        let path = paths::from_manifest(&format!("./{folder}/{target}"))?;
        Some(format!("{}/{view}/{}", self.version_url, escaped(path)))
    }
}

pub fn is_markdown(path: &str) -> bool {
    [".md", ".markdown", ".mdx"].iter().any(|extension| path.to_lowercase().ends_with(extension))
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*, sample::select};

    use super::*;

    fn rendered(text: &str) -> String {
        to_html(text, Place { version_url: "/v".into(), path: "docs/guide.md".into() })
    }

    #[test]
    fn relative_links_and_images_lead_into_the_version() {
        for (text, expected) in [
            ("![a](../art/a%20b.png?raw=1)", r#"src="/v/raw/art/a%20b.png""#),
            (r#"<img src="/logo.svg">"#, r#"<img alt="image" src="/v/raw/logo.svg">"#),
            ("[a](./more.md#Set-up)", r#"href="/v/files/docs/more.md?rendered=true#text-set-up""#),
            ("[a](../)", r#"href="/v/files""#),
            ("[a](#set-up)\n# Set `up`!", r##"href="#text-set-up""##),
            ("# Set `up`!", r#"<h2 id="text-set-up">"#),
            ("![Build](https://example.com/badge.svg)", r#"<span class="remote-image">Build</span>"#),
        ] {
            assert!(rendered(text).contains(expected), "{text} gave {}", rendered(text));
        }
        assert!(!rendered("[a](../../sign-out) ![a](%2e%2e/%2e%2e/x)").contains("=\"/"));
    }

    #[test]
    fn deep_nesting_is_shown_as_it_is() {
        for opening in [">", "<div>"] {
            assert!(rendered(&opening.repeat(10_000)).contains("so this is its source.</p><pre"));
        }
    }

    const PIECES: [&str; 20] = [
        "<script>",
        "</script>",
        "<img ",
        "src=//evil/x",
        " onerror=x",
        " alt=\"",
        "\"",
        "'",
        ">",
        "<a href=",
        "javascript:x",
        "data:text/html,x",
        "[a](",
        ")",
        "![",
        "](",
        "\n\n",
        "```",
        "<svg><style>",
        "<form>",
    ];

    proptest! {
        #![proptest_config(crate::seeded(500))]

        #[test]
        fn nothing_that_runs_or_calls_out_gets_through(pieces in vec(select(&PIECES[..]), 0..16)) {
            static VALUE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#" (?:alt|title)="[^"]*""#).unwrap());
            static ACTIVE: LazyLock<Regex> = LazyLock::new(|| {
                Regex::new(r#"<(script|svg|style|form)|<[^>]* on\w+=|<[^>]* (href|src)="(javascript|data:text|//)"#).unwrap()
            });
            let html = rendered(&pieces.concat());
            prop_assert!(!ACTIVE.is_match(&VALUE.replace_all(&html, "")), "{}", html);
        }
    }
}
