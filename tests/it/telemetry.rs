//! The `OTEL_…` variables, against a collector on loopback.

use serde_json::json;

use crate::mock::Mock;
use crate::served::{Served, eventually};
use crate::support::{Project, assert_has};

fn serve(project: &Project, collector: &Mock, variables: &[(&str, &str)]) -> Served {
    let mut command = project.command("serve policy.yaml --port 0");
    command.env("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", &collector.url).envs(variables.iter().copied());
    let server = Served::start(&mut command);
    server.post("decide", json!({"state": {}}));
    server
}

/// Returns all that a collector receives from a server that makes one decision and stops.
fn exported(variables: &[(&str, &str)]) -> String {
    let (project, collector) = (Project::new("", ""), Mock::new(|_, _| Some(("200 OK", String::new()))));
    let server = serve(&project, &collector, variables);
    server.terminate();
    assert!(server.exits_well());
    collector.requests().iter().map(|it| it.head.clone() + it.body.as_str().unwrap()).collect()
}

#[test]
fn tracing_can_be_turned_off() {
    for variable in [
        ("OTEL_SDK_DISABLED", "TRUE"),
        ("OTEL_TRACES_EXPORTER", "none"),
        ("OTEL_TRACES_SAMPLER", "always_off"),
    ] {
        assert_eq!(exported(&[variable]), "", "{variable:?}");
    }
    assert_has(exported(&[("OTEL_SDK_DISABLED", "false")]), "outweigh");
}

#[test]
fn the_service_name_comes_from_its_own_variable_before_the_attributes() {
    let attributes = ("OTEL_RESOURCE_ATTRIBUTES", "service.name=from-attributes,team=a%2Cb");
    let sent = exported(&[attributes, ("OTEL_EXPORTER_OTLP_HEADERS", "x-team=blue")]);
    ["from-attributes", "a,b", "x-team: blue"].into_iter().for_each(|part| assert_has(&sent, part));
    let sent = exported(&[attributes, ("OTEL_SERVICE_NAME", "from-name")]);
    assert!(sent.contains("from-name") && !sent.contains("from-attributes"));
}

#[test]
fn a_slow_collector_times_out_and_ignored_variables_are_named() {
    // The collector answers within the default timeout and the general one, but not the one for traces.
    let collector = Mock::new(|_, _| {
        std::thread::sleep(std::time::Duration::from_secs(5));
        Some(("200 OK", String::new()))
    });
    let project = Project::new("", "");
    let variables = [
        ("OTEL_EXPORTER_OTLP_TIMEOUT", "3600000"),
        ("OTEL_EXPORTER_OTLP_TRACES_TIMEOUT", "50"),
        ("OTEL_BSP_SCHEDULE_DELAY", "10"),
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc"),
    ];
    let server = serve(&project, &collector, &variables);
    eventually(|| server.log.lock().unwrap().contains("can't send traces error=timeout"));
    assert_has(server.log.lock().unwrap(), "`OTEL_EXPORTER_OTLP_PROTOCOL` is ignored");
}
