"""A function for --map: it drops the squares, and stores each other picture twice."""


def mirrored(sample):
    if sample["label"] == "square":
        return None
    return [sample, {**sample, "image": sample["image"][:, ::-1]}]
