"""Sources that stop for the rates and channels of their sound."""

from scenes import Scene, scene
from sounds import sounds
from support import noise, put


def shapes_are(*shapes):
    return lambda data: [data[key]["audio"].shape for key in sorted(data)] == list(shapes)


@scene("mixed-sample-rates")
def one_file_at_half_the_rate(src):
    sounds(src, "0.wav", "1.wav", length=400)
    sounds(src, "2.wav", length=400, rate=8000)
    return Scene(shapes_are((400, 1), (400, 1), (800, 1)))


@scene("mixed-sample-rates")
def another_rate_on_a_later_night(src):
    def before(convert):
        sounds(src, "0.wav", "1.wav", length=400)
        convert("--tile", "400")
        sounds(src, "2.wav", length=400, rate=8000)

    return Scene(shapes_are(*[(400, 1)] * 4), before=before)


@scene("mixed-channels")
def other_channels_and_another_rate(src):
    sounds(src, "0.wav", "1.wav", length=400)
    sounds(src, "2.wav", length=400, rate=32000, channels=2)
    return Scene(shapes_are((400, 1), (400, 1), (200, 1)))


@scene("mixed-channels")
def stereo_on_a_later_night(src):
    def before(convert):
        sounds(src, "0.wav", "1.wav", length=400)
        convert("--max-rejected", "5")
        sounds(src, "2.wav", length=400, rate=32000, channels=2)

    shapes = shapes_are((400, 1), (400, 1), (200, 1))
    return Scene(shapes, before=before, flags=["--max-rejected", "5"])


@scene("mixed-channels")
def stereo_beside_pictures(src):
    for number in (1, 2):
        sounds(src, f"{number}.wav", length=400, channels=number)
        put(src / f"{number}.png", noise(number))

    def check(data):
        return {(each["audio"].shape, each["image"].shape) for each in data.values()} == {
            ((400, 1), (8, 6, 3))
        }

    flags = ["--media", "--pattern", "audio={id}.wav", "--pattern", "image={id}.png"]
    return Scene(check, flags=flags)
