//! Sending messages to the editor, and turning its requests into calls.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicI32, Ordering};

use lsp_server::{ErrorCode, Message, Notification, Request, RequestId, Response};
use lsp_types::{ClientCapabilities, MessageType, ShowMessageParams, notification, request};
use serde_json::{Value as Json, json};

/// The error is a message for the user.
pub(super) type Answer<T> = Result<T, String>;

pub(super) struct Client {
    send: Box<dyn Fn(Message) + Send + Sync>,
    capabilities: ClientCapabilities,
    next_id: AtomicI32,
}

impl Client {
    pub fn new(send: impl Fn(Message) + Send + Sync + 'static, capabilities: ClientCapabilities) -> Self {
        Self { send: Box::new(send), capabilities, next_id: AtomicI32::new(0) }
    }

    pub fn send(&self, message: impl Into<Message>) {
        (self.send)(message.into());
    }

    pub fn notify<N: notification::Notification>(&self, params: N::Params) {
        self.send(Notification::new(N::METHOD.to_owned(), params));
    }

    pub fn show(&self, typ: MessageType, message: String) {
        self.notify::<notification::ShowMessage>(ShowMessageParams { typ, message });
    }

    /// Sends a request whose answer isn't needed.
    fn ask<R: request::Request>(&self, params: Json) {
        let id = RequestId::from(self.next_id.fetch_add(1, Ordering::Relaxed));
        self.send(Request::new(id, R::METHOD.to_owned(), params));
    }

    /// Asks to be told of files that change outside the editor.
    pub fn watch_files(&self) {
        let watching = self.capabilities.workspace.as_ref().and_then(|it| it.did_change_watched_files);
        if watching.is_some_and(|it| it.dynamic_registration == Some(true)) {
            let options = json!({"watchers": [{"globPattern": "**/*.{rhai,yaml,yml,json,csv,tsv}"}]});
            let method = "workspace/didChangeWatchedFiles";
            let registration = json!({"id": "files", "method": method, "registerOptions": options});
            self.ask::<request::RegisterCapability>(json!({"registrations": [registration]}));
        }
    }

    /// Says that the inlay hints and the code lenses of every file may have changed.
    pub fn refresh(&self) {
        let Some(workspace) = &self.capabilities.workspace else { return };
        if workspace.inlay_hint.as_ref().is_some_and(|it| it.refresh_support == Some(true)) {
            self.ask::<request::InlayHintRefreshRequest>(Json::Null);
        }
        if workspace.code_lens.as_ref().is_some_and(|it| it.refresh_support == Some(true)) {
            self.ask::<request::CodeLensRefresh>(Json::Null);
        }
    }

    /// Answers the request with `handler` if it is an `R`. Otherwise gives it back.
    pub fn answer<R: request::Request>(
        &self,
        request: Request,
        handler: impl FnOnce(R::Params) -> Answer<R::Result>,
    ) -> Option<Request> {
        if request.method != R::METHOD {
            return Some(request);
        }
        let Request { id, params, .. } = request;
        let answer = serde_json::from_value(params).map(|params| surviving(|| handler(params)));
        match answer {
            Ok(Some(Ok(result))) => self.send(Response::new_ok(id, result)),
            Ok(Some(Err(message))) => self.refuse(id, ErrorCode::RequestFailed, message),
            Ok(None) => self.refuse(id, ErrorCode::InternalError, FAULT),
            Err(error) => self.refuse(id, ErrorCode::InvalidParams, error.to_string()),
        }
        None
    }

    pub fn refuse(&self, id: RequestId, code: ErrorCode, message: impl Into<String>) {
        self.send(Response::new_err(id, code as i32, message.into()));
    }
}

pub(super) const FAULT: &str =
    "Outweigh's language server has met a fault of its own, which its log describes";

/// Gives `None` if `work` panics. A fault of ours must not take the other features away for the rest of a session.
pub(super) fn surviving<T>(work: impl FnOnce() -> T) -> Option<T> {
    catch_unwind(AssertUnwindSafe(work)).ok()
}
