"""Knowing a picture again after it was compressed, scaled or brightened, by a perceptual hash."""

import numpy as np

from fewlabel.data.examples import Bags

FREQUENCIES = 16  # along each side, so a hash has 256 bits
MOST_BITS = 44  # in which two copies differ. Unrelated pictures differ in 128.
CROWD, CROWD_FACTOR = 12, 2  # a copy is this many times nearer than the picture at that rank
BLOCK_PAIRS = 2**23


def picture_hashes(images: Bags) -> np.ndarray:
    """Return for each image, as 32 bytes, whether each of its lowest frequencies is above their median."""
    from scipy.fft import dctn

    hashes = []
    for positions in images.blocks(2000):
        grey = np.concatenate(list(images.take(positions))).mean(axis=1, dtype=np.float32)
        spectrum = dctn(grey, axes=(1, 2))[:, :FREQUENCIES, :FREQUENCIES].reshape(len(grey), -1)
        hashes.append(np.packbits(spectrum > np.median(spectrum, axis=1, keepdims=True), axis=1))
    return np.concatenate(hashes)


def near_pairs(hashes: np.ndarray, others: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the positions of the pairs, one picture from each set, that are copies of each other.

    Pictures of one scene from a fixed camera are all alike, so a copy must also stand out from the next nearest.
    """
    signs, their_signs = (2 * np.unpackbits(one, axis=1).astype(np.float32) - 1 for one in (hashes, others))
    n_bits, pairs = signs.shape[1], [np.zeros((2, 0), dtype=int)]
    for rows in np.array_split(np.arange(len(signs)), len(signs) * len(others) // BLOCK_PAIRS + 1):
        agreement = signs[rows] @ their_signs.T
        is_near = agreement >= n_bits - 2 * MOST_BITS
        for row in np.flatnonzero(is_near.any(axis=1)):
            distances, near = (n_bits - agreement[row]) / 2, np.flatnonzero(is_near[row])
            crowd = np.partition(distances, CROWD)[CROWD] if len(others) > CROWD else np.inf
            near = near[distances[near] * CROWD_FACTOR < crowd]
            pairs.append(np.stack([np.full(len(near), rows[row]), near]))
    own, theirs = np.hstack(pairs)
    return own, theirs
