"""A network small enough to keep its run in git."""

import es


def build(actions):
    return es.Architecture([(16, 4, 20), (16, 1, 2)], 16)
