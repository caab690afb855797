"""Small sounds, and the forms in which programs save them."""

import io
import struct

import numpy as np
import soundfile
from support import put

RATE = 16000


def signal(seed, length=RATE // 4, channels=1):
    """A burst of noise and then tones, in steps that 16 bits hold."""
    rng = np.random.default_rng(seed)
    values = 0.4 * np.sin(np.arange(length)[:, None] * rng.uniform(0.03, 0.3, channels))
    values[: length // 6] += rng.normal(0, 0.1, (length // 6, channels))
    return np.float32(np.rint(values * 32768) / 32768)


def saved(values, kind="WAV", subtype=None, rate=RATE, **options):
    buffer = io.BytesIO()
    soundfile.write(buffer, values, rate, subtype, format=kind, **options)
    return buffer.getvalue()


def sounds(folder, *names, rate=RATE, **shape):
    """WAV files, each different from every other. Returns their values by name."""
    made = {name: signal(list(name.encode()), **shape) for name in names}
    for name, values in made.items():
        put(folder / name, saved(values, rate=rate))
    return made


def with_sizes(wav, size):
    """As a program leaves it that cannot go back to the header."""
    at, field = wav.index(b"data") + 4, struct.pack("<I", size)
    return wav[:4] + field + wav[8:at] + field + wav[at + 4 :]


def without_xing(mp3):
    return mp3[mp3.index(mp3[:2], mp3.index(b"LAME")) :]


def id3(content):
    return b"ID3\3\0\0" + bytes(len(content) >> shift & 127 for shift in (21, 14, 7, 0)) + content


def _specimen(kind, subtype=None, change=bytes):
    return lambda path: put(path, change(saved(signal(0, 3000, 2), kind, subtype)))


# As in specimens.py: what writes each file, and whether checksums cover its values.
SOUND_SPECIMENS = {
    "a.wav": (lambda path: put(path, saved(signal(0, 100, 2))), False),
    "float.wav": (lambda path: put(path, saved(signal(0, 100), "RF64", "FLOAT")), False),
    "a.flac": (_specimen("FLAC"), True),
    "a.ogg": (_specimen("OGG"), True),
    "a.opus": (_specimen("OGG", "OPUS"), True),
    "a.mp3": (_specimen("MP3"), False),
    "bare.mp3": (_specimen("MP3", change=without_xing), False),
}
