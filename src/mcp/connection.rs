//! The SDK's transport over stdin and stdout, with an end that running calls can see.

use std::io;

use rmcp::{
    RoleServer,
    model::{ClientJsonRpcMessage, ClientRequest, CustomRequest, GetMeta, ProtocolVersion, ServerJsonRpcMessage},
    transport::{Transport, async_rw::AsyncRwTransport},
};
use tokio::io::{Stdin, Stdout, stdin, stdout};
use tokio_util::sync::CancellationToken;

pub struct Connection {
    transport: AsyncRwTransport<RoleServer, Stdin, Stdout>,
    closing: CancellationToken,
}

impl Connection {
    /// The end of stdin cancels `closing`, and `closing` ends the input.
    pub fn stdio(closing: CancellationToken) -> Self {
        Self { transport: AsyncRwTransport::new_server(stdin(), stdout()), closing }
    }
}

impl Transport<RoleServer> for Connection {
    type Error = io::Error;

    fn send(&mut self, message: ServerJsonRpcMessage) -> impl Future<Output = io::Result<()>> + Send + 'static {
        self.transport.send(message)
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        let mut message = self.closing.run_until_cancelled(self.transport.receive()).await.flatten();
        match &mut message {
            Some(ClientJsonRpcMessage::Request(envelope)) => disown_bare_discovery(&mut envelope.request),
            Some(_) => {}
            None => self.closing.cancel(),
        }
        message
    }

    async fn close(&mut self) -> io::Result<()> {
        self.transport.close().await
    }
}

/// The SDK would call its parameters invalid. "No such method" is what makes a client go on to `initialize`.
fn disown_bare_discovery(request: &mut ClientRequest) {
    if matches!(request, ClientRequest::DiscoverRequest(_))
        && !request.get_meta().missing_required_keys(&ProtocolVersion::V_2026_07_28).is_empty()
    {
        *request = ClientRequest::CustomRequest(CustomRequest::new(request.method(), None));
    }
}
