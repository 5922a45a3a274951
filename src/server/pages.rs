//! The workbench's files, which are built into the command.

use axum::http::{Uri, header};
use axum::response::IntoResponse;
use include_dir::{Dir, include_dir};

use super::reply::{ApiError, Reply};

static FILES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/src/server/workbench");
const SECURITY: &str = "default-src 'self'; frame-ancestors 'none'; base-uri 'none'; form-action 'none'";

pub(super) async fn index() -> Reply {
    file("index.html")
}

pub(super) async fn asset(uri: Uri) -> Reply {
    file(uri.path().trim_start_matches("/workbench/"))
}

fn file(name: &str) -> Reply {
    let text = match name {
        "report.css" => Some(crate::analysis::report::STYLE),
        _ => FILES.get_file(name).and_then(|file| file.contents_utf8()),
    };
    let media = match name.rsplit('.').next() {
        Some("css") => "text/css; charset=utf-8",
        Some("js") => "text/javascript; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/html; charset=utf-8",
    };
    let headers = [
        (header::CONTENT_TYPE, media),
        (header::CONTENT_SECURITY_POLICY, SECURITY),
        (header::CACHE_CONTROL, "no-cache"),
    ];
    Ok((headers, text.ok_or_else(|| ApiError::new("unknown-route", "the workbench has no such file"))?)
        .into_response())
}
