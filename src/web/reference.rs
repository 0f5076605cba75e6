//! The API's OpenAPI description, as a page that needs no script and no network.

use std::collections::BTreeMap;

use askama::Template;
use axum::response::Response;
use serde_json::Value;

use super::{
    context::PageContext,
    filters,
    frame::{Frame, show},
};
use crate::{api::openapi::DESCRIPTION, platform::error::Result};

#[derive(Template)]
#[template(path = "reference.html")]
struct Reference {
    frame: Frame,
    server: String,
    tags: BTreeMap<&'static str, Vec<Operation>>,
    schemas: Vec<Schema>,
}

struct Operation {
    method: &'static str,
    path: &'static str,
    summary: &'static str,
    description: &'static str,
    parameters: Vec<Field>,
    body: Option<Type>,
    answers: Vec<Field>,
}

struct Schema {
    name: &'static str,
    description: &'static str,
    kind: Type,
    includes: Vec<Type>,
    fields: Vec<Field>,
}

struct Field {
    name: &'static str,
    kind: Type,
    is_required: bool,
    description: &'static str,
}

#[derive(Default)]
struct Type {
    words: String,
    /// The schema that the words end in.
    schema: Option<&'static str>,
}

impl Reference {
    fn title(tag: &str) -> String {
        let is_acronym = ["ci", "scim", "mcp"].contains(&tag);
        let (upper, rest) = tag.split_at(if is_acronym { tag.len() } else { tag.ceil_char_boundary(1) });
        upper.to_uppercase() + rest
    }
}

pub async fn page(context: PageContext) -> Result<Response> {
    let mut tags = BTreeMap::<_, Vec<_>>::new();
    for (path, methods) in entries(&DESCRIPTION["paths"]) {
        for (method, described) in entries(methods) {
            tags.entry(text(&described["tags"][0])).or_default().push(operation(method, path, described));
        }
    }
    let schemas = entries(&DESCRIPTION["components"]["schemas"]).map(|(name, described)| schema(name, described));
    let server = context.registry().public_url.to_string();
    show(&Reference { frame: Frame::new(&context, "API").await?, server, tags, schemas: schemas.collect() })
}

fn operation(method: &'static str, path: &'static str, described: &'static Value) -> Operation {
    let content = |holder: &'static Value| {
        let (media_type, content) = entries(&holder["content"]).next()?;
        Some(if media_type.ends_with("json") {
            kind(&content["schema"])
        } else {
            Type { words: media_type.into(), schema: None }
        })
    };
    let parameters = items(&described["parameters"]).map(|parameter| Field {
        name: text(&parameter["name"]),
        kind: kind(&parameter["schema"]),
        is_required: parameter["in"] == "path",
        description: text(&parameter["description"]),
    });
    let answers = entries(&described["responses"]).map(|(status, answer)| Field {
        name: status,
        kind: content(answer).unwrap_or_default(),
        is_required: false,
        description: text(&answer["description"]),
    });
    Operation {
        method,
        path,
        summary: text(&described["summary"]),
        description: text(&described["description"]),
        parameters: parameters.collect(),
        body: content(&described["requestBody"]),
        answers: answers.collect(),
    }
}

fn schema(name: &'static str, described: &'static Value) -> Schema {
    let parts = || items(&described["allOf"]).chain([described]);
    let fields = parts().flat_map(|part| {
        entries(&part["properties"]).map(|(name, field)| Field {
            name,
            kind: kind(field),
            is_required: items(&part["required"]).any(|required| required == name),
            description: items(&field["oneOf"])
                .chain([field])
                .find_map(|part| part["description"].as_str())
                .unwrap_or(""),
        })
    });
    Schema {
        name,
        description: text(&described["description"]),
        kind: kind(described),
        includes: parts().filter(|part| part["$ref"].is_string()).map(kind).collect(),
        fields: fields.collect(),
    }
}

fn kind(schema: &'static Value) -> Type {
    if let Some(inner) = items(&schema["oneOf"]).find(|option| option["type"] != "null") {
        return kind(inner);
    }
    if let Some(reference) = schema["$ref"].as_str() {
        return Type { words: String::new(), schema: reference.rsplit('/').next() };
    }
    if schema["items"].is_object() {
        let item = kind(&schema["items"]);
        return Type { words: format!("list of {}", item.words), ..item };
    }
    let options = if schema["enum"].is_array() { &schema["enum"] } else { &schema["type"] };
    let words: Vec<&str> = items(options).chain([options]).filter_map(Value::as_str).collect();
    let format = schema["format"].as_str().filter(|format| format.starts_with("date"));
    Type { words: format.map_or_else(|| words.join(" | "), Into::into), schema: None }
}

fn entries(object: &'static Value) -> impl Iterator<Item = (&'static str, &'static Value)> {
    object.as_object().into_iter().flatten().map(|(key, value)| (key.as_str(), value))
}

fn items(list: &'static Value) -> impl Iterator<Item = &'static Value> {
    list.as_array().into_iter().flatten()
}

fn text(value: &'static Value) -> &'static str {
    value.as_str().unwrap_or("")
}
