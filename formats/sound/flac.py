"""FLAC files. The decoder checks each frame, so only the header is checked here."""

from __future__ import annotations

from ..input_file import corrupt, cut_short
from .layout import Bytes, Section, no_sound

# By the code in a frame's header. Other codes leave the rate to further bytes.
_RATES = dict(
    enumerate((88200, 176400, 192000, 8000, 16000, 22050, 24000, 32000, 44100, 48000, 96000), 1)
)
_COUNT = (1 << 36) - 1


def is_flac(head: bytes) -> bool:
    return head.startswith(b"fLaC")


def flac_sections(data: Bytes, start: int) -> list[Section]:
    """The frames, without tags and pictures."""
    position, is_last = start + 4, False
    while not is_last:
        block = data.at(position, 4)
        position += 4 + int.from_bytes(block[1:])
        if position > data.size:
            raise cut_short("FLAC")
        is_last = block[0] >= 0x80
    info, frame = data.at(start + 8, 34), data.at(position, 4)
    fields = int.from_bytes(info[10:18])
    rate, count = fields >> 44, fields & _COUNT
    if len(frame) < 4:
        raise cut_short("FLAC") if count or frame else no_sound()
    channels, bits = (fields >> 41 & 7) + 1, (fields >> 36 & 31) + 1
    of_frame = (
        _RATES.get(frame[2] & 15, rate),
        (frame[3] >> 4) + 1 if frame[3] < 0x80 else 2,
        (bits, 8, 12, 0, 16, 20, 24, 32)[frame[3] >> 1 & 7],
    )
    if of_frame != (rate, channels, bits):
        raise corrupt("FLAC", "its header and its frames differ in the rate, channels or bits")
    # With no count, libsndfile reads on to the end, which shows a count that is too low.
    header = b"fLaC\x80\0\0\x22" + info[:10] + (fields - count).to_bytes(8) + info[18:]
    return [Section(position, data.before_tags(), header, samples=count or None)]
