FROM python:3.11-slim

ENV PATH=/opt/sublod/venv/bin:$PATH
ENV NUMBA_CACHE_DIR=/opt/sublod/kernels
WORKDIR /opt/sublod/source
COPY pyproject.toml requirements.txt README.md ./
COPY app app
COPY sublod sublod
COPY worker worker
RUN python -m venv /opt/sublod/venv && pip install --quiet --no-cache-dir --constraint requirements.txt .
RUN install -d -o 65534 -g 65534 /opt/sublod/kernels

USER 65534:65534
WORKDIR /opt/sublod
RUN sublod compile

EXPOSE 8000
HEALTHCHECK --interval=10s --start-period=60s CMD ["python", "-c", "import http.client, sys; c = http.client.HTTPConnection('127.0.0.1', 8000, timeout=5); c.request('GET', '/readyz'); sys.exit(c.getresponse().status != 200)"]
# Inside a container this is the only way to be reached. It needs SUBLOD_API_KEYS.
CMD ["sublod", "api", "--host", "0.0.0.0", "--port", "8000"]
