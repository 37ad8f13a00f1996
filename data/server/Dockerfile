# From the top of the repository: docker build --file data/server/Dockerfile .
FROM python:3.12-slim

# "postgres,local" adds the local embedder and judge, and several GB.
ARG EXTRAS=postgres
COPY pyproject.toml README.md app.py /src/
COPY .streamlit /src/.streamlit
COPY core /src/core
COPY data /src/data
COPY docs/ci /src/docs/ci
COPY pages /src/pages
RUN pip install --no-cache-dir "/src[${EXTRAS}]" && rm -r /src
RUN useradd --uid 10001 --home-dir /data --create-home slicewatch

USER 10001
WORKDIR /data
VOLUME /data
ENV SLICEWATCH_DB=/data/slicewatch.db SLICEWATCH_HOME=/data/home
EXPOSE 8501
HEALTHCHECK --start-period=60s CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8501/health', timeout=5)"]
# It refuses to start without sign-in, which SLICEWATCH_SIGN_IN names.
CMD ["slicewatch", "serve", "--host", "0.0.0.0", "--port", "8501"]
