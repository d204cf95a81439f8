# The Kafka client links librdkafka through cgo, built for glibc. Both stages use
# one Debian release, so that the binary runs on the glibc it was linked against.
FROM golang:1.26-bookworm AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION
RUN CGO_ENABLED=1 go build -trimpath -ldflags "-X example.com/onceward/internal/cli.version=$VERSION" -o /out/onceward ./cmd/onceward

FROM debian:bookworm-slim
# Certificates for TLS to Kafka and Postgres; curl for the health check.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates curl \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --no-create-home --shell /usr/sbin/nologin onceward
COPY --from=build /out/onceward /usr/local/bin/onceward
# By number, so that Kubernetes can tell that it is not root.
USER 10001:10001
ENV ONCEWARD_HTTP_ADDR=0.0.0.0:9464
EXPOSE 9464
HEALTHCHECK --interval=10s --timeout=3s --start-period=20s \
    CMD curl --fail --silent --show-error "http://127.0.0.1:${ONCEWARD_HTTP_ADDR##*:}/healthz" || exit 1
ENTRYPOINT ["onceward"]
CMD ["run"]
