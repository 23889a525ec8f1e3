# From the repository's root: docker build -f packaging/Dockerfile -t millrun .
FROM rust:1.95-bookworm AS build
WORKDIR /millrun
COPY . .
RUN cargo build --release --locked --bin millrun

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates python3 tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 1000 --create-home --home-dir /var/lib/millrun millrun
COPY --from=build /millrun/target/release/millrun /usr/local/bin/
USER millrun
VOLUME /var/lib/millrun
ENV MILLRUN_DIR=/var/lib/millrun
# tini collects the processes that tasks leave behind.
ENTRYPOINT ["tini", "--", "millrun"]
CMD ["--help"]
