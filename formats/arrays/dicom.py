"""DICOM pixels, with the modality rescale applied."""

from __future__ import annotations

import warnings
from typing import IO, Any

import imagecodecs
import numpy as np

from ...dataset.errors import MissingExtraError, SampleError, import_extra
from ...dataset.pixels import Array
from ..format import Format
from ..grid import Volume
from ..input_file import InputFile, corrupt, cut_short, unsupported
from .dicom_grid import plane_grid

# Transfer syntaxes that scanners use a lot, and that pydicom cannot decode without plug-ins.
_MORE_CODECS = {
    "1.2.840.10008.1.2.4.51": "jpeg8_decode",
    "1.2.840.10008.1.2.4.57": "jpeg8_decode",
    "1.2.840.10008.1.2.4.70": "jpeg8_decode",
    "1.2.840.10008.1.2.4.80": "jpegls_decode",
    "1.2.840.10008.1.2.4.81": "jpegls_decode",
}


def _pydicom() -> Any:
    pydicom = import_extra("pydicom", "medical")
    # Its warnings quote header values, which must not reach a log.
    pydicom.config.logger.disabled = True
    warnings.filterwarnings("ignore", module="pydicom")
    return pydicom


def read_header(stream: IO[bytes]) -> Any:
    return _pydicom().dcmread(stream, stop_before_pixels=True, force=True)


def is_keyword(name: str | None) -> bool:
    """Whether DICOM has a header field of this name, such as PatientID."""
    if not (name and name.isidentifier() and name[0].isupper()):
        return False
    try:
        return _pydicom().datadict.tag_for_keyword(name) is not None
    except MissingExtraError:
        return False


def read_dicom(file: InputFile) -> Volume:
    with file.open() as stream:
        header = read_header(stream)
    return Volume(_read_pixels(file, header), plane_grid(header))


def _read_pixels(file: InputFile, header: Any) -> Array:
    pydicom = _pydicom()
    with file.open() as stream:
        if "Rows" not in header:
            raise corrupt("DICOM", "it describes no pixels")
        count = header.Rows * header.Columns * int(header.get("NumberOfFrames") or 1)
        count *= header.get("SamplesPerPixel") or 1
        file.reading.check_size(count * -(-header.BitsAllocated // 8))
        file.read()
        stream.seek(0)
        dataset = pydicom.dcmread(stream, force=True)
        pixels = _stored_pixels(pydicom, dataset)
        model = dataset.get("PhotometricInterpretation")
        if model == "PALETTE COLOR":
            return np.asarray(pydicom.pixels.apply_color_lut(pixels, dataset))
        if model == "MONOCHROME1":
            file.notes.add("MONOCHROME1 kept as stored (low is white)")
        if dataset.get("ModalityLUTSequence"):
            return np.asarray(pydicom.pixels.apply_modality_lut(pixels, dataset))
        scales = np.array(_rescales(dataset), np.float64)
    if (scales == (1, 0)).all():
        return pixels
    file.reading.check_size(count * 8)
    file.notes.add("slope and intercept applied")
    slopes, intercepts = (column.reshape(-1, *[1] * (pixels.ndim - 1)) for column in scales.T)
    return np.asarray(pixels * slopes + intercepts)


def read_fields(file: InputFile) -> dict[str, Any]:
    """The header fields that --dicom-fields asks for: numbers as float64, the rest as text."""
    fields: dict[str, Any] = {}
    with file.open() as stream:
        header = read_header(stream)
        for keyword in file.reading.options.dicom_fields:
            if keyword not in header or header[keyword].is_empty:
                raise SampleError(
                    "missing field", f"its header has no {keyword}", "Check --dicom-fields."
                )
            element = header[keyword]
            numeric = element.VR in ("DS", "IS", "FD", "FL", "SL", "SS", "UL", "US")
            fields[keyword] = np.array(element.value, np.float64) if numeric else str(element.value)
    return fields


def _stored_pixels(pydicom: Any, dataset: Any) -> Array:
    if not any(name in dataset for name in ("PixelData", "FloatPixelData", "DoubleFloatPixelData")):
        raise cut_short("DICOM")
    if "TransferSyntaxUID" not in dataset.file_meta:
        implicit, little = dataset.original_encoding
        explicit = pydicom.uid.ExplicitVRLittleEndian if little else pydicom.uid.ExplicitVRBigEndian
        dataset.file_meta.TransferSyntaxUID = (
            pydicom.uid.ImplicitVRLittleEndian if implicit else explicit
        )
    syntax = dataset.file_meta.TransferSyntaxUID
    if syntax in _MORE_CODECS and dataset.SamplesPerPixel == 1:
        return _decode_frames(pydicom, dataset, getattr(imagecodecs, _MORE_CODECS[syntax]))
    try:
        return np.asarray(dataset.pixel_array)
    except RuntimeError as error:
        raise unsupported(
            f"its pixels, stored as {syntax.name}, could not be decoded",
            "Install pylibjpeg[all] or python-gdcm, or export it uncompressed.",
        ) from error


def _decode_frames(pydicom: Any, dataset: Any, decode: Any) -> Array:
    count = int(dataset.get("NumberOfFrames") or 1)
    frames = list(pydicom.encaps.generate_frames(dataset.PixelData, number_of_frames=count))
    if len(frames) != count or not all(b"\xff\xd9" in frame[-16:] for frame in frames):
        raise cut_short("DICOM")
    size = dataset.BitsAllocated // 8
    pixels = np.stack([decode(frame) for frame in frames]).astype(f"u{size}")
    if dataset.PixelRepresentation:
        unused = dataset.BitsAllocated - dataset.BitsStored
        pixels = (pixels << unused).view(f"i{size}") >> unused
    return np.asarray(pixels if count > 1 else pixels[0])


def _rescales(dataset: Any) -> list[tuple[float, float]]:
    """One slope and intercept, or one for each frame of an enhanced file."""
    holders = [dataset]
    for name in ("SharedFunctionalGroupsSequence", "PerFrameFunctionalGroupsSequence"):
        groups = [group.get("PixelValueTransformationSequence") for group in dataset.get(name, [])]
        if groups and all(groups):
            holders = [group[0] for group in groups]
    return [
        (float(holder.get("RescaleSlope") or 1), float(holder.get("RescaleIntercept") or 0))
        for holder in holders
    ]


def _is_dicom(head: bytes, _name: str) -> bool:
    # Old files have no preamble, and start with a low element of group 2 or 8.
    is_old = head[:2] in (b"\x02\0", b"\x08\0") and head[3:4] == b"\0" and b"1.2.840." in head[:512]
    return head[128:132] == b"DICM" or is_old


DICOM = Format("DICOM", ("dcm", "dicom", "ima"), _is_dicom, read_dicom, extra="medical")
