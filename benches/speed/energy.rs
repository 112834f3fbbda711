//! Summaries, plans and price files, each at two sizes.

use std::{
    fmt::Write,
    path::{Path, PathBuf},
};

use interlock::{
    base::calendar::{Clock, Span, SystemClock, Timestamp, Zone},
    sim::Simulator,
};

use crate::support::*;

/// A tenth of one request to a real charger.
const MOST_SECONDS: f64 = 0.065;
const QUARTER_HOUR: Span = Span::MINUTE.times(15);
const QUARTERS_A_YEAR: i64 = 365 * 96;
const TARIFF: &str =
    "[[tariffs]]\ncalendar = \"es-2.0td\"\nprices = { P1 = 0.24, P2 = 0.16, P3 = 0.09 }\n";

pub fn run() {
    table(
        "Energy",
        [summaries(), plans(), imports()].into_iter().flatten(),
    );
}

fn summaries() -> Vec<Row> {
    let mut households =
        [(3650, false), (36_500, false), (3650, true)].map(|(sessions, has_price_file)| {
            let charger = simulator();
            let home = Home::with(&charger, &everything("token"));
            let began = this_quarter_hour() - Span::DAY.times(3650);
            if has_price_file {
                import(
                    &home,
                    &price_file(&home, began, 10 * QUARTERS_A_YEAR),
                    10 * QUARTERS_A_YEAR,
                );
            } else {
                home.configure(TARIFF);
            }
            let mut mcp = home.mcp();
            live_ten_years(&charger, &mut mcp, began, sessions);
            (mcp, sessions, charger, home)
        });
    let [[daily], [tenfold], [priced]] = side_by_side(9, &mut households, |(mcp, sessions, ..)| {
        [mcp.call("get_charging_summary", json!({}))
            .checked(|summary| {
                let total = &summary["total"];
                total["sessions"] == *sessions
                    && total["energyKWh"] == 7.0 * *sessions as f64
                    && total["unpricedKWh"] == 0.0
            })]
    });
    vec![
        Row::new("A summary of ten years, on a tariff", Seconds, daily).at_most(MOST_SECONDS),
        Row::new("With 10x the sessions", Seconds, tenfold)
            .beside("1x", daily)
            .grows_linearly(),
        Row::new(
            "A summary of ten years, on quarter-hour prices",
            Seconds,
            priced,
        )
        .at_most(MOST_SECONDS),
    ]
}

/// Interlock keeps the rows as they pass through the charger, which ends with a real one's 100.
pub fn live_ten_years(charger: &Simulator, mcp: &mut Mcp, began: Timestamp, sessions: i64) {
    let row = |number: i64| {
        let start = began.seconds() + number * (3650 * 86_400 / sessions) + number * 47 % 1200;
        let (end, from, to) = (start + 7200, number * 7000, (number + 1) * 7000);
        format!("{start},1,1,mennekes,1,6000,{start},,evsm,{from},{end},,evsm,{to},7000,7000,0,0")
    };
    let rows: Vec<String> = (0..sessions).map(row).collect();
    for ring in rows.chunks(5000).chain(rows.rchunks(100).take(1)) {
        charger.state().history = ring.to_vec();
        mcp.call("get_charging_history", json!({"limit": 1}));
    }
}

/// A plan reaches 8 days at most, so the week is the larger size.
fn plans() -> Vec<Row> {
    let (charger, now) = (simulator(), this_quarter_hour());
    let home = Home::with(&charger, &everything("token"));
    import(&home, &price_file(&home, now, 8 * 96), 8 * 96);
    let mut mcp = home.mcp();
    let [[tenth], [week], [large]] = side_by_side(
        15,
        &mut [(67, 20.0), (672, 20.0), (672, 100.0)],
        |&mut (quarters, kwh)| {
            let ready_by = now + QUARTER_HOUR.times(quarters);
            [mcp.call(
                "plan_charging",
                json!({"energyKWh": kwh, "readyBy": Zone::UTC.rfc3339(ready_by)}),
            )
            .checked(|plan| {
                let plan = &plan["garage"];
                // The first 20 kWh fit into the cheap hours.
                let most = 20.0 * 0.05 + (kwh - 20.0) * 0.3 + 0.01;
                plan["deliversAll"] == true
                    && plan["cost"]
                        .as_f64()
                        .is_some_and(|cost| (kwh * 0.05 - 0.01..=most).contains(&cost))
            })]
        },
    );
    vec![
        Row::new("A plan for 20 kWh over a week", Seconds, week).at_most(MOST_SECONDS),
        Row::new("Its growth", Seconds, week)
            .beside("a tenth of the week", tenth)
            .grows_linearly(),
        Row::new("A plan for 100 kWh over a week", Seconds, large).at_most(MOST_SECONDS),
    ]
}

fn imports() -> Vec<Row> {
    let (charger, files) = (simulator(), Home::empty());
    let mut sizes = [QUARTERS_A_YEAR, 10 * QUARTERS_A_YEAR].map(|quarters| {
        (
            price_file(
                &files,
                this_quarter_hour() - QUARTER_HOUR.times(quarters),
                quarters,
            ),
            quarters,
        )
    });
    let [[year], [decade]] = side_by_side(5, &mut sizes, |(file, quarters)| {
        [import(
            &Home::with(&charger, &everything("token")),
            file,
            *quarters,
        )]
    });
    vec![
        Row::new("`tariff import`, a year of quarter-hours", Seconds, year).at_most(MOST_SECONDS),
        Row::new("Ten years", Seconds, decade)
            .beside("1x", year)
            .grows_linearly(),
    ]
}

fn import(home: &Home, file: &Path, quarters: i64) -> f64 {
    let said = run_to_end(home.command(&["tariff", "import"]).arg(file));
    said.checked(|said| said.contains(&format!("Read {} hours", quarters / 4)))
}

/// Prices jump about between 0.20 and 0.30, but for eight hours at 0.05 near the start.
fn price_file(home: &Home, from: Timestamp, quarters: i64) -> PathBuf {
    let mut text = String::from("start,price EUR/kWh\n");
    for quarter in 0..quarters {
        let price = if (16..48).contains(&quarter) {
            0.05
        } else {
            0.2 + (quarter * 7919 % 1000) as f64 / 1e4
        };
        writeln!(
            text,
            "{},{price:.4}",
            Zone::UTC.rfc3339(from + QUARTER_HOUR.times(quarter))
        )
        .unwrap();
    }
    home.write(&format!("prices-{quarters}.csv"), &text)
}

fn this_quarter_hour() -> Timestamp {
    Timestamp::from_seconds(SystemClock.now().seconds() / 900 * 900)
}
