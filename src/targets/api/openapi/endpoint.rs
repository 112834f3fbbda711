//! One operation, and how its arguments become a request.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    base::{
        error::InputError,
        route::encode,
        text::{quote, text_of},
    },
    model::{Args, members},
    wire::http::push_pairs,
};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Endpoint {
    pub method: String,
    /// The path template, with the document's base path in front.
    pub path: String,
    pub written_path: String,
    pub operation_id: Option<String>,
    pub summary: String,
    pub description: String,
    pub tags: Vec<String>,
    pub deprecated: bool,
    /// Its reply is a page of items.
    pub is_list: bool,
    pub parameters: Vec<Parameter>,
    pub body: Option<Body>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Parameter {
    /// The name by which the agent gives the parameter.
    pub argument: String,
    /// The name under which the parameter is sent.
    pub name: String,
    pub place: Place,
    pub required: bool,
    pub schema: Args,
    /// Sent if the agent gives nothing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub default: Option<Value>,
    /// Joins a list's items; without one, the key is repeated.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub separator: Option<char>,
    /// An object's members go as `name[member]`, instead of each on its own.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_deep: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Place {
    Path,
    Query,
    Header,
}

crate::model::display_as_serialized!(Place);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Body {
    pub media: String,
    pub required: bool,
    pub schema: Args,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Url {
    /// The path, already percent-encoded.
    pub path: String,
    /// The query's names and values, not yet encoded.
    pub query: Vec<(String, String)>,
}

impl Url {
    pub fn get(&self, key: &str) -> Option<&str> {
        self.query
            .iter()
            .find(|(name, _)| name == key)
            .map(|(_, value)| value.as_str())
    }

    pub fn with(mut self, key: &str, value: impl ToString) -> Self {
        self.query.retain(|(name, _)| name != key);
        self.query.push((key.into(), value.to_string()));
        self
    }
}

impl fmt::Display for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.path)?;
        for (index, (name, value)) in self.query.iter().enumerate() {
            write!(
                f,
                "{}{}={}",
                if index == 0 { '?' } else { '&' },
                encode(name).replace("%24", "$"),
                encode(value)
            )?;
        }
        Ok(())
    }
}

impl Parameter {
    pub fn optional(name: &str, kind: &str, description: &str) -> Self {
        let schema = members(json!({"type": kind, "description": description}));
        Self {
            argument: name.trim_start_matches('$').into(),
            name: name.into(),
            place: Place::Query,
            required: false,
            schema,
            default: None,
            separator: None,
            is_deep: false,
        }
    }

    fn value<'a>(&'a self, args: &'a Args) -> Option<&'a Value> {
        args.get(&self.argument).or(self.default.as_ref())
    }
}

/// A list in a path or a header is joined by commas.
fn simple(value: &Value) -> String {
    value.as_array().map_or_else(
        || text_of(value),
        |items| items.iter().map(text_of).collect::<Vec<_>>().join(","),
    )
}

impl Endpoint {
    pub fn route(&self) -> String {
        format!("{} {}", self.method, self.path)
    }

    pub fn parameters_in(&self, place: Place) -> impl Iterator<Item = &Parameter> {
        self.parameters
            .iter()
            .filter(move |parameter| parameter.place == place)
    }

    /// The text of the operation's tool description.
    pub fn describe(&self) -> String {
        let description = Some(self.description.as_str())
            .filter(|long| *long != self.summary)
            .unwrap_or_default();
        let route = self.route();
        let parts = [
            if self.deprecated { "[DEPRECATED]" } else { "" },
            &self.summary,
            description,
            &route,
        ];
        parts
            .into_iter()
            .filter(|part| !part.is_empty())
            .collect::<Vec<_>>()
            .join(" ")
    }

