# One image for the Flex Template's launcher and for the workers. Build it from the checkout:
#   docker build --file deploy/Dockerfile --tag IMAGE .
FROM python:3.11.11-slim-bookworm

COPY --from=apache/beam_python3.11_sdk:2.78.0 /opt/apache/beam /opt/apache/beam
COPY --from=gcr.io/dataflow-templates-base/python311-template-launcher-base:20260413-rc01 \
    /opt/google/dataflow/python_template_launcher /opt/google/dataflow/python_template_launcher

WORKDIR /tensorshard
COPY requirements/run.txt requirements/
RUN pip install --no-cache-dir --requirement requirements/run.txt
COPY pyproject.toml setup.py README.md ./
COPY deploy/flex_launcher.py deploy/
COPY options options
COPY dataset dataset
COPY formats formats
COPY sources sources
COPY steps steps
COPY engine engine
COPY reader reader
COPY transforms transforms
COPY pipeline pipeline
RUN pip install --no-cache-dir --no-deps .
WORKDIR /

ENV FLEX_TEMPLATE_PYTHON_PY_FILE=/tensorshard/deploy/flex_launcher.py
# Workers start here. Dataflow names the launcher's own entry point when it runs the template.
ENTRYPOINT ["/opt/apache/beam/boot"]
