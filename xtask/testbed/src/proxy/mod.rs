//! A proxy on loopback that injects faults between the operator and the real API server.
//!
//! It makes up no object: a request is refused, lost or held, or the real server answers it.

mod call;
mod connection;
mod relay;

use std::collections::BTreeSet;
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use parking_lot::Mutex;

pub use self::call::ProxiedRequest;
use crate::{Client, Cluster};

/// What happens to a request instead of the usual.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// 429, with `Retry-After`.
    Throttle { seconds: u64 },
    /// 500.
    ServerError,
    /// 403, as from a server that has yet to load its roles.
    Forbidden,
    /// The connection is reset, and the server never sees the request.
    Reset,
    /// No reply ever comes, and the server never sees the request.
    Hang,
    /// The server carries the request out, and then the connection is reset.
    ResetAfterwards,
    /// The server carries the request out, and no reply ever comes.
    HangAfterwards,
    /// The request waits until [`Proxy::release`], and then goes on to the server as it is.
    Hold,
    /// A watch is opened, and then delivers nothing and never ends.
    Silence,
    /// A watch that resumes gets the 410 event that the server sends once it has forgotten that version.
    Expire,
}

type Rule = Box<dyn FnMut(&ProxiedRequest) -> Option<Fault> + Send>;

/// Forwards everything until it is given a rule. It stops listening when dropped.
pub struct Proxy {
    port: u16,
    shared: Arc<ProxyState>,
}

struct ProxyState {
    upstream: Client,
    rule: Mutex<Option<Rule>>,
    calls: Mutex<Vec<ProxiedRequest>>,
    watches: Mutex<Vec<Arc<OpenWatch>>>,
    stopped: AtomicBool,
    released: AtomicBool,
}

struct OpenWatch {
    socket: TcpStream,
    silent: AtomicBool,
}

impl Proxy {
    /// Starts a proxy that serves the cluster's own certificate and passes its clients' credentials on.
    pub fn start(cluster: &Cluster) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).expect("a port on loopback is free");
        let port = listener.local_addr().expect("a listener has an address").port();
        let shared = Arc::new(ProxyState {
            // The proxy has its own connection pool, so that a fault cannot break a connection that the test itself uses.
            upstream: Client::new(&cluster.url(), &cluster.certificate().pem, ""),
            rule: Mutex::default(),
            calls: Mutex::default(),
            watches: Mutex::default(),
            stopped: AtomicBool::new(false),
            released: AtomicBool::new(false),
        });
        let tls = cluster.certificate().server_config();
        let state = shared.clone();
        thread::spawn(move || {
            for socket in listener.incoming().flatten().take_while(|_| !state.stopped.load(Ordering::SeqCst)) {
                let tls = tls.clone();
                let state = state.clone();
                thread::spawn(move || relay::serve(&state, socket, tls));
            }
        });
        Self { port, shared }
    }

    pub fn url(&self) -> String {
        format!("https://127.0.0.1:{}", self.port)
    }

    /// From now on the rule decides the fate of each request, one at a time and in order of arrival.
    pub fn inject(&self, rule: impl FnMut(&ProxiedRequest) -> Option<Fault> + Send + 'static) {
        *self.shared.rule.lock() = Some(Box::new(rule));
    }

    /// Gives a share of the requests one of these faults. The same seed picks the same positions.
    pub fn inject_at_random(&self, seed: u64, share: f64, faults: &'static [Fault]) {
        let mut random = fastrand::Rng::with_seed(seed);
        self.inject(move |_| {
            let fault = *random.choice(faults)?;
            (random.f64() < share).then_some(fault)
        });
    }

    /// From now on no watch can resume until its collection has been listed again, as after a compaction.
    pub fn expire_watches(&self) {
        let mut listed = BTreeSet::new();
        self.inject(move |call| {
            if call.is_list() {
                listed.insert(call.path.clone());
            }
            (call.resumes_from.is_some() && !listed.contains(&call.path)).then_some(Fault::Expire)
        });
        self.cut_watches();
    }

    /// Forwards new requests again. What hangs or is silent stays so, as behind a firewall that lost its state.
    pub fn clear_rule(&self) {
        *self.shared.rule.lock() = None;
    }

    /// Lets the held requests go on, and holds none from now on.
    pub fn release(&self) {
        self.shared.released.store(true, Ordering::SeqCst);
    }

    /// Breaks the connection of every open watch. Returns how many there were, not counting those whose client had gone.
    pub fn cut_watches(&self) -> usize {
        self.shared.watches.lock().iter().filter(|watch| watch.socket.shutdown(Shutdown::Both).is_ok()).count()
    }

    /// Every open watch stays open, and delivers nothing more.
    pub fn silence_watches(&self) {
        for watch in self.shared.watches.lock().iter() {
            watch.silent.store(true, Ordering::SeqCst);
        }
    }

    /// Returns every request so far, in order of arrival.
    pub fn calls(&self) -> Vec<ProxiedRequest> {
        self.shared.calls.lock().clone()
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.shared.stopped.store(true, Ordering::SeqCst);
        // Wakes the listener, which then sees that it is stopped.
        let _ = TcpStream::connect((Ipv4Addr::LOCALHOST, self.port));
    }
}