    /// The schema of all its arguments.
    pub fn schema(&self) -> Args {
        let parameters = self.parameters.iter().map(|each| {
            (
                each.argument.as_str(),
                &each.schema,
                each.required && each.default.is_none(),
            )
        });
        let all: Vec<_> = parameters
            .chain(
                self.body
                    .iter()
                    .map(|body| ("body", &body.schema, body.required)),
            )
            .collect();
        let properties: Args = all
            .iter()
            .map(|(name, schema, _)| ((*name).into(), (*schema).clone().into()))
            .collect();
        let required: Vec<&str> = all
            .iter()
            .filter(|(.., required)| *required)
            .map(|(name, ..)| *name)
            .collect();
        let mut schema =
            members(json!({"type": "object", "required": required, "additionalProperties": false}));
        schema.insert("properties".into(), properties.into());
        schema
    }

    pub fn url(&self, args: &Args) -> Result<Url, InputError> {
        // A document uses a `#fragment` only to tell apart two operations on one path, so it is not
        // sent.
        let mut url = Url {
            path: self.path.split('#').next().unwrap_or_default().into(),
            query: Vec::new(),
        };
        for parameter in self.parameters_in(Place::Path) {
            let text = parameter.value(args).map(simple).unwrap_or_default();
            // Refuse a value that could move the request to another path. Encoding leaves dots
            // alone, and some servers decode `%2F`, or drop `;…`, before they route.
            let climbs = text
                .split(['/', '\\'])
                .any(|part| matches!(part.split(';').next().map(str::trim), Some("" | "." | "..")));
            if climbs
                || text.chars().any(char::is_control)
                || text.to_lowercase().contains("%2e")
                || text.to_lowercase().contains("%2f")
            {
                return Err(format!(
                    "`{}` cannot be {}, which could leave its place in the path",
                    parameter.argument,
                    quote(&text)
                )
                .into());
            }
            url.path = url
                .path
                .replace(&format!("{{{}}}", parameter.name), &encode(&text));
        }
        for parameter in self.parameters_in(Place::Query) {
            match (parameter.value(args), parameter.separator) {
                (Some(Value::Object(members)), _) => self.spread(parameter, members, &mut url)?,
                (Some(Value::Array(items)), Some(separator)) => {
                    url.query.push((
                        parameter.name.clone(),
                        items
                            .iter()
                            .map(text_of)
                            .collect::<Vec<_>>()
                            .join(&separator.to_string()),
                    ));
                }
                (value, _) => push_pairs(
                    &mut url.query,
                    &parameter.name,
                    value.unwrap_or(&Value::Null),
                ),
            }
        }
        url.query.retain(|(_, value)| !value.is_empty());
        Ok(url)
    }

    /// Adds an object's members to the query. A member may not have another parameter's name,
    /// because that would bypass the policy's limits on that parameter.
    fn spread(
        &self,
        parameter: &Parameter,
        members: &Args,
        url: &mut Url,
    ) -> Result<(), InputError> {
        for (name, value) in members {
            let name = if parameter.is_deep {
                format!("{}[{name}]", parameter.name)
            } else {
                name.clone()
            };
            let is_another = |other: &Parameter| {
                other.name != parameter.name && other.name.eq_ignore_ascii_case(&name)
            };
            if self.parameters.iter().any(is_another) || name.eq_ignore_ascii_case("_method") {
                return Err(format!(
                    "{} cannot be given inside `{}`",
                    quote(&name),
                    parameter.argument
                )
                .into());
            }
            push_pairs(&mut url.query, &name, value);
        }
        Ok(())
    }

    pub fn headers(&self, args: &Args) -> Result<Vec<(String, String)>, InputError> {
        let given = self
            .parameters_in(Place::Header)
            .filter_map(|parameter| Some((parameter, simple(parameter.value(args)?))));
        given
            .map(
                |(parameter, text)| match text.bytes().all(|b| (b' '..=b'~').contains(&b)) {
                    true => Ok((parameter.name.clone(), text)),
                    false => Err(format!(
                        "`{}` goes into a header, so it must be one line of ASCII",
                        parameter.argument
                    )
                    .into()),
                },
            )
            .collect()
    }
}
