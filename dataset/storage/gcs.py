"""Google Cloud Storage."""

from __future__ import annotations

import os
from typing import Any

from ..errors import StorageError, import_extra
from .base import FileInfo
from .objects import CONNECTIONS, ObjectBackend, Page

_LISTED_FIELDS = "items(name,size,generation,crc32c,updated),prefixes,nextPageToken"


class GcsBackend(ObjectBackend):
    def __init__(self) -> None:
        library = import_extra("google.cloud.storage", "gcp")
        import requests
        from google.auth.exceptions import DefaultCredentialsError

        try:
            if os.environ.get("STORAGE_EMULATOR_HOST"):
                self._client = library.Client.create_anonymous_client()
            else:
                self._client = library.Client(project=None)
        except DefaultCredentialsError as error:
            raise StorageError(
                "No Google Cloud credentials were found. Run `gcloud auth application-default "
                "login`, or set GOOGLE_APPLICATION_CREDENTIALS."
            ) from error
        for scheme in ("http://", "https://"):
            self._client._http.mount(scheme, requests.adapters.HTTPAdapter(1, CONNECTIONS))

    def _page(self, bucket: str, prefix: str, delimiter: str, token: str | None) -> Page:
        listing = self._client.list_blobs(
            bucket,
            prefix=prefix,
            delimiter=delimiter or None,
            page_token=token,
            fields=_LISTED_FIELDS,
            retry=None,
        )
        page = next(listing.pages)
        return Page([_info(blob) for blob in page], list(page.prefixes), listing.next_page_token)

    def _head(self, bucket: str, name: str) -> FileInfo:
        blob = self._blob(bucket, name)
        blob.reload(retry=None)
        return _info(blob)

    def _get(self, bucket: str, name: str, span: tuple[int, int] | None) -> bytes:
        limits = {"start": span[0], "end": span[1] - 1, "checksum": None} if span else {}
        return bytes(self._blob(bucket, name).download_as_bytes(retry=None, **limits))

    def _put(self, bucket: str, name: str, data: bytes, only_if_absent: bool) -> None:
        self._blob(bucket, name).upload_from_string(
            data,
            content_type="application/octet-stream",
            if_generation_match=0 if only_if_absent else None,
            retry=None,
        )

    def _put_file(self, bucket: str, name: str, local_path: str) -> None:
        self._blob(bucket, name).upload_from_filename(
            local_path, content_type="application/octet-stream", retry=None
        )

    def _remove(self, bucket: str, name: str) -> None:
        self._blob(bucket, name).delete(retry=None)

    def _status(self, error: BaseException) -> int | None:
        import requests
        import urllib3
        from google.auth.exceptions import TransportError
        from google.cloud.storage.exceptions import DataCorruption

        status = getattr(error, "code", None)
        if isinstance(status, int):
            return status
        lost = (requests.RequestException, urllib3.exceptions.HTTPError, ConnectionError)
        return 503 if isinstance(error, (*lost, TransportError, DataCorruption)) else None

    def _blob(self, bucket: str, name: str) -> Any:
        return self._client.bucket(bucket).blob(name)


def _info(blob: Any) -> FileInfo:
    stamp = f"{blob.generation}-{blob.crc32c}"
    return FileInfo(blob.name, blob.size, stamp, blob.updated.timestamp())
