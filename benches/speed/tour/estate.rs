//! A home folder with a charger, a broker and an appliance.

use interlock::{
    base::calendar::{Clock, Span, SystemClock},
    sim::Simulator,
};

use super::appliance::{Appliance, DOCUMENT};
use crate::{energy, log::history, openapi::documents, support::*};

/// For the steps that need a token or a person.
const CONFIRMATIONS: &str = "[tools.set_solar_config]\nconfirm = \"token\"\n\
    [tools.set_led_brightness]\nconfirm = \"none\"\nbeyond = \"person\"\nlimits.intensity.floor = 50\n";

pub struct Estate {
    pub home: Home,
    pub charger: Simulator,
    pub appliance: Appliance,
    _broker: Running,
}

impl Estate {
    /// A month of sessions, a few API operations, three tables and no log.
    pub fn small() -> Self {
        let (charger, appliance) = (simulator(), Appliance::start());
        charger.state().live_a_month();
        charger.state().connectors[0].car.unplug();
        let mut home = Home::with(&charger, &(everything("none") + CONFIRMATIONS));
        let broker = home.start_broker(&charger);
        home.configure("[[tariffs]]\ncurrency = \"EUR\"\nprice = 0.25\n");
        home.point_at(&appliance);
        home.set_env("VCFA_API_TOKEN", "refresh-first");
        home.set_env("VCFA_TOOLS", "compact");
        home.write("documents/appliance.yaml", DOCUMENT);
        home.run(&["vcfa", "import", "documents"]);
        Self {
            home,
            charger,
            appliance,
            _broker: broker,
        }
    }

    /// Ten years of sessions, ten copies of the API documents, 200 more tables and 100,000 events.
    pub fn large() -> Self {
        let estate = Self::small();
        let (home, documents) = (&estate.home, documents::load().0);
        history::Story::record().fill(home, 100_000 / history::EVENTS_A_STORY);
        energy::live_ten_years(
            &estate.charger,
            &mut home.mcp(),
            SystemClock.now() - Span::DAY.times(3700),
            3650,
        );
        for (number, document) in documents::copies(&documents, 11)
            .iter()
            .skip(documents.len())
            .enumerate()
        {
            home.write(&format!("documents/{number}.json"), &document.to_string());
        }
        home.run(&["vcfa", "import", "documents"]);
        let table = |number| {
            format!(
                "[tools.\"POST /c{}/**/part{number}/*\"]\nconfirm = \"person\"\n",
                number % 10 + 1
            )
        };
        home.write(
            "policy.toml",
            &(everything("none") + CONFIRMATIONS + &(0..200).map(table).collect::<String>()),
        );
        estate
    }
}

impl Home {
    pub fn point_at(&mut self, appliance: &Appliance) {
        let authority = self.write("ca.pem", &appliance.certificate);
        self.set_env("VCFA_CA_FILE", authority.to_str().unwrap());
        self.set_env("VCFA_HOST", &appliance.origin());
        self.set_env("VCFA_ORG", "acme");
    }
}
