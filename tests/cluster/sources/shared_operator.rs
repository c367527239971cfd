//! The operator that these tests share. It runs only while one of them does, because their configs go on polling every
//! second, which would slow all later tests down.

use std::sync::LazyLock;

use parking_lot::Mutex;
use testbed::{Cluster, Kubelet, Operator};

static SHARED: LazyLock<(Operator, Kubelet)> = LazyLock::new(|| {
    let cluster = Cluster::builder().controllers().start();
    (super::builder(&cluster).trust_all().start(), Kubelet::start(&cluster, 1))
});

/// How many threads use the operator. It is `None` while the operator is stopped.
static USERS: Mutex<Option<usize>> = Mutex::new(Some(0));

/// Each test has a thread of its own, and this lasts as long as that thread.
struct User;

impl User {
    fn new() -> Self {
        let operator = &SHARED.0;
        let mut users = USERS.lock();
        if users.is_none() {
            operator.restart();
        }
        *users = Some(users.unwrap_or(0) + 1);
        Self
    }
}

impl Drop for User {
    fn drop(&mut self) {
        let mut users = USERS.lock();
        *users = users.map(|count| count - 1).filter(|count| *count > 0);
        if users.is_none() {
            SHARED.0.kill();
        }
    }
}

/// Trusts every namespace, on a cluster with the real controllers and one simulated node.
pub fn operator() -> &'static Operator {
    thread_local!(static USER: User = User::new());
    USER.with(|_| &SHARED.0)
}
