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

    pub fn write(&mut self) -> Timed<Value> {
        let watts = if self.charger.state().limit_power == 4000 {
            4100
        } else {
            4000
        };
        let result = self
            .mcp
            .call("set_home_power_limit", json!({"limitW": watts}));
        assert_status(&result.value, "applied");
        assert_eq!(self.charger.state().limit_power, watts);
        result
    }
}
