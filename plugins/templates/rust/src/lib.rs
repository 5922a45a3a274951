use outweigh_plugin::{Call, Plugin, export};

const SETTINGS: &str = r#"{
    "properties": {"long_request": {"type": "integer", "default": 80}},
    "additionalProperties": false
}"#;

fn plugin() -> Plugin {
    let plugin = Plugin::new("brevity", env!("CARGO_PKG_VERSION")).settings(SETTINGS);
    plugin.scorer("fit", "Long requests want thorough answers.", |setup| {
        let request = setup.field::<String>("state.request");
        let suits_long = setup.field::<bool>("option.suits_long");
        let long_request = usize::try_from(setup.setting::<i64>("long_request"))?;
        Ok(move |call: &Call| {
            let is_long = call.get(request).len() > long_request;
            Ok(if is_long == call.get(suits_long) { 1.0 } else { 0.0 })
        })
    })
}

export!(plugin);
