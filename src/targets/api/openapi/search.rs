//! Finding an operation from a plain request: weighted word overlap, with the trade's synonyms.

use std::collections::{HashMap, HashSet};

use super::{Endpoint, Place, snake_case};
use crate::base::route::{is_parameter, segments};

const NOISE: [&str; 34] = [
    "a", "an", "the", "of", "to", "for", "from", "in", "with", "by", "and", "or", "my", "me", "i",
    "is", "are", "do", "does", "this", "that", "it", "all", "api", "id", "async", "please", "how",
    "has", "have", "can", "want", "need", "v3",
];

/// Words that people use, and what the documents call the same thing.
const SYNONYMS: [(&str, &str); 24] = [
    (
        "list show browse view see find what which available exist fetch read status",
        "get list query",
    ),
    ("new add make provision connect register take", "create"),
    ("remove destroy drop", "delete"),
    ("edit change modify rename set patch", "update patch modify"),
    ("vm server virtual host", "machine"),
    ("template", "blueprint"),
    ("disk volume", "block device disk"),
    (
        "bigger larger grow smaller shrink increase cpu memory",
        "resize",
    ),
    ("roll rollback restore", "revert restore"),
    ("turn start stop switch", "power"),
    ("order deploy launch", "request"),
    ("run execute trigger", "submit run"),
    ("cost price spend", "expense price cost"),
    ("publish", "release"),
    ("valid check verify", "validate check"),
    ("user member people", "principal user"),
    ("vcenter", "vsphere"),
    ("git github gitlab", "sourcecontrol"),
    ("entitle", "entitlement"),
    ("reboot", "restart"),
    ("restart", "reboot"),
    ("taken", "exists"),
    ("repository", "repo"),
    ("onboard", "onboarding"),
];

/// Reduces a word to a rough stem, so that its plural and its participles match the plain word.
fn stem(word: &str) -> String {
    let word = word
        .strip_suffix("ies")
        .map_or_else(|| word.to_owned(), |root| format!("{root}y"));
    let root = ["ing", "ed", "s"].iter().find_map(|ending| {
        word.strip_suffix(ending)
            .filter(|root| root.len() > 2 && !word.ends_with("ss"))
    });
    let root = root.unwrap_or(&word);
    root.strip_suffix('e')
        .filter(|root| root.len() > 2)
        .unwrap_or(root)
        .into()
}

fn terms(text: &str) -> Vec<String> {
    let snake: Vec<String> = text
        .split_whitespace()
        .map(|word| snake_case(&word.replace("_", " ")))
        .collect();
    snake
        .iter()
        .flat_map(|word| word.split('_'))
        .filter(|word| !word.is_empty() && !NOISE.contains(word))
        .map(stem)
        .collect()
}

/// An operation's words in three fields, from the most telling to the least.
pub fn words(name: &str, endpoint: &Endpoint) -> String {
    let path: Vec<&str> = segments(&endpoint.path)
        .filter(|segment| !is_parameter(segment))
        .collect();
    let verb = match endpoint.method.as_str() {
        "GET" if endpoint.is_list => "get list",
        "GET" => "get",
        "POST" => "",
        "DELETE" => "delete",
        _ => "update",
    };
    let parameters = if endpoint.method == "GET" {
        Vec::new()
    } else {
        endpoint
            .parameters_in(Place::Query)
            .map(|parameter| parameter.name.as_str())
            .collect()
    };
    let rest = endpoint
        .tags
        .iter()
        .map(String::as_str)
        .chain([endpoint.description.as_str()])
        .chain(parameters)
        .collect::<Vec<_>>()
        .join(" ");
    [
        name.to_owned(),
        format!("{verb} {} {}", endpoint.summary, path.join(" ")),
        rest,
    ]
    .map(|field| terms(&field).join(" "))
    .join("\n")
}

pub struct Index {
    /// For each word, the operations that have it, and how much it counts in each.
    postings: HashMap<String, Vec<(usize, f32)>>,
    /// How many different words each operation's name has.
    name_lengths: Vec<usize>,
}

const WEIGHTS: [f32; 3] = [1.0, 0.75, 0.4];

impl Index {
    pub fn new<'a>(words: impl Iterator<Item = &'a str>) -> Self {
        let mut index = Self {
            postings: HashMap::new(),
            name_lengths: Vec::new(),
        };
        for (number, fields) in words.enumerate() {
            let mut seen = HashSet::new();
            for (field, weight) in fields.split('\n').zip(WEIGHTS) {
                for word in field.split_whitespace().filter(|word| seen.insert(*word)) {
                    index
                        .postings
                        .entry(word.into())
                        .or_default()
                        .push((number, weight));
                }
                if index.name_lengths.len() == number {
                    index.name_lengths.push(seen.len());
                }
            }
        }
        index
    }

    /// The numbers of the operations that match, best first.
    pub fn search(&self, query: &str) -> Vec<usize> {
        let mut scores = HashMap::<usize, (f32, usize)>::new();
        let mut asked = terms(query);
        asked.sort();
        asked.dedup();
        for term in asked.iter().take(32) {
            let synonyms = SYNONYMS
                .iter()
                .filter(|(theirs, _)| theirs.split(' ').any(|word| stem(word) == *term))
                .flat_map(|(_, ours)| ours.split(' '));
            let readings = synonyms
                .map(|word| (stem(word), 0.9))
                .chain([(term.clone(), 1.0)]);
            // Each term counts once for an operation, by whichever of the term and its synonyms
            // scores best.
            let mut best = HashMap::<usize, f32>::new();
            for (word, likeness) in readings {
                for (number, weight) in self.postings.get(&word).into_iter().flatten() {
                    best.entry(*number)
                        .and_modify(|score| *score = score.max(weight * likeness))
                        .or_insert(weight * likeness);
                }
            }
            let rarity = (1.0 + self.name_lengths.len() as f32 / best.len().max(1) as f32).ln();
            for (number, weight) in best {
                let (score, in_name) = scores.entry(number).or_default();
                (*score, *in_name) = (
                    *score + rarity * weight,
                    *in_name + usize::from(weight > 0.8),
                );
            }
        }
        // An operation ranks lower for each word of its name that the query lacks, since it is
        // probably more specialised than what was asked for.
        let unasked = |number: usize, in_name| {
            self.name_lengths
                .get(number)
                .map_or(0, |length| length.saturating_sub(in_name))
        };
        let mut ranked: Vec<(usize, f32)> = scores
            .into_iter()
            .map(|(number, (score, in_name))| {
                (
                    number,
                    score / (1.0 + 0.1 * unasked(number, in_name) as f32),
                )
            })
            .collect();
        ranked.sort_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));
        ranked.into_iter().map(|(number, _)| number).collect()
    }
}
