//! static_pods
