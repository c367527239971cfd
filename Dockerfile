# Any image with Rust, a C compiler and static glibc will do.
ARG BUILDER=rust:1.95-slim-bookworm
# For the target `renderer`. Any Debian will do.
ARG RUNTIME=debian:13-slim

FROM ${BUILDER} AS build
WORKDIR /src
COPY . .
# Naming the target keeps crt-static away from build scripts and procedural macros, which cannot be static.
RUN target="$(rustc --print host-tuple)" \
    && RUSTFLAGS="-C target-feature=+crt-static" \
       cargo build --release --locked --package desiredconfig --target "$target" \
    && cp "target/$target/release/desiredconfig" /desiredconfig

# The makers' own releases, at the versions that the tests pin.
FROM ${RUNTIME} AS programs
RUN apt-get update && apt-get install --yes --no-install-recommends ca-certificates curl
WORKDIR /programs
RUN set -eu; \
    arch="$(dpkg --print-architecture)"; \
    case "$arch" in \
      amd64) helm=97dbeb971be4ac4b27e3839976d9564c0fb35c6f3b1da89dd1e292d236af4096; \
             kustomize=029a7f0f4e1932c52a0476cf02a0fd855c0bb85694b82c338fc648dcb53a819d; \
             sops=620a9d7e3352ababeca6908cea24a6e8b14ce89a448ddbd3f94f1ef3398f470a; \
             cosign=10dab2fd2170b5aa0d5c0673a9a2793304960220b314f6a873bf39c2f08287aa ;; \
      arm64) helm=1f8de130dfbd04de64978e7b852a7a547be1404956a366608276d2520b678670; \
             kustomize=0953ea3e476f66d6ddfcd911d750f5167b9365aa9491b2326398e289fef2c142; \
             sops=19576fb1734dbf8fb77eda0cf0f3a2218f99bf4d33b814318e5e10d6babb9820; \
             cosign=c12fc6150195758ec0b1aeb1aade3381a1d3a299584982b66543f22bab04535b ;; \
      *) echo "no programs are pinned for $arch" >&2; exit 1 ;; \
    esac; \
    get() { curl --fail --silent --show-error --location --retry 3 --output "$1" "$3"; echo "$2  $1" | sha256sum --check; }; \
    get /tmp/helm.tgz "$helm" "https://get.helm.sh/helm-v4.2.0-linux-$arch.tar.gz"; \
    get /tmp/kustomize.tgz "$kustomize" \
      "https://github.com/kubernetes-sigs/kustomize/releases/download/kustomize/v5.8.1/kustomize_v5.8.1_linux_$arch.tar.gz"; \
    get sops "$sops" "https://github.com/getsops/sops/releases/download/v3.13.1/sops-v3.13.1.linux.$arch"; \
    get cosign "$cosign" "https://github.com/sigstore/cosign/releases/download/v3.0.4/cosign-linux-$arch"; \
    tar --extract --no-same-owner --file /tmp/helm.tgz --strip-components 1 "linux-$arch/helm"; \
    tar --extract --no-same-owner --file /tmp/kustomize.tgz kustomize; \
    chmod 755 helm kustomize sops cosign

FROM ${RUNTIME} AS renderer
LABEL org.opencontainers.image.title="desiredconfig-renderer"
# git, gpg and ssh follow Debian's signed security updates. ssh refuses to run as a user who has no name.
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends ca-certificates git gpg openssh-client \
    && rm -rf /var/lib/apt/lists/* \
    && echo "renderer:x:65532:65532::/nonexistent:/usr/sbin/nologin" >>/etc/passwd
COPY --from=programs /programs/ /usr/local/bin/
COPY --from=build /desiredconfig /desiredconfig
COPY LICENSE /LICENSE
USER 65532:65532
ENTRYPOINT ["/desiredconfig"]
CMD ["renderer", "--socket=/run/renderer/socket"]

# The last stage is the default target.
# The API server's CA comes with the ServiceAccount, and Mozilla's roots for notifications are in the binary.
FROM scratch
LABEL org.opencontainers.image.title="desiredconfig" \
      org.opencontainers.image.licenses="Apache-2.0"
COPY --from=build /desiredconfig /desiredconfig
COPY LICENSE /LICENSE
USER 65532:65532
EXPOSE 8080 8081
ENTRYPOINT ["/desiredconfig"]
CMD ["run"]
