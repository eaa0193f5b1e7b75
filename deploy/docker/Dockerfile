# From the top of a checkout:
#   docker build -f deploy/docker/Dockerfile -t holdfast .
#   docker build -f deploy/docker/Dockerfile -t holdfast --build-arg BASE=valkey/valkey:9.1 .
# docs/install.md#docker says how to run it.
ARG BASE=redis:8.8

# What is built on Debian 12 also runs on the images that are built on Debian 13.
FROM rust:1.95-bookworm AS build
WORKDIR /holdfast
COPY . .
RUN make install DESTDIR=/staged

FROM ${BASE}
COPY --from=build /staged/usr/local/ /usr/local/
RUN ln -s /usr/local/share/holdfast/deploy/docker/start.sh /usr/local/bin/holdfast-start
ENV HOLDFAST_MODULE=/usr/local/lib/holdfast/libholdfast.so \
    HOLDFAST_ADDRESS=0.0.0.0 \
    HOLDFAST_DIR=/data \
    HOLDFAST_SECRETS=/etc/holdfast
VOLUME /data
ENTRYPOINT ["holdfast-start"]
CMD ["single/redis.conf"]
