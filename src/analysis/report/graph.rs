//! The graph's part of a report: its alerts, its statistics, a drawing of its strongest part, and its convergence.

use std::collections::BTreeMap;
use std::f64::consts::PI;
use std::sync::Arc;

use maud::{Markup, html};
use serde::Serialize;

use super::cells::Rows;
use super::charts::{Plot, coordinate, legend};
use super::markup::{section, table, wide_section};
use crate::diagnostic::table::brief;
use crate::diagnostic::{Diagnostic, abridge_to, count};
use crate::engine::graph::{Scope, stored_graph};
use crate::engine::store::Store;
use crate::graph::{Convergence, Graph, Snapshot, Statistics};
use crate::policy::{Event, Observer, Policy};

const NODES_DRAWN: usize = 30;
const LONGEST_LABEL: usize = 26;
const RADIUS: f64 = 190.0;

fn spectral_gap(value: f64, converged: bool) -> String {
    if converged { brief(value) } else { format!("about {value:.3}: the solver didn't converge") }
}

fn date(time: f64) -> String {
    jiff::Timestamp::from_second(time as i64)
        .map(|it| it.strftime("%F %R UTC").to_string())
        .unwrap_or_default()
}

pub(crate) fn statistics(all: &Statistics) -> Rows {
    let rows = [
        ("observations", all.observations.to_string()),
        ("as of", all.time.map_or("-".to_owned(), date)),
        ("nodes", all.nodes.to_string()),
        ("edges", all.edges.to_string()),
        ("total weight", format!("{:.4}", all.total_weight)),
        ("components", all.components.to_string()),
        ("largest component", all.largest_component.to_string()),
        ("orphans", all.orphans.to_string()),
        ("mean degree", brief(all.mean_degree)),
        ("density", brief(all.density)),
        ("degree entropy", brief(all.degree_entropy)),
        ("mean centrality", brief(all.mean_centrality)),
        ("clustering", brief(all.clustering)),
        ("spectral gap", spectral_gap(all.spectral_gap, all.spectral_gap_converged)),
    ];
    rows.map(|(name, value)| vec![name.to_owned(), value]).into()
}

pub(crate) fn central(all: &Statistics) -> Rows {
    all.centrality.iter().map(|it| vec![it.label.to_string(), format!("{:.4}", it.page_rank)]).collect()
}

pub(crate) fn verdict(convergence: &Convergence) -> String {
    format!("{}, over {}", convergence.status, count(convergence.snapshots, "snapshot"))
}

pub(crate) fn convergence(convergence: &Convergence) -> Rows {
    let Some(figures) = &convergence.figures else { return Vec::new() };
    let condition = |(name, value, bound): (&str, f64, f64)| {
        let shown = spectral_gap(value, name != "spectral gap" || figures.spectral_gap_converged);
        vec![
            if value < bound { "met" } else { "missed" }.to_owned(),
            name.to_owned(),
            shown,
            format!("under {}", brief(bound)),
        ]
    };
    let others = [
        ("variance of clustering", figures.clustering_variance),
        ("nodes an hour", figures.nodes_per_hour),
        ("edges an hour", figures.edges_per_hour),
    ];
    let others =
        others.map(|(name, value)| vec![String::new(), name.to_owned(), brief(value), String::new()]);
    convergence.conditions().into_iter().map(condition).chain(others).collect()
}

/// A stored graph, with the alerts about it that are raised.
#[derive(Serialize)]
pub(crate) struct GraphReport {
    #[serde(skip)]
    graph: Arc<Graph>,
    alerts: Vec<Event>,
}

impl GraphReport {
    /// Returns `None` if the graph is empty. With a policy, only that policy's alerts are listed.
    pub fn read(
        store: &mut dyn Store,
        scope: &Scope,
        policy: Option<&Policy>,
    ) -> Result<Option<Self>, Diagnostic> {
        let mut graph = stored_graph(store, scope, policy.map(Policy::graph_settings))?;
        if graph.node_count() == 0 {
            return Ok(None);
        }
        let mut raised = std::mem::take(&mut graph.ledger.raised);
        raised.retain(|name| {
            policy.is_none_or(|policy| policy.observing().any(|it| it.keyword == "alert" && it.name == *name))
        });
        // The store keeps only the names of alerts. Raising them again on this copy gives their reasons and advice.
        let mut graph = Arc::new(graph);
        let events = match policy.filter(|_| !raised.is_empty()) {
            Some(policy) => Observer::new(policy).alerts(&mut graph)?,
            None => Vec::new(),
        };
        let alert = |name: String| {
            let event = events.iter().find(|event| event.name == name).cloned();
            event.unwrap_or_else(|| Event { name, event: "raised".to_owned(), ..Event::default() })
        };
        Ok(Some(Self { graph, alerts: raised.into_iter().map(alert).collect() }))
    }

