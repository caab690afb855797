"""Amazon S3 and stores that speak its protocol."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..errors import import_extra
from .base import FileInfo
from .objects import CONNECTIONS, ObjectBackend, Page


class S3Backend(ObjectBackend):
    def __init__(self, settings: Mapping[str, Any]) -> None:
        boto3 = import_extra("boto3", "s3")
        from botocore.config import Config

        config = Config(max_pool_connections=CONNECTIONS, retries={"total_max_attempts": 1})
        self._client = boto3.session.Session().client("s3", config=config, **settings)

    def _page(self, bucket: str, prefix: str, delimiter: str, token: str | None) -> Page:
        optional = {"Delimiter": delimiter, "ContinuationToken": token}
        answer = self._client.list_objects_v2(
            Bucket=bucket, Prefix=prefix, **{k: v for k, v in optional.items() if v}
        )
        return Page(
            [_info(item["Key"], item["Size"], item) for item in answer.get("Contents", [])],
            [item["Prefix"] for item in answer.get("CommonPrefixes", [])],
            answer.get("NextContinuationToken"),
        )

    def _head(self, bucket: str, name: str) -> FileInfo:
        answer = self._client.head_object(Bucket=bucket, Key=name)
        return _info(name, answer["ContentLength"], answer)

    def _get(self, bucket: str, name: str, span: tuple[int, int] | None) -> bytes:
        limits = {"Range": f"bytes={span[0]}-{span[1] - 1}"} if span else {}
        return bytes(self._client.get_object(Bucket=bucket, Key=name, **limits)["Body"].read())

    def _put(self, bucket: str, name: str, data: bytes, only_if_absent: bool) -> None:
        condition = {"IfNoneMatch": "*"} if only_if_absent else {}
        self._client.put_object(Bucket=bucket, Key=name, Body=data, **condition)

    def _put_file(self, bucket: str, name: str, local_path: str) -> None:
        # The transfer manager aborts a multipart upload that fails.
        with open(local_path, "rb") as file:
            self._client.upload_fileobj(file, bucket, name)

    def _remove(self, bucket: str, name: str) -> None:
        self._client.delete_object(Bucket=bucket, Key=name)

    def _status(self, error: BaseException) -> int | None:
        from botocore import exceptions

        if isinstance(error, exceptions.ClientError):
            if error.response.get("Error", {}).get("Code") == "RequestTimeout":
                return 408
            return int(error.response["ResponseMetadata"]["HTTPStatusCode"])
        lost = (
            exceptions.ConnectionError,
            exceptions.HTTPClientError,
            exceptions.IncompleteReadError,
            exceptions.FlexibleChecksumError,
        )
        return 503 if isinstance(error, lost) else None


def _info(name: str, size: int, fields: Mapping[str, Any]) -> FileInfo:
    # A listing has milliseconds where a HEAD request has whole seconds.
    modified = int(fields["LastModified"].timestamp())
    return FileInfo(name, size, f"{fields['ETag']}-{modified}", modified)
