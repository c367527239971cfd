//! As much of an OCI registry as Helm needs to pull one chart, on loopback.

use std::{
    io::{BufRead, BufReader, Write},
    net::{Ipv4Addr, TcpListener},
    thread,
};

use serde_json::json;
use sha2::{Digest, Sha256};

const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";

fn digest(bytes: &[u8]) -> String {
    format!("sha256:{:x}", Sha256::digest(bytes))
}

/// Serves a packaged chart as `web` 1.0.0, and returns its `oci://` address.
pub fn serve(chart: Vec<u8>) -> String {
    let config = json!({"apiVersion": "v2", "name": "web", "version": "1.0.0"}).to_string().into_bytes();
    let describe = |kind: &str, blob: &[u8]| json!({"mediaType": kind, "digest": digest(blob), "size": blob.len()});
    let manifest = json!({
        "schemaVersion": 2, "mediaType": MANIFEST,
        "config": describe("application/vnd.cncf.helm.config.v1+json", &config),
        "layers": [describe("application/vnd.cncf.helm.chart.content.v1.tar+gzip", &chart)],
    });
    let manifest = manifest.to_string().into_bytes();
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let address = listener.local_addr().unwrap();
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let request = lines.take_while(|line| !line.is_empty()).collect::<String>();
            let blob = [&config, &chart].into_iter().find(|blob| request.contains(&digest(blob)));
            let (kind, body) = blob.map_or((MANIFEST, &manifest), |blob| ("application/octet-stream", blob));
            let head = format!(
                "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Type: {kind}\r\nContent-Length: {}\r\n\
                 Docker-Content-Digest: {}\r\n\r\n",
                body.len(),
                digest(body),
            );
            let body = if request.starts_with("HEAD ") { &[][..] } else { body };
            // A client that has gone reports its own error.
            let _ = stream.write_all(&[head.as_bytes(), body].concat());
        }
    });
    format!("oci://{address}/charts/web")
}
