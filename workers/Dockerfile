# The Python that the tests run on.
FROM python:3.11-slim

# XGBoost needs the OpenMP runtime.
RUN apt-get update \
    && apt-get install -y --no-install-recommends libgomp1 \
    && rm -rf /var/lib/apt/lists/*

COPY constraints.txt pyproject.toml README.md LICENSE /src/
COPY orchestrator /src/orchestrator
COPY workers /src/workers
COPY tasks /src/tasks
RUN pip install --no-cache-dir --constraint /src/constraints.txt /src && rm -rf /src

RUN useradd --create-home --uid 1000 outfold
USER outfold
WORKDIR /home/outfold
CMD ["outfold", "worker"]
