FROM python:3.11-slim
RUN pip install --no-cache-dir torch==2.13.0+cpu --index-url https://download.pytorch.org/whl/cpu
COPY pyproject.toml README.md /src/
COPY bot /src/bot
COPY ingest /src/ingest
COPY knowledge /src/knowledge
RUN pip install --no-cache-dir "/src[llms,mcp,postgres,mysql,redis,qdrant,milvus]" && useradd --create-home supportbot
USER supportbot
WORKDIR /home/supportbot
# So that a new replica doesn't have to.
RUN supportbot download
EXPOSE 8000
ENTRYPOINT ["supportbot"]
CMD ["serve", "--host", "0.0.0.0"]
