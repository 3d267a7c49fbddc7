# From the project's root: docker build -f deploy/Dockerfile -t zonesim .
FROM rust:1-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo install --locked --path . --root /out

FROM debian:bookworm-slim
COPY --from=build /out/bin/zonesim /usr/local/bin/zonesim
USER 65532:65532
ENTRYPOINT ["zonesim"]
