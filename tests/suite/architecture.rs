//! The shape of `src/`, which docs/architecture.md describes.

use std::{collections::BTreeMap, fs, path::Path};

use regex_lite::Regex;

/// Each may import only from itself and from those before it.
const LAYERS: [&str; 10] = [
    "base", "model", "policy", "audit", "gate", "wire", "targets", "sim", "app", "front",
];
const WIRING: &str = "app/wiring.rs";

struct File {
    /// From `src/`.
    path: String,
    text: String,
}

impl File {
    fn layer(&self) -> &str {
        self.path.split('/').next().unwrap()
    }

    /// Every path from the crate's root that its code names, with groups taken apart.
    fn imports(&self) -> Vec<String> {
        let lines = self
            .text
            .lines()
            .filter(|line| !line.trim_start().starts_with("//"));
        let code = lines.collect::<Vec<_>>().join("\n");
        let mut own: Vec<&str> = self
            .path
            .trim_end_matches(".rs")
            .trim_end_matches("/mod")
            .split('/')
            .collect();
        own.insert(0, "crate");
        let mut paths = Vec::new();
        for found in Regex::new(r"\b(crate::|(super::)+)")
            .unwrap()
            .find_iter(&code)
        {
            let ups = found.as_str().matches("super").count();
            let root = if ups == 0 {
                "crate".into()
            } else {
                own[..own.len() - ups].join("::")
            };
            expand(
                &format!("{root}::"),
                &mut code[found.end()..].trim_start(),
                &mut paths,
            );
        }
        paths
            .iter()
            .map(|path| path.trim_start_matches("crate::").into())
            .collect()
    }
}

/// Reads one path or group from the start of `rest`.
fn expand(prefix: &str, rest: &mut &str, into: &mut Vec<String>) {
    let end = rest
        .find(|c: char| !c.is_alphanumeric() && !"_:*".contains(c))
        .unwrap_or(rest.len());
    let path = format!("{prefix}{}", &rest[..end]);
    *rest = &rest[end..];
    if !path.ends_with("::") || !rest.starts_with('{') {
        return into.push(path);
    }
    while !rest.starts_with('}') {
        *rest = rest[1..].trim_start();
        expand(&path, rest, into);
        *rest = &rest[rest.find([',', '}']).unwrap()..];
    }
    *rest = &rest[1..];
}

fn files() -> Vec<File> {
    fn collect(root: &Path, folder: &Path, into: &mut Vec<File>) {
        for path in fs::read_dir(folder)
            .unwrap()
            .map(|entry| entry.unwrap().path())
        {
            if path.is_dir() {
                collect(root, &path, into);
            } else if folder != root && path.extension().is_some_and(|ending| ending == "rs") {
                let name = path
                    .strip_prefix(root)
                    .unwrap()
                    .to_str()
                    .unwrap()
                    .replace('\\', "/");
                into.push(File {
                    path: name,
                    text: fs::read_to_string(&path).unwrap(),
                });
            }
        }
    }
    let (root, mut files) = (
        Path::new(env!("CARGO_MANIFEST_DIR")).join("src"),
        Vec::new(),
    );
    collect(&root, &root, &mut files);
    assert!(files.len() > 100);
    files
}

#[track_caller]
fn assert_no_import(is_wrong: impl Fn(&File, &str) -> bool) {
    let mut wrong = Vec::new();
    for file in files() {
        wrong.extend(
            file.imports()
                .iter()
                .filter(|path| is_wrong(&file, path))
                .map(|path| format!("{}: {path}", file.path)),
        );
    }
    assert_eq!(wrong, [] as [String; 0]);
}

fn layer_of(path: &str) -> &str {
    path.split("::").next().unwrap()
}

#[test]
fn imports_are_found_however_they_are_written() {
    let text = "use super::super::{app::App, base::{self, text::{clean as c, list}},\n};\n// crate::no\nfn f() { crate::wire::g() }";
    let mut found = File {
        path: "gate/call.rs".into(),
        text: text.into(),
    }
    .imports();
    found.retain(|path| !path.is_empty());
    assert_eq!(
        found,
        [
            "app::App",
            "base::self",
            "base::text::clean",
            "base::text::list",
            "wire::g"
        ]
    );
}

#[test]
fn imports_run_only_downwards() {
    let height = |layer: &str| LAYERS.iter().position(|known| *known == layer);
    assert_no_import(|file, path| {
        height(layer_of(path)) > height(file.layer()) || height(file.layer()).is_none()
    });
}

#[test]
fn the_fronts_call_only_the_app() {
    assert_no_import(|file, path| {
        file.layer() == "front" && !["", "base", "model", "app", "front"].contains(&layer_of(path))
    });
}

#[test]
fn the_simulator_shares_no_code_with_what_it_tests() {
    assert_no_import(|file, path| {
        file.layer() == "sim" && !["", "base", "sim"].contains(&layer_of(path))
    });
}

#[test]
fn a_target_is_named_only_in_its_own_folder_and_in_the_wiring() {
    let kinds = [
        "targets/api",
        "targets/charging",
        "targets/api/vcfa",
        "targets/charging/viaris",
    ];
    assert_no_import(|file, path| {
        let is_foreign = |kind: &&str| {
            path.starts_with(&kind.replace('/', "::")) && !file.path.starts_with(*kind)
        };
        file.path != WIRING && kinds.iter().any(is_foreign)
    });
    for file in files()
        .iter()
        .filter(|file| file.path != WIRING && file.layer() != "sim")
    {
        for name in ["viaris", "vcfa"] {
            let text = file
                .text
                .to_lowercase()
                .replace(&format!("pub mod {name};"), "");
            assert!(
                !text.contains(name) || file.path.contains(&format!("/{name}/")),
                "{} names {name}",
                file.path
            );
        }
    }
}

/// The compile-fail examples in `gate/permit.rs` see the crate from outside. They hold for the fronts too only if nothing is `pub(crate)`.
#[test]
fn what_guards_a_write_is_private_to_its_own_layer() {
    for file in files()
        .iter()
        .filter(|file| ["audit", "gate", "wire", "app"].contains(&file.layer()))
    {
        assert!(!file.text.contains("pub(crate)"), "{}", file.path);
    }
}

#[test]
fn no_two_types_have_the_same_name() {
    let declaration = Regex::new(
        r"(?m)^(?:pub(?:\(\w+\))? )?(?:struct|enum|trait|type) (\w+)|^arguments!\((\w+)",
    )
    .unwrap();
    let mut places = BTreeMap::<String, Vec<String>>::new();
    for file in files() {
        for found in declaration.captures_iter(&file.text) {
            places
                .entry(found.get(1).or(found.get(2)).unwrap().as_str().into())
                .or_default()
                .push(file.path.clone());
        }
    }
    assert!(places.len() > 200);
    places.retain(|_, files| files.len() > 1);
    assert_eq!(places, BTreeMap::new());
}
