//! The language server.
//!
//! Two threads each keep their own picture of the workspace, from the same notifications. The main thread answers what
//! is asked while one types, which needs only the type checker. The other loads whole policies and runs cases, so
//! that a completion never waits for those.

mod actions;
mod cases;
mod completion;
mod describe;
mod diagnostics;
mod discovery;
mod documents;
mod navigation;
mod positions;
mod project;
mod protocol;
mod rename;
mod schemas;
mod server;
#[cfg(test)]
mod tests;
mod workspace;
mod yaml;

use std::path::PathBuf;
use std::sync::mpsc;

use lsp_server::{Connection, ErrorCode, Message, Response};
use lsp_types::InitializeParams;
use serde_json::{Value as Json, json};

use self::protocol::Client;
use self::server::{Background, Foreground};
use self::workspace::Workspace;
use crate::data::document::normalize;
use crate::diagnostic::Diagnostic;

/// As much as the main thread has, which the passes that don't grow their own stack rely on.
const STACK_BYTES: usize = 8 << 20;

fn failure(cause: impl ToString) -> Diagnostic {
    Diagnostic::error("lsp", cause.to_string())
}

/// Serves one editor over standard input and output, until it exits. Plugins are loaded only for the policies
/// under `trusted`, or in the editor's folders if the editor says that it trusts those.
pub(crate) fn serve(trusted: &[PathBuf]) -> Result<(), Diagnostic> {
    let (connection, io_threads) = Connection::stdio();
    let (id, params) = connection.initialize_start().map_err(failure)?;
    let params: InitializeParams = serde_json::from_value(params).map_err(failure)?;
    let info = json!({"name": "outweigh", "version": env!("CARGO_PKG_VERSION")});
    connection
        .initialize_finish(id, json!({"capabilities": capabilities(), "serverInfo": info}))
        .map_err(failure)?;

    let trusted: Vec<PathBuf> =
        trusted.iter().flat_map(std::path::absolute).map(|folder| normalize(&folder)).collect();
    let sender = connection.sender.clone();
    let client = Client::new(move |message| drop(sender.send(message)), params.capabilities.clone());
    client.watch_files();
    let (queue, queued) = mpsc::channel();
    let was_shut_down = std::thread::scope(|scope| {
        let background = || Background::new(Workspace::new(&params, &trusted), &client).run(queued);
        std::thread::Builder::new()
            .stack_size(STACK_BYTES)
            .spawn_scoped(scope, background)
            .map_err(failure)?;
        let mut foreground = Foreground::new(Workspace::new(&params, &trusted), &client, queue);
        let mut is_shut_down = false;
        for message in &connection.receiver {
            match message {
                Message::Notification(notification) if notification.method == "exit" => break,
                Message::Request(request) if is_shut_down => {
                    let refusal = "the server has been shut down".to_owned();
                    client.send(Response::new_err(request.id, ErrorCode::InvalidRequest as i32, refusal));
                }
                Message::Request(request) if request.method == "shutdown" => {
                    is_shut_down = true;
                    client.send(Response::new_ok(request.id, ()));
                }
                message => foreground.handle(message),
            }
        }
        Ok::<_, Diagnostic>(is_shut_down)
    })?;
    // The thread that writes ends once every sender is gone.
    drop((client, connection));
    io_threads.join().map_err(failure)?;
    if was_shut_down { Ok(()) } else { Err(failure("the editor left without asking for a shutdown")) }
}

fn capabilities() -> Json {
    json!({
        "positionEncoding": "utf-16",
        "textDocumentSync": {"openClose": true, "change": lsp_types::TextDocumentSyncKind::INCREMENTAL, "save": true},
        "completionProvider": {"triggerCharacters": [".", "\""]},
        "hoverProvider": true,
        "definitionProvider": true,
        "referencesProvider": true,
        "documentSymbolProvider": true,
        "renameProvider": {"prepareProvider": true},
        "codeActionProvider": true,
        "codeLensProvider": {},
        "inlayHintProvider": true,
        "documentFormattingProvider": true,
        "executeCommandProvider": {"commands": [cases::LIST, cases::RUN, cases::SELECT]},
        "workspace": {"workspaceFolders": {"supported": true, "changeNotifications": true}},
    })
}
