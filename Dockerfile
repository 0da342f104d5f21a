# Not run by the project's CI, which has no container engine.
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --profile dist --locked --features kafka

FROM debian:bookworm-slim
RUN apt-get update && apt-get install --yes --no-install-recommends ca-certificates libssl3 \
    && rm -rf /var/lib/apt/lists/* && useradd --system perftrail && install -d -o perftrail /data
COPY --from=build /source/target/dist/perftrail /usr/local/bin/
USER perftrail
ENV PERFTRAIL_DATA=/data PERFTRAIL_LISTEN=0.0.0.0:7878
VOLUME /data
EXPOSE 7878
ENTRYPOINT ["perftrail"]
CMD ["serve"]
