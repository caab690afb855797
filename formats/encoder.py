"""Converts a chunk of samples into stored records."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable

from ..dataset.errors import SampleError
from ..dataset.manifest import Rejected
from ..dataset.records import Block, Record
from ..dataset.schema import Form, Schema
from ..dataset.storage import is_remote, overlapped, read_ahead
from ..dataset.tensor_headers import TENSOR_HEADERS, Headers
from .decode import decode_sample
from .sample import Sample
from .source_file import Reading

# Each sample's fingerprint, and the sample as `Sample.pack` gives it.
Chunk = list[tuple[str, bytes]]
Converted = list[Block | Record | Rejected]


@dataclasses.dataclass
class Encoder:
    """`way_out` ends the remedy for a sample that does not fit the schema."""

    reading: Reading
    schema: Schema
    class_ids: dict[str, int]
    way_out: str = ""
    _fitting: set[Form] = dataclasses.field(default_factory=set)

    def convert(self, chunk: Chunk, headers: Headers | None = None) -> Converted:
        """Given `headers`, it asks for no others, and leaves records that need them to `finish`."""
        samples = [(fingerprint, Sample.unpack(packed)) for fingerprint, packed in chunk]
        remote = any(is_remote(part.path) for part in samples[0][1].parts)
        if not remote:
            read_ahead([(p.path, p.size) for _, s in samples for p in s.parts if p.row is None])
        return self._encode(overlapped(self._decode, samples, remote), headers)

    def finish(self, converted: Converted) -> Converted:
        layouts = {each for item in converted if isinstance(item, Record) for each in item.layouts}
        return self._encode(converted, TENSOR_HEADERS.get(layouts)) if layouts else converted

    def _encode(
        self, items: Iterable[Block | Record | Rejected], headers: Headers | None
    ) -> Converted:
        results: Converted = []
        for item in items:
            if not isinstance(item, Record):
                results.append(item)
                continue
            known = TENSOR_HEADERS.get(item.layouts) if headers is None else headers
            if not all(map(known.__contains__, item.layouts)):
                results.append(item)
                continue
            block = results[-1] if results else None
            if not isinstance(block, Block):
                results.append(block := Block(self.reading.options.compression == "gzip"))
            block.add(item, known)
        return results

    def _decode(self, item: tuple[str, Sample]) -> Record | Rejected:
        fingerprint, sample = item
        try:
            record = decode_sample(sample, fingerprint, self.reading, self.class_ids)
            if record.form not in self._fitting:
                self.schema.check(record.form, self.way_out)
                self._fitting.add(record.form)
        except SampleError as error:
            return sample.rejected(error, fingerprint)
        return record
