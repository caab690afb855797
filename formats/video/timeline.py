"""Chooses frames by their time stamps, as FFmpeg's `fps` filter does.

Time is cut into slots of 1/fps. Each stamp is rounded to the nearest slot, and a slot gets the last
frame that is not rounded to a later one.
"""

from __future__ import annotations

import array
import bisect
import contextlib
import dataclasses
import math
from collections.abc import Callable, Iterator
from fractions import Fraction
from typing import Any, Self

from ...dataset.errors import SampleError
from ..input_file import corrupt, cut_short
from .track import Track

# A header's duration is often a little off. Stamps far beyond it are damaged.
_SLACK_SECONDS = 2
_KEYS_TRIED = 3


@dataclasses.dataclass(frozen=True, eq=False)
class Timeline:
    """`origin` is the stamp at which the file starts, and `first` the slot of its first frame.

    `keys` are the stamps of the key frames' packets. Their frames come `delay` later.
    """

    time_base: Fraction
    fps: Fraction
    origin: int
    first: int
    end: int
    keys: array.array[int]
    delay: int

    @classmethod
    def of(cls, track: Track, fps: float, first: int) -> Self:
        """Reads all packets of a fresh track, and decodes none. `first` is a frame's stamp."""
        stream, keys, count, last, end = track.stream, array.array("q"), 0, -math.inf, first
        indexed, usual = len(stream.index_entries), track.usual_duration
        # A palette comes with some earlier packet.
        may_seek = stream.codec_context.pix_fmt != "pal8"
        for packet in track.packets():
            count += 1
            track.check_packet(packet)
            if packet.is_discard:
                continue
            if (stamp := track.stamp_of(packet, first)) > last:
                last, end = stamp, stamp + (packet.duration or usual)
                if packet.is_keyframe and may_seek:
                    keys.append(stamp)
        # Matroska's index has only some frames.
        if count < indexed and track.demuxer != "matroska":
            raise corrupt(track.name, f"it has {count:,} of the {indexed:,} frames in its index")
        base = track.time_base
        origin = round(Fraction(track.container.start_time or 0, 1_000_000) / base)
        _check_length(track, float((end - origin) * base), float((first - origin) * base))
        delay = stream.codec_context.reorder_depth * usual if track.has_order_only else 0
        rate = Fraction(fps).limit_denominator(1_001_000)
        timeline = cls(base, rate, origin, 0, end + delay, keys, delay)
        return dataclasses.replace(timeline, first=timeline.number_at(first))

    def __len__(self) -> int:
        """A video that ends within its first slot still gives a frame."""
        return max(self.number_at(self.end), 1)

    def seconds_at(self, stamp: int) -> float:
        return float((stamp - self.origin) * self.time_base)

    def number_at(self, stamp: int) -> int:
        slots = (stamp - self.origin) * self.time_base * self.fps
        return math.floor(slots + Fraction(1, 2)) - self.first

    def starts(self) -> list[int]:
        """The numbers whose frames follow closest on a key frame."""
        return sorted({0, *(self.number_at(key + self.delay) for key in self.keys)})

    def chosen(
        self, open_track: Callable[[], Track], numbers: range, is_last: bool
    ) -> Iterator[tuple[int, Any]]:
        """The stamp and frame of each number. Ranges that adjoin decode every frame in between.

        The last frame is held back until that is done, so no damage goes unseen.
        """
        done, place = 0, self._keys_up_to(numbers.start) if numbers.start else 0
        # Not every frame that is marked as a key frame can do without those before it.
        for key in self.keys[:place][: -_KEYS_TRIED - 1 : -1]:
            with contextlib.suppress(SampleError), open_track() as track:
                for each in self._among(track, key, numbers[done:], is_last):
                    done += 1
                    yield each
                return
        with open_track() as track:
            yield from self._among(track, None, numbers[done:], is_last)

    def _keys_up_to(self, number: int) -> int:
        return bisect.bisect(self.keys, number, key=lambda key: self.number_at(key + self.delay))

    def _among(
        self, track: Track, key: int | None, numbers: range, is_last: bool
    ) -> Iterator[tuple[int, Any]]:
        place = self._keys_up_to(numbers.stop)
        until = math.inf if is_last else self.keys[place - 1] + self.delay if place else -math.inf
        wanted, held = numbers.start, None
        for stamp, frame in track.frames(key):
            if (number := self.number_at(stamp)) > wanted and held is None:
                raise corrupt(track.name, "its time stamps are out of order")
            if held is None and key is not None and not frame.key_frame:
                continue
            while held and wanted < min(number, numbers.stop - 1):
                wanted += 1
                yield held
            if number < numbers.stop:
                held = stamp, frame
            elif stamp >= until:
                break
        if held is None:
            raise cut_short(track.name)
        yield from (held for _ in range(wanted, numbers.stop))


def _check_length(track: Track, end: float, start: float) -> None:
    """Against the length that the header states. All three are in seconds."""
    stream, whole = track.stream, (track.container.duration or 0) / 1e6
    if whole and max(end, start) > 2 * whole + _SLACK_SECONDS:
        raise corrupt(track.name, f"its time stamps run to {end:.0f} s, but it lasts {whole:.0f} s")
    if track.has_order_only and stream.frames < 1 << 30:
        stated = float(stream.frames * track.time_base)
        if end < 0.98 * stated - 5 * track.usual_duration * track.time_base:
            raise cut_short(track.name)
