//! Every integration test, in one binary so that it is linked once.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "a test fails by panicking")]

mod agent;
mod analysis;
mod certificates;
mod checker;
mod commands;
mod connections;
mod context;
mod durability;
mod floors;
mod foresight;
mod formats;
mod generator;
mod graph;
mod graph_files;
mod inputs;
mod interview;
mod journal;
mod language;
mod learning;
mod library;
mod limits;
mod loading;
mod masks;
mod misreads;
mod mock;
mod model_client;
mod operating;
mod pipeline;
mod plugins;
mod postgres;
mod real_data;
mod released;
mod reports;
mod rhai_idioms;
mod schemas;
mod served;
mod server;
mod settings_files;
mod support;
mod tables;
mod telemetry;
mod tiers;
mod transcripts;
mod words;
