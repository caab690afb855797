"""Small videos, made with PyAV, and what the ffmpeg command takes from them."""

import subprocess
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from PIL import Image

CODECS = {
    "mp4": "libx264",
    "mov": "libx264",
    "mkv": "libx264",
    "webm": "libvpx-vp9",
    "avi": "mpeg4",
}
_ENCODER_OPTIONS = {
    "libx264": {"preset": "veryfast"},
    "libx265": {"preset": "ultrafast", "x265-params": "log-level=none:pools=none"},
    "libvpx-vp9": {"cpu-used": "8", "deadline": "realtime"},
}


def scene(seed, size=(48, 64)):
    """A smooth picture, unlike that of any other seed."""
    cells = np.random.default_rng(seed).integers(30, 225, (12, 12, 3), np.uint8)
    return np.asarray(Image.fromarray(cells).resize(size[::-1], Image.BICUBIC))


def panning(count, seed=0, size=(48, 64)):
    return [np.roll(scene(seed, size), 2 * number, 1) for number in range(count)]


def film(
    path,
    frames=30,
    rate=10,
    stamps=None,
    codec=None,
    pixels="yuv420p",
    options=None,
    muxing=None,
    prepare=None,
    **traits,
):
    """`stamps` are in milliseconds, and `traits` are attributes of the encoder."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    frames = panning(frames) if isinstance(frames, int) else frames
    codec = codec or CODECS[path.suffix[1:]]
    with av.open(str(path), "w", options={"fflags": "bitexact", **(muxing or {})}) as file:
        stream = file.add_stream(codec, rate, _ENCODER_OPTIONS.get(codec, {}) | (options or {}))
        encoder, base = stream.codec_context, Fraction(1, 1000 if stamps else rate)
        encoder.height, encoder.width = frames[0].shape[:2]
        usual = {"pix_fmt": pixels, "gop_size": 8, "time_base": base, "thread_count": 1}
        for name, value in (usual | traits).items():
            setattr(encoder, name, value)
        if prepare:
            prepare(stream)
        for number, each in enumerate(frames):
            kind = "rgb48le" if each.dtype == np.uint16 else "rgba"[: each.shape[2]]
            frame = av.VideoFrame.from_ndarray(each, kind.replace("rgb", "rgb24", kind == "rgb"))
            frame = frame.reformat(
                format=pixels,
                dst_colorspace={1: "itu709", 9: "bt2020"}.get(encoder.colorspace),
                dst_color_range=encoder.color_range or None,
            )
            frame.pts, frame.time_base = stamps[number] if stamps else number, base
            frame.pict_type = 0
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
    return path


def ffmpeg(*arguments):
    command = ["ffmpeg", "-nostdin", "-v", "error", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, check=True).stdout


def frames_of_ffmpeg(path, fps, shape):
    raw = ["-f", "rawvideo", "-pix_fmt", "rgb24", "-"]
    # The output's rate is stated too, or a late start would be filled with copies.
    data = ffmpeg("-i", path, "-vf", f"fps={fps},setpts=PTS-STARTPTS", "-r", fps, *raw)
    return np.frombuffer(data, np.uint8).reshape(-1, *shape)
