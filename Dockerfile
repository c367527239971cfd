# Any image with Rust, a C compiler and static glibc will do.
ARG BUILDER=rust:1.95-slim-bookworm

FROM ${BUILDER} AS build
WORKDIR /src
COPY . .
# Naming the target keeps crt-static away from build scripts and procedural macros, which cannot be static.
RUN target="$(rustc --print host-tuple)" \
    && RUSTFLAGS="-C target-feature=+crt-static" \
       cargo build --release --locked --package desiredconfig --target "$target" \
    && cp "target/$target/release/desiredconfig" /desiredconfig

# The API server's CA comes with the ServiceAccount, and the public roots for notifications are in the binary.
FROM scratch
LABEL org.opencontainers.image.title="desiredconfig" \
      org.opencontainers.image.licenses="Apache-2.0"
COPY --from=build /desiredconfig /desiredconfig
COPY LICENSE /LICENSE
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["/desiredconfig"]
CMD ["run"]
