"""Reaches storage as a pipeline's flags say."""

from __future__ import annotations

from apache_beam.options.pipeline_options import AwsOptions, PipelineOptions, S3Options

from ..dataset.storage import Storage


def storage_for(options: PipelineOptions) -> Storage:
    """Storage that follows Beam's --s3_* and --aws_* flags."""
    given = options.view_as(AwsOptions).get_client_settings(options.view_as(S3Options))
    settings = {
        "aws_access_key_id": given["access_key_id"],
        "aws_secret_access_key": given["secret_access_key"],
        "aws_session_token": given["session_token"],
        "endpoint_url": given["endpoint_url"],
        "region_name": given["region_name"],
        "verify": False if str(given["verify"]).lower() == "false" else given["verify"],
        "use_ssl": False if given["disable_ssl"] else None,
    }
    return Storage(tuple((name, value) for name, value in settings.items() if value is not None))
