//! The manual says nothing that the binary does not do.

use std::sync::Arc;

use interlock::{
    app::wiring::Config,
    base::{calendar::SystemClock, home::Home},
};

use crate::support::*;

pub fn page(name: &str) -> String {
    std::fs::read_to_string(format!("{}/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

pub fn blocks(page: &str, language: &str) -> Vec<String> {
    page.split("```")
        .skip(1)
        .step_by(2)
        .filter_map(|block| block.strip_prefix(&format!("{language}\n")))
        .map(String::from)
        .collect()
}

#[test]
fn every_policy_in_the_reference_loads_and_passes_its_own_examples() {
    let policies = blocks(&page("docs/policy.md"), "toml");
    assert!(policies.len() >= 8);
    let house = House::new("read-only");
    for policy in policies {
        house.set_policy(&policy);
        let told = house.run(&["policy", "check"]).ok();
        assert_lacks(&told, "warning");
        assert!(
            !policy.contains("[tools.") || policy.contains("[[examples]]"),
            "this one tests nothing:\n{policy}"
        );
    }
}

#[test]
fn every_command_in_the_policy_reference_prints_what_it_shows() {
    let sessions = blocks(&page("docs/policy.md"), "console");
    assert!(sessions.len() >= 3);
    for session in sessions {
        let house = House::new("household");
        for exchange in session.split("$ interlock ").skip(1) {
            let (command, shown) = exchange.split_once('\n').unwrap();
            let ran = house.run(&command.split_whitespace().collect::<Vec<_>>());
            shown
                .split(['\n', '…'])
                .for_each(|part| assert_has(format!("{}{}", ran.out, ran.err), part.trim()));
        }
    }
}

#[test]
fn every_config_in_the_manual_loads() {
    let configs = blocks(
        &(page("docs/settings.md") + &page("docs/energy.md")),
        "toml",
    );
    assert!(!configs.is_empty());
    for config in configs {
        // Parsed in this process, which contacts nothing.
        let config = Config::parse(&config, "config.toml".as_ref()).unwrap();
        config
            .household(
                &Home::at(House::empty().folder.path()).unwrap(),
                Arc::new(SystemClock),
            )
            .unwrap();
    }
}

#[test]
fn the_examples_for_apis_load() {
    let house = appliance::Appliance::start().house("read-only");
    let (policies, configs): (Vec<_>, Vec<_>) = blocks(&page("docs/vcfa.md"), "toml")
        .into_iter()
        .partition(|block| block.starts_with("mode"));
    assert!(!policies.is_empty() && !configs.is_empty());
    for policy in policies {
        let told = house
            .run(&["policy", "check", &house.write("example.toml", &policy)])
            .ok();
        assert_lacks(&told, "warning");
        assert_lacks(&told, " 0 examples");
    }
    for config in configs {
        Config::parse(&config, "config.toml".as_ref()).unwrap();
    }
}

#[test]
fn the_tool_reference_is_the_generated_one() {
    assert_eq!(
        page("docs/tools.md"),
        House::empty().run(&["tools"]).ok(),
        "run `interlock tools > docs/tools.md`"
    );
}

#[test]
fn every_test_that_the_table_of_attacks_names_exists() {
    let folder = |name| std::fs::read_dir(format!("{}/tests/{name}", env!("CARGO_MANIFEST_DIR")));
    let source: String = (["suite", "suite/adversary"].into_iter())
        .flat_map(|name| folder(name).unwrap())
        .filter_map(|file| std::fs::read_to_string(file.unwrap().path()).ok())
        .collect();
    let security = page("SECURITY.md");
    let names: Vec<&str> = security
        .split_once("| Attack |")
        .unwrap()
        .1
        .split('`')
        .skip(1)
        .step_by(2)
        .filter(|name| name.len() > 20)
        .collect();
    assert!(names.len() > 50);
    names
        .iter()
        .for_each(|name| assert!(source.contains(&format!("fn {name}(")), "{name}"));
}

#[test]
fn every_link_in_the_manual_leads_to_a_file_and_a_heading() {
    let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR"));
    let pages = [root.to_owned(), root.join("docs")]
        .into_iter()
        .flat_map(|folder| folder.read_dir().unwrap())
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension().is_some_and(|ending| ending == "md"));
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches('#').trim().to_lowercase();
        words
            .replace(' ', "-")
            .replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "")
    };
    let (mut links, mut broken) = (0, Vec::new());
    for path in pages {
        let text = std::fs::read_to_string(&path).unwrap();
        for rest in text.split("](").skip(1) {
            let link = rest.split(')').next().unwrap();
            if link.starts_with("https://") {
                continue;
            }
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = match file {
                "" => path.clone(),
                file => path.with_file_name(file),
            };
            let has_heading = || {
                let page = std::fs::read_to_string(&target).unwrap();
                page.lines()
                    .any(|line| line.starts_with('#') && anchor(line) == heading)
            };
            links += 1;
            if !target.exists() || (!heading.is_empty() && !has_heading()) {
                broken.push(format!("{}: {link}", path.display()));
            }
        }
    }
    assert!(links > 50);
    assert!(broken.is_empty(), "{broken:#?}");
}
