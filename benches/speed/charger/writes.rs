//! A guarded write, over and over.

use interlock::sim::Simulator;

use crate::support::*;

/// Enough to take the WAL past its first checkpoint.
const WARM_UP_WRITES: u32 = 100;

/// Moves one charger's household limit to and fro.
pub struct Writer<'a> {
    charger: &'a Simulator,
    mcp: Mcp,
}

impl<'a> Writer<'a> {
    pub fn warmed_up(charger: &'a Simulator, home: &Home) -> Self {
        let mut writer = Self {
            charger,
            mcp: home.mcp(),
        };
        mean(WARM_UP_WRITES, |_| writer.write().seconds);
        writer
    }

    /// Times only the step that sends, and leaves only its requests with the simulator.
    pub fn write(&mut self) -> Timed<Value> {
        let watts = if self.charger.state().limit_power == 4000 {
            4100
        } else {
            4000
        };
        self.charger.take_requests();
        let mut result = self
            .mcp
            .call("set_home_power_limit", json!({"limitW": watts}));
        if result.value["status"] == "needs_confirmation" {
            self.charger.take_requests();
            let confirmation =
                json!({"token": result.value["token"], "summary": result.value["summary"]});
            result = self.mcp.call("confirm_change", confirmation);
        }
        assert_status(&result.value, "applied");
        assert_eq!(self.charger.state().limit_power, watts);
        result
    }
}
