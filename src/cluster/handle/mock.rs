//! A server on loopback that gives the answers which a real API server gives only when something is wrong.

use std::{net::Ipv4Addr, path::PathBuf, sync::Arc, time::Duration};

use http::{StatusCode, Uri};
use serde_json::Value;
use tokio::net::TcpListener;

use super::Cluster;
use crate::cluster::{Client, ClusterAccess, UserOrigin};

impl Cluster {
    /// Connects to a server that answers each request with the status code and the body that `answer` returns. A body
    /// of `null` stands for an empty one.
    pub(crate) async fn mock(answer: impl Fn(&Uri) -> (u16, Value) + Send + Sync + 'static) -> Arc<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.unwrap();
        let server = Some(format!("http://{}", listener.local_addr().unwrap()));
        let answer = Arc::new(answer);
        let router = axum::Router::new().fallback(move |uri: Uri| {
            let (code, body) = answer(&uri);
            let body = if body.is_null() { String::new() } else { body.to_string() };
            std::future::ready((StatusCode::from_u16(code).unwrap(), body))
        });
        tokio::spawn(async { axum::serve(listener, router).await });
        let cluster = kube::config::Cluster { server, ..Default::default() };
        let origin = UserOrigin { file: PathBuf::new(), user: String::new(), warn: |_| {} };
        let access =
            ClusterAccess::from_kubeconfig(cluster, Default::default(), "default".into(), origin).await.unwrap();
        Self::new(Client::connect(access, Duration::from_secs(30)).unwrap())
    }
}
