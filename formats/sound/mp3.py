"""MP3 files, whose frames are counted here.

libsndfile trusts a Xing header's count, guesses one from the first frame's size where there is no
such header, and skips what is no frame. Each would lose sound without a word.
"""

from __future__ import annotations

import functools
import re
from typing import NamedTuple

from ..input_file import corrupt, cut_short
from .layout import Bytes, Section, changes_midway, no_sound

# In kbit/s, for MPEG-1 by layer, and for later versions.
_BIT_RATES = {
    2: (0, 32, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 384, 0),
    3: (0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 0),
}
_LATER_BIT_RATES = (0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160, 0)
_SYNC = re.compile(rb"\xff(?=[\xe2-\xfd])")
# A first frame is sought this far, since tags may be followed by padding.
_SEARCHED = 1 << 16
# So many bytes after the last frame are taken for an unknown tag.
_SLACK = 512
_HAS_FRAMES, _HAS_BYTES = 1, 2


class _Frame(NamedTuple):
    """`form` is the rate and the channels. A Xing header would start at `info_at`."""

    size: int
    samples: int
    form: tuple[int, int]
    info_at: int


@functools.lru_cache(1024)
def _frame(head: bytes) -> _Frame | None:
    if len(head) < 4 or head[0] != 0xFF or head[1] < 0xE0:
        return None
    divisor, layer = (4, 0, 2, 1)[head[1] >> 3 & 3], 4 - (head[1] >> 1 & 3)
    if not divisor or layer not in _BIT_RATES:
        return None
    bit_rate = (_BIT_RATES[layer] if divisor == 1 else _LATER_BIT_RATES)[head[2] >> 4]
    rate = (44100, 48000, 32000, 0)[head[2] >> 2 & 3] // divisor
    if not (bit_rate and rate):
        return None
    samples, channels = 576 if layer == 3 and divisor > 1 else 1152, 1 if head[3] >= 0xC0 else 2
    side_info = ((17, 32) if divisor == 1 else (9, 17))[channels - 1]
    size = samples * 125 * bit_rate // rate + (head[2] >> 1 & 1)
    return _Frame(size, samples, (rate, channels), 4 + side_info)


def first_frame(data: bytes, within: int) -> int | None:
    """Where three frames of one form follow each other, or fewer reach the end."""
    for sync in _SYNC.finditer(data, 0, within + 1):
        position, forms = sync.start(), list[tuple[int, int]]()
        while len(forms) < 3 and (frame := _frame(data[position : position + 4])):
            forms.append(frame.form)
            position += frame.size
        is_all = position == len(data) or (not sync.start() and position + 4 > len(data))
        if len(set(forms)) == 1 and (len(forms) == 3 or is_all):
            return sync.start()
    return None


def mp3_sections(data: Bytes, start: int, end: int | None = None) -> list[Section]:
    """One for each file that was joined into this one."""
    end = data.before_tags() if end is None else end
    head = data.at(start, min(_SEARCHED, end - start))
    if (skipped := first_frame(head, _SEARCHED)) is None:
        raise corrupt("MP3", "it has no frames") if head else no_sound()
    # A recording of a stream starts within a frame, but a header's frame is never cut.
    if any(tag in head[:skipped] for tag in (b"Xing", b"Info")):
        raise corrupt("MP3", "its first frames are damaged")
    position, sections = start + skipped, []
    while position < end:
        section, is_counted = _section_at(data, position, end)
        sections.append(section)
        position = _after_tags(data, section.end)
        if position < end and not _frame(data.at(position, 4)):
            rest = data.at(position, min(_SEARCHED, end - position))
            if not is_counted and len(rest) < 4 and rest.startswith(b"\xff"):
                raise cut_short("MP3")
            if first_frame(rest, _SEARCHED) is not None or not (is_counted or len(rest) <= _SLACK):
                raise corrupt("MP3", f"no frame starts at byte {position:,}")
            break
    return sections


def _after_tags(data: Bytes, position: int) -> int:
    return data.after_tags(position + 128 * (data.at(position, 3) == b"TAG"))


def _section_at(data: Bytes, start: int, end: int) -> tuple[Section, bool]:
    """With whether its header counts just its frames."""
    first = _frame(data.at(start, 4))
    assert first
    position, count, header = start, 0, b""
    while position < end and (frame := _frame((head := data.at(position, 40))[:4])):
        has_header = head[frame.info_at :][:4] in (b"Xing", b"Info") or head[36:] == b"VBRI"
        if has_header and position > start:
            break
        if position + frame.size > end:
            raise cut_short("MP3")
        if count and (frame.form, frame.samples) != (first.form, first.samples):
            raise changes_midway()
        if has_header:
            header = data.at(position, frame.size)
        else:
            first, count = first if count else frame, count + 1
        position += frame.size
    at, stated, stated_size = _counts_in(header)
    # Some encoders count the header's own frame.
    if count < stated - (0 < stated_size <= position - start):
        is_cut = position + 4 > end
        raise cut_short("MP3") if is_cut else corrupt("MP3", f"its frames end at byte {position:,}")
    if not count:
        raise no_sound()
    start += len(header)
    if at:
        # The header also says how much silence the encoder added at each end.
        header = header[:at] + count.to_bytes(4) + header[at + 4 :]
        return Section(start, position, header), count <= stated
    # The zeros make libsndfile's guess high enough, and are never reached.
    zeros = max((count + 2) * (first.size + 1) - (position - start), 0)
    return Section(start, position, b"", zeros, count * first.samples), count <= stated


def _counts_in(header: bytes) -> tuple[int, int, int]:
    """Where a Xing header counts its frames, and the frames and bytes stated. 0 is unknown."""
    if not (frame := _frame(header[:4])):
        return 0, 0, 0
    if header[36:40] == b"VBRI":
        return 0, int.from_bytes(header[50:54]), int.from_bytes(header[46:50])
    at = frame.info_at + 8
    flags, count, size = (int.from_bytes(header[n : n + 4]) for n in (at - 4, at, at + 4))
    return (at, count, size * bool(flags & _HAS_BYTES)) if flags & _HAS_FRAMES else (0, 0, 0)
