"""A --map that changes nothing."""


def same(sample):
    return sample
