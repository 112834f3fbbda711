//! An API from its documents, beside @ivotoby/openapi-mcp-server and FastMCP.

mod convert;
pub mod documents;
mod servers;

use std::fs;

use servers::{Api, Contender};

use crate::support::*;

const PEERS: [&str; 2] = ["ivotoby", "FastMCP"];

pub fn run() {
    let (documents, source) = documents::load();
    let operations = documents::count_operations(&documents);
    let (api, home) = (Api::start(), Home::empty());
    import(&api, &home, &documents);
    let merged = home.write(
        "merged.json",
        &convert::merged(&documents, &api.origin()).to_string(),
    );
    let mut contenders = [
        api.interlock(&home, "compact"),
        api.interlock(&home, "each"),
        api.ivotoby(&merged),
        api.fastmcp(&merged),
    ];
    let [compact, each, peers @ ..] = side_by_side(5, &mut contenders, session);
    let [tools, start, list, read, memory] = [0, 1, 2, 3, 4];

    let beside_best = |label: &str, unit, ours: [f64; 5], figure: usize| {
        let best = usize::from(peers[1][figure] < peers[0][figure]);
        Row::new(label, unit, ours[figure]).beside(PEERS[best], peers[best][figure])
    };
    let rows = [
        beside_best("First tool list, compact", Seconds, compact, start).ratio_at_most(0.05),
        beside_best("First tool list, `each`", Seconds, each, start).ratio_at_most(0.2),
        beside_best("List size, compact", Bytes, compact, list).at_most(10e3),
        beside_best("List size, `each`", Bytes, each, list),
        beside_best("A read, first 300 calls, compact", Seconds, compact, read).ratio_at_most(0.5),
        beside_best("A read, first 300 calls, `each`", Seconds, each, read).ratio_at_most(0.5),
        beside_best("Peak memory, compact", Memory, compact, memory).ratio_at_most(0.2),
        beside_best("Peak memory, `each`", Memory, each, memory).ratio_at_most(0.2),
    ];
    let rows = rows
        .into_iter()
        .chain(search(&mut contenders[0]))
        .chain(imports(&api, &documents));
    table(
        &format!("{operations} {source} operations"),
        rows.collect::<Vec<_>>(),
    );

    let figures = [
        ("Tools", Count),
        ("First tool list", Seconds),
        ("List size", Bytes),
        ("A read", Seconds),
        ("Peak memory", Memory),
    ];
    let rows = (tools..=memory).flat_map(|figure| {
        let (label, unit) = figures[figure];
        [0, 1].map(|peer| {
            Row::new(label, unit, each[figure]).beside(PEERS[peer], peers[peer][figure])
        })
    });
    table("`each`, beside both peers", rows);
}

/// The number of tools, the time to their list and its size, the time of a read, and peak memory.
fn session(contender: &mut Contender) -> [f64; 5] {
    let Timed {
        seconds,
        value: mut mcp,
    } = Mcp::start(&mut contender.command);
    let read = mean(300, |call| contender.read_machine(&mut mcp, call));
    [
        mcp.tools.len() as f64,
        seconds,
        mcp.list_bytes as f64,
        read,
        mcp.process.peak_memory(),
    ]
}

fn search(compact: &mut Contender) -> [Row; 2] {
    let [[first, later]] = side_by_side(9, &mut [compact], |compact| {
        let mut mcp = Mcp::start(&mut compact.command).value;
        let mut find = |call: u32| {
            let verb = ["get", "update", "delete"][call as usize % 3];
            let found = mcp.call(
                "vcfa_search_operations",
                json!({"query": format!("{verb} a machine")}),
            );
            found.checked(|found| {
                found["operations"]
                    .to_string()
                    .contains(&format!("\"iaas_{verb}_machine\""))
            })
        };
        [find(0), mean(60, find)]
    });
    [
        Row::new("The first search, which builds the index", Seconds, first),
        Row::new("A later search", Seconds, later),
    ]
}

fn imports(api: &Api, documents: &[Value]) -> [Row; 2] {
    let mut sizes = [1, 10].map(|times| documents::copies(documents, times));
    let [[once], [tenfold]] = side_by_side(3, &mut sizes, |documents| {
        [import(api, &Home::empty(), documents)]
    });
    [
        Row::new("`vcfa import`", Seconds, once),
        Row::new("`vcfa import`, 10x the operations", Seconds, tenfold)
            .beside("1x", once)
            .grows_linearly(),
    ]
}

fn import(api: &Api, home: &Home, documents: &[Value]) -> f64 {
    let folder = home.path("documents");
    fs::create_dir(&folder).unwrap();
    for (number, document) in documents.iter().enumerate() {
        fs::write(folder.join(format!("{number}.json")), document.to_string()).unwrap();
    }
    let seconds = run_to_end(api.command(home, &["vcfa", "import"]).arg(folder)).seconds;
    let listed = run_to_end(&mut api.command(home, &["--list-tools"])).value;
    assert_eq!(
        listed.lines().count(),
        documents::count_operations(documents)
    );
    seconds
}
