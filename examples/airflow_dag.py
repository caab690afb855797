"""A nightly conversion in Airflow 3. Try it with: airflow dags test tensorshard_nightly

TENSORSHARD names the command, and TENSORSHARD_CONFIG its TOML file.
"""

import json
import os
import subprocess
from datetime import datetime, timedelta

from airflow.sdk import dag, task
from airflow.sdk.exceptions import AirflowFailException, AirflowSkipException

COMMAND = os.environ.get("TENSORSHARD", "tensorshard")
CONFIG = os.environ.get("TENSORSHARD_CONFIG", "/data/nightly.toml")


@dag(schedule="30 2 * * *", start_date=datetime(2026, 1, 1), catchup=False, max_active_runs=1)
def tensorshard_nightly():
    @task(retries=2, retry_delay=timedelta(minutes=10))
    def convert():
        arguments = [COMMAND, "convert", "--config", CONFIG, "--json"]
        result = subprocess.run(arguments, stdout=subprocess.PIPE, text=True)
        # Wrong options and refused data need a person. Other failures are worth a retry.
        if result.returncode in (2, 3):
            raise AirflowFailException(json.loads(result.stdout)["error"])
        result.check_returncode()
        summary = json.loads(result.stdout)
        if summary["outcome"] == "unchanged":
            raise AirflowSkipException("Nothing changed.")
        return summary["version"]

    @task
    def train(version):
        print(f"Train on open_dataset(path, version={version})")

    train(convert())


tensorshard_nightly()
