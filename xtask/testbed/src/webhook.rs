//! A real mutating admission webhook on loopback.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::{Cluster, eventually};

const PROBE: &str = "webhook-probe";

/// Mutates the ConfigMaps and Deployments of one namespace, and fails closed.
pub struct Webhook(Arc<Handler>);

struct Handler {
    mutate: Box<dyn Fn(&Value) -> Value + Send + Sync>,
    probed: AtomicBool,
    down: AtomicBool,
}

impl Webhook {
    /// `mutate` turns an admission request (`operation`, `object`, …) into a JSON patch.
    /// Returns once the API server calls it.
    pub fn start(cluster: &Cluster, namespace: &str, mutate: impl Fn(&Value) -> Value + Send + Sync + 'static) -> Self {
        let handler = Arc::new(Handler { mutate: Box::new(mutate), probed: false.into(), down: false.into() });
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).expect("loopback has a free port");
        let address = listener.local_addr().expect("the listener is bound");
        let tls = cluster.certificate().server_config();
        let shared_handler = handler.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let tls = tls.clone();
                let handler = shared_handler.clone();
                thread::spawn(move || handler.serve(tls, stream));
            }
        });
        let registration = json!({"metadata": {"name": namespace}, "webhooks": [{
            "name": "mutate.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None", "timeoutSeconds": 30,
            "clientConfig": {
                "url": format!("https://{address}/"), "caBundle": BASE64_STANDARD.encode(&cluster.certificate().pem),
            },
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
            "rules": [{"operations": ["CREATE", "UPDATE"], "apiGroups": ["", "apps"], "apiVersions": ["v1"],
                       "resources": ["configmaps", "deployments"]}],
        }]});
        cluster.post("/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations", &registration).success();
        eventually("the API server calls the webhook", || {
            let path = format!("/api/v1/namespaces/{namespace}/configmaps?dryRun=All");
            cluster.post(&path, &json!({"metadata": {"name": PROBE}}));
            handler.probed.load(Ordering::SeqCst)
        });
        Self(handler)
    }

    /// While it is down it hangs up on every request.
    pub fn set_down(&self, down: bool) {
        self.0.down.store(down, Ordering::SeqCst);
    }
}

impl Handler {
    fn serve(&self, tls: Arc<rustls::ServerConfig>, stream: TcpStream) -> io::Result<()> {
        stream.set_nodelay(true)?;
        let connection = rustls::ServerConnection::new(tls).map_err(io::Error::other)?;
        let mut stream = BufReader::new(rustls::StreamOwned::new(connection, stream));
        loop {
            let review: Value = serde_json::from_slice(&read_body(&mut stream)?)?;
            if self.down.load(Ordering::SeqCst) {
                return Ok(());
            }
            let body = self.answer(&review["request"]).to_string();
            let head = format!("HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: {}", body.len());
            stream.get_mut().write_all(format!("{head}\r\n\r\n{body}").as_bytes())?;
        }
    }

    fn answer(&self, request: &Value) -> Value {
        let patch = if request["name"] == PROBE {
            self.probed.store(true, Ordering::SeqCst);
            json!([])
        } else {
            (self.mutate)(request)
        };
        json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": {
            "uid": request["uid"], "allowed": true,
            "patchType": "JSONPatch", "patch": BASE64_STANDARD.encode(patch.to_string()),
        }})
    }
}

/// The only client is the API server, which always sends a length.
fn read_body(stream: &mut impl BufRead) -> io::Result<Vec<u8>> {
    let mut length = 0;
    for line in stream.by_ref().lines() {
        let line = line?.to_ascii_lowercase();
        if line.is_empty() {
            break;
        }
        if let Some(value) = line.strip_prefix("content-length:") {
            length = value.trim().parse().map_err(io::Error::other)?;
        }
    }
    let mut body = Vec::new();
    stream.take(length).read_to_end(&mut body)?;
    Ok(body)
}
