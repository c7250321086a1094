# Any Linux image with glibc, Python 3.11 or later as `python3`, and its venv module.
ARG BASE_IMAGE=docker.io/library/python:3.12-slim

FROM ${BASE_IMAGE} AS build
# "s3,cluster" for Dask as well.
ARG EXTRAS=s3
WORKDIR /source
COPY pyproject.toml constraints.txt README.md ./
COPY app app
# Behind a proxy with its own certificates: --secret id=ca,src=BUNDLE
RUN --mount=type=secret,id=ca \
    if [ -s /run/secrets/ca ]; then export PIP_CERT=/run/secrets/ca; fi \
    && python3 -m venv /opt/clickrank \
    && /opt/clickrank/bin/pip install --quiet --no-cache-dir --constraint constraints.txt \
        ".${EXTRAS:+[$EXTRAS]}"

FROM ${BASE_IMAGE}
RUN useradd --uid 10001 --user-group --no-create-home --home-dir /cache clickrank \
    && install -d -o clickrank -g clickrank /store /cache /feedback
COPY --from=build /opt/clickrank /opt/clickrank
ENV PATH=/opt/clickrank/bin:/usr/local/bin:/usr/bin:/bin \
    XDG_CACHE_HOME=/cache \
    CLICKRANK_STORE=/store \
    CLICKRANK_HOST=0.0.0.0 \
    CLICKRANK_PORT=8000
USER 10001:10001
# /cache holds compiled kernels and copies of models from S3.
VOLUME ["/store", "/cache"]
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s CMD ["python3", "-c", \
    "import http.client, os; server = http.client.HTTPConnection('127.0.0.1', int(os.environ['CLICKRANK_PORT'])); server.request('GET', '/ready'); exit(server.getresponse().status != 200)"]
ENTRYPOINT ["clickrank"]
CMD ["serve"]
