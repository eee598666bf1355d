# Build from the repository's root: docker build -f deploy/Dockerfile --target worker .

# Beam needs the same minor version of Python on the workers as where the job is submitted.
ARG PYTHON_VERSION=3.11

# Runs the pipeline's Python steps beside a TaskManager. The tag is the Beam version of pyproject.toml.
FROM apache/beam_python${PYTHON_VERSION}_sdk:2.77.0 AS worker
COPY . /src
RUN pip install --no-cache-dir --constraint /src/requirements.lock /src \
    && useradd --create-home --uid 9999 shadowatt
# Flink's image has the same user id, and both write to the run folder.
USER 9999
ENV HOME=/home/shadowatt RUN_PYTHON_SDK_IN_DEFAULT_ENVIRONMENT=1

# Beam's Flink job server, from Maven's jars.
FROM worker AS job-server
USER root
RUN apt-get update && apt-get install -y --no-install-recommends default-jre-headless maven
WORKDIR /src
RUN python -m deploy.local flink-options 8081 && mv .cache/*-job-server.jar /job-server.jar

# The `shadowatt` command, able to submit to Flink.
FROM worker AS twin
USER root
RUN apt-get update && apt-get install -y --no-install-recommends default-jre-headless \
    && rm -rf /var/lib/apt/lists/*
COPY --from=job-server /job-server.jar /opt/job-server.jar
USER 9999
ENTRYPOINT ["shadowatt"]
