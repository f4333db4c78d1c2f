FROM python:3.11-slim

ENV PYTHONUNBUFFERED=1 \
    KAFKA_MCP_DATA_DIR=/data \
    KAFKA_MCP_HTTP_ADDRESS=:8090

WORKDIR /src
COPY requirements.txt .
RUN pip install --no-cache-dir --requirement requirements.txt
COPY . .
RUN pip install --no-cache-dir --no-deps . \
    && useradd --uid 10001 --create-home kafkamcp \
    && install --directory --owner kafkamcp --mode 700 /data

USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 8090

ENTRYPOINT ["kafka-mcp"]
CMD ["--server"]
