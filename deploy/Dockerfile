# From the repository's root: docker build -f deploy/Dockerfile -t daybreak .
# To choose the extras, such as a cloud warehouse's driver: --build-arg EXTRAS="postgres snowflake"
FROM python:3.11-slim-bookworm AS build
RUN pip install --no-cache-dir uv
WORKDIR /source
COPY pyproject.toml uv.lock README.md LICENSE config.toml ./
COPY bot bot
COPY templates templates
COPY reports reports
ENV UV_PROJECT_ENVIRONMENT=/opt/daybreak
ARG EXTRAS="postgres mysql"
RUN uv sync --locked --no-dev --no-editable $(for extra in $EXTRAS; do echo "--extra $extra"; done)

FROM python:3.11-slim-bookworm
RUN apt-get update \
    && apt-get install -y --no-install-recommends \
        tini libpango-1.0-0 libpangoft2-1.0-0 libharfbuzz-subset0 \
        fontconfig fonts-inter fonts-dejavu-core fonts-noto-cjk \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home daybreak \
    && install -d -o daybreak /project /project/.daybreak
COPY --from=build /opt/daybreak /opt/daybreak
ENV PATH=/opt/daybreak/bin:$PATH NUMBA_CACHE_DIR=/project/.daybreak/compiled
USER daybreak
WORKDIR /project
# The state is here. Without it, a new container would not know what has been sent.
VOLUME /project/.daybreak
# tini passes on SIGTERM, and reaps the children of a worker that was killed.
ENTRYPOINT ["tini", "--", "daybreak"]
CMD ["serve"]
