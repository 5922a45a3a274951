//! Which thread handles each message, and with what.

use std::collections::VecDeque;
use std::sync::mpsc::{Receiver, Sender};

use lsp_server::{ErrorCode, Message, Request};
use lsp_types::MessageType;
use lsp_types::request::{self, Request as _};

use super::cases::Cases;
use super::diagnostics::Diagnostics;
use super::protocol::{Client, FAULT, surviving};
use super::workspace::Workspace;
use super::{actions, completion, navigation, rename};

pub(super) struct Foreground<'a> {
    workspace: Workspace,
    client: &'a Client,
    background: Sender<Message>,
}

impl<'a> Foreground<'a> {
    pub fn new(workspace: Workspace, client: &'a Client, background: Sender<Message>) -> Self {
        Self { workspace, client, background }
    }

    pub fn handle(&mut self, message: Message) {
        let passed_on = match message {
            Message::Request(request) => self.answer(request).map(Message::from),
            Message::Notification(notification) => {
                self.workspace.apply(&notification).map(|_| notification.into())
            }
            Message::Response(_) => None,
        };
        // The other thread ends only after this one.
        passed_on.into_iter().for_each(|message| drop(self.background.send(message)));
    }

    fn answer(&mut self, request: Request) -> Option<Request> {
        let (client, it) = (self.client, &mut self.workspace);
        let request =
            client.answer::<request::Completion>(request, |params| Ok(completion::complete(it, &params)))?;
        let request =
            client.answer::<request::HoverRequest>(request, |params| Ok(navigation::hover(it, &params)))?;
        let request = client
            .answer::<request::GotoDefinition>(request, |params| Ok(navigation::definition(it, &params)))?;
        let request = client
            .answer::<request::References>(request, |params| Ok(navigation::references(it, &params)))?;
        let request = client.answer::<request::DocumentSymbolRequest>(request, |params| {
            Ok(navigation::outline(it, &params))
        })?;
        let request =
            client.answer::<request::PrepareRenameRequest>(request, |params| rename::prepare(it, &params))?;
        client.answer::<request::Formatting>(request, |params| Ok(actions::format(it, &params)))
    }
}

pub(super) struct Background<'a> {
    workspace: Workspace,
    client: &'a Client,
    diagnostics: Diagnostics,
    cases: Cases,
}

impl<'a> Background<'a> {
    pub fn new(workspace: Workspace, client: &'a Client) -> Self {
        Self { workspace, client, diagnostics: Diagnostics::default(), cases: Cases::default() }
    }

    /// Handles messages until the foreground ends. Edits that are waiting are all applied before anything is checked.
    pub fn run(mut self, queue: Receiver<Message>) {
        let mut waiting = VecDeque::new();
        loop {
            waiting.extend(queue.try_iter());
            match waiting.pop_front() {
                Some(Message::Request(request)) => {
                    let is_outdated = waiting.iter().any(is_edit) && is_repeated_after_edits(&request);
                    if is_outdated {
                        self.client.refuse(request.id, ErrorCode::ContentModified, "the text has changed");
                    } else if let Some(Request { id, method, .. }) = self.answer(request) {
                        self.client.refuse(
                            id,
                            ErrorCode::MethodNotFound,
                            format!("`{method}` isn't supported"),
                        );
                    }
                }
                Some(Message::Notification(notification)) => {
                    self.diagnostics.invalidate(self.workspace.apply(&notification).unwrap_or_default());
                }
                Some(Message::Response(_)) => {}
                None if self.check() => {}
                None => match queue.recv() {
                    Ok(message) => waiting.push_back(message),
                    Err(_) => return,
                },
            }
        }
    }

    /// Does the next step of checking. Returns false if everything has been checked.
    fn check(&mut self) -> bool {
        let had_work = surviving(|| self.diagnostics.step(&mut self.workspace, self.client));
        match had_work {
            None => self.client.show(MessageType::ERROR, FAULT.to_owned()),
            Some(true) if self.diagnostics.is_current() && self.cases.is_any_selected() => {
                self.client.refresh()
            }
            Some(_) => {}
        }
        had_work != Some(false)
    }

    fn answer(&mut self, request: Request) -> Option<Request> {
        while request.method == request::CodeActionRequest::METHOD && self.check() {}
        let Self { workspace: it, client, diagnostics, cases } = self;
        let request = client.answer::<request::CodeActionRequest>(request, |params| {
            Ok(Some([actions::quick_fixes(it, diagnostics, &params), cases.actions(it, &params)].concat()))
        })?;
        let request = client
            .answer::<request::CodeLensRequest>(request, |params| Ok(Some(cases.lenses(it, &params))))?;
        let request =
            client.answer::<request::InlayHintRequest>(request, |params| Ok(cases.hints(it, &params)))?;
        let request =
            client.answer::<request::ExecuteCommand>(request, |params| cases.execute(it, client, params))?;
        client.answer::<request::Rename>(request, |params| rename::rename(it, &params))
    }
}

fn is_edit(message: &Message) -> bool {
    matches!(message, Message::Notification(it) if it.method == "textDocument/didChange")
}

fn is_repeated_after_edits(request: &Request) -> bool {
    [request::InlayHintRequest::METHOD, request::CodeActionRequest::METHOD].contains(&request.method.as_str())
}
