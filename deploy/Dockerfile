# From the repository's root: docker build --file deploy/Dockerfile --tag s2cfcm:0.1.0 .
FROM python:3.11-slim AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/s2cfcm && /opt/s2cfcm/bin/pip install --no-cache-dir .

FROM python:3.11-slim
COPY --from=build /opt/s2cfcm /opt/s2cfcm
RUN install --directory --owner 10001 --group 10001 /results
# Kernels are compiled for the processor that runs them, so at the first start and not in the image.
ENV PATH="/opt/s2cfcm/bin:$PATH" NUMBA_CACHE_DIR=/results/.kernels
# The kit may be read-only, so revocation lists are remembered here.
ENV XDG_STATE_HOME=/results/.state
# A large table needs scratch files on a real disk, and the root may be read-only.
ENV TMPDIR=/results
USER 10001:10001
WORKDIR /results
EXPOSE 8470
ENTRYPOINT ["s2cfcm"]
CMD ["--help"]
