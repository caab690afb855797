# One image for the Flex Template's launcher and for the workers. Build it from the checkout:
#   docker build --file deploy/Dockerfile --tag IMAGE .
FROM python:3.11-slim

COPY --from=apache/beam_python3.11_sdk:2.78.0 /opt/apache/beam /opt/apache/beam
COPY --from=gcr.io/dataflow-templates-base/python311-template-launcher-base:latest \
    /opt/google/dataflow/python_template_launcher /opt/google/dataflow/python_template_launcher

COPY requirements/run.txt /tensorshard/requirements/run.txt
RUN pip install --no-cache-dir --requirement /tensorshard/requirements/run.txt
COPY . /tensorshard
RUN pip install --no-cache-dir --no-deps /tensorshard

ENV FLEX_TEMPLATE_PYTHON_PY_FILE=/tensorshard/deploy/flex_launcher.py
# Workers start here. Dataflow names the launcher's own entry point when it runs the template.
ENTRYPOINT ["/opt/apache/beam/boot"]
