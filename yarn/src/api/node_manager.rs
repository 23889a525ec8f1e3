//! What an ApplicationMaster asks of NodeManagers.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use millrun::Settings;

use super::messages::{
    Container, Launch, NodeId, NodeToken, Start, StartReply, StartRequest, Token,
};
use super::rpc::{Peer, Service};

/// Another node is as good.
const PATIENCE: Duration = Duration::from_secs(10);

pub struct NodeManagers {
    site: Settings,
    /// The ResourceManager sends each only once.
    tokens: BTreeMap<NodeId, Token>,
}

impl NodeManagers {
    pub fn new(site: &Settings) -> Self {
        Self { site: site.clone(), tokens: BTreeMap::new() }
    }

    pub fn add_tokens(&mut self, tokens: Vec<NodeToken>) {
        self.tokens.extend(tokens.into_iter().map(|it| (it.node, it.token)));
    }

    pub fn start(
        &self,
        Container { node, token, .. }: Container,
        launch: Launch,
    ) -> impl Future<Output = Result<()>> + use<> {
        let peer = self.peer(&node);
        async move {
            let request = StartRequest { start: Start { launch, token } };
            let StartReply { refusals } = peer?.call("startContainers", &request).await?;
            match refusals.first() {
                Some(refusal) => bail!("the NodeManager refuses: {}", refusal.exception.message),
                None => Ok(()),
            }
        }
    }

    fn peer(&self, node: &NodeId) -> Result<Peer> {
        let token =
            self.tokens.get(node).context("the ResourceManager gave no token for its node")?;
        let service = Service {
            role: "NodeManager",
            protocol: "ContainerManagementProtocolPB",
            token: Some(token.clone().into()),
        };
        let mut peer =
            Peer::new(service, vec![format!("{}:{}", node.host, node.port)], &self.site)?;
        peer.patience = PATIENCE;
        Ok(peer)
    }
}
