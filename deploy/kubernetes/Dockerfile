# The init container of the values files beside this one. From the top of a checkout:
#   docker buildx build -f deploy/kubernetes/Dockerfile --platform linux/amd64,linux/arm64 -t IMAGE --push .

# The module runs on the server's image, with that image's glibc and OpenSSL 3. Debian 12 is the oldest that the charts use.
FROM rust:1.95-bookworm AS build
WORKDIR /holdfast
COPY . .
RUN make install DESTDIR=/staged

FROM debian:bookworm-slim
COPY --from=build /staged/usr/local/ /usr/local/
# A number, so that runAsNonRoot can check it. Any other user will do.
USER 1001
ENTRYPOINT ["/usr/local/share/holdfast/deploy/kubernetes/init.sh"]