    pub(super) fn observations(&self) -> usize {
        self.graph.ledger.observations as usize
    }

    pub(super) fn alert_rows(&self) -> Rows {
        let row = |alert: &Event| {
            let details: Vec<&str> =
                [&alert.reason, &alert.advice].into_iter().filter_map(Option::as_deref).collect();
            let severity = alert.severity.clone().unwrap_or_default();
            vec![alert.event.clone(), alert.name.clone(), severity, details.join("; ")]
        };
        self.alerts.iter().map(row).collect()
    }

    pub(super) fn sections(&self) -> Markup {
        let (figures, history) = (self.graph.statistics(), self.graph.convergence(usize::MAX));
        let size = nodes_and_edges(&history.series, |it| [it.nodes as f64, it.edges as f64]);
        let churn = nodes_and_edges(&history.series, |it| [it.node_churn as f64, it.edge_churn as f64]);
        html! {
            @if !self.alerts.is_empty() {
                (wide_section("The graph's alerts", table(&self.alert_rows())))
            }
            (section("The graph's strongest part", drawing(&self.graph)))
            (section("The graph", table(&statistics(&figures))))
            (section("Its size over time", size))
            (section("Its churn over time", churn))
            (section(&format!("Convergence: {}", verdict(&history)), table(&convergence(&history))))
            (section("Most central, by PageRank", table(&central(&figures))))
        }
    }
}

/// Plots one figure for nodes and one for edges, over the time that the snapshots span.
fn nodes_and_edges(snapshots: &[Snapshot], values: fn(&Snapshot) -> [f64; 2]) -> Markup {
    let [first, .., last] = snapshots else { return html! { p { "Not enough history." } } };
    let highest = snapshots.iter().flat_map(values).fold(0.0, f64::max);
    let plot = Plot::new((0.0, highest));
    let points = |series: usize| {
        snapshots
            .iter()
            .map(move |it| ((it.time - first.time) / (last.time - first.time), values(it)[series]))
    };
    let lines = html! { (plot.line(points(0), "trend c0")) (plot.line(points(1), "trend c1")) };
    html! { (legend(["nodes", "edges"])) (plot.render([&date(first.time), &date(last.time)], lines)) }
}

/// Draws the nodes on a circle, so that no label can cover another. Connected nodes are placed side by side.
fn drawing(graph: &Graph) -> Markup {
    let (nodes, edges) = graph.strongest_part(NODES_DRAWN);
    let angle = |node| {
        2.0 * PI * nodes.iter().position(|it| *it == node).unwrap_or(0) as f64 / nodes.len() as f64 - PI / 2.0
    };
    let point =
        |node, radius: f64| format!("{:.1} {:.1}", radius * angle(node).cos(), radius * angle(node).sin());
    let curve = |source, target| {
        let (end, control) = (RADIUS - 7.0, RADIUS * 0.45);
        format!(
            "M{}C{} {} {}",
            point(source, end),
            point(source, control),
            point(target, control),
            point(target, end)
        )
    };
    let label = |node| graph.node(node).map_or("", |it| &*it.label);
    // Parallel edges are drawn as one, with the sum of their weights.
    let mut merged = BTreeMap::<_, (f64, usize)>::new();
    for (index, edge) in edges.into_iter().filter_map(|index| Some((index, graph.edge(index)?))) {
        let (weight, relations) = merged.entry(graph.ends(index)).or_default();
        (*weight, *relations) = (*weight + graph.weight(edge), *relations + 1);
    }
    let heaviest = merged.values().map(|(weight, _)| *weight).fold(f64::MIN_POSITIVE, f64::max);
    html! {
        svg.graph viewBox="-400 -400 800 800" role="img" {
            marker id="arrow" viewBox="0 0 8 8" refX="8" refY="4" markerWidth="8" markerHeight="8"
                markerUnits="userSpaceOnUse" orient="auto" { path d="M0 0L8 4L0 8z" {} }
            @for ((source, target), (weight, relations)) in merged {
                path.edge stroke-width=(coordinate(0.5 + 4.5 * weight / heaviest)) marker-end="url(#arrow)"
                    d=(curve(source, target)) {
                    title {
                        (label(source)) " -> " (label(target)) ": " (count(relations, "relation"))
                        (format!(", weight {weight:.2}"))
                    }
                }
            }
            @for node in nodes.iter().copied() {
                @let degrees = angle(node).to_degrees();
                @let short_label = abridge_to(label(node), LONGEST_LABEL);
                g transform=(format!("rotate({degrees:.1}) translate({RADIUS})")) {
                    title { (label(node)) }
                    circle.c0 r="5" {}
                    // Labels on the left half are rotated, so that none is upside down.
                    @if degrees > 90.0 {
                        text x="-10" y="4" text-anchor="end" transform="rotate(180)" { (short_label) }
                    } @else {
                        text x="10" y="4" { (short_label) }
                    }
                }
            }
        }
    }
}
