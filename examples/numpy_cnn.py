"""A small convolutional network in plain NumPy, taken to hardware as it stands.

It tells strokes in four directions apart. The layers are in integers and the softmax in floats. The weights are
arguments, so the same IP runs any others.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import ipgen

SIDE, BATCH = 10, 4


def convolve(image, filters):
    windows = sliding_window_view(image, filters.shape[1:])
    return np.einsum("yxvu,fvu->fyx", windows, filters.astype(np.int32))


def max_pool(x):
    channels, rows, columns = x.shape
    return x.reshape(channels, rows // 2, 2, columns // 2, 2).max(axis=(2, 4))


def softmax(x):
    e = np.exp(x - x.max(axis=1, keepdims=True))
    return e / e.sum(axis=1, keepdims=True)


def classify(images, filters, bias, weights):
    scores = np.empty((len(images), len(weights)), np.float32)
    for n, image in enumerate(images):
        features = np.maximum(convolve(image, filters) + bias[:, None, None], 0)
        scores[n] = weights @ max_pool(features).ravel()
    return softmax(scores / 256)


def strokes(side):
    """One of each class, through the centre."""
    y, x = np.indices((side, side))
    return np.array([y == side // 2, x == side // 2, y == x, y + x == side - 1], np.int8)


def main():
    rng = np.random.default_rng(0)
    labels = rng.permutation(BATCH) % 4
    images = 40 * strokes(SIDE)[labels] + rng.integers(-8, 8, (BATCH, SIDE, SIDE), np.int8)
    # Nothing is trained: each filter matches one stroke, and each class adds up what its filter finds.
    filters, bias = 3 * strokes(3) - 1, np.full(4, -100, np.int32)
    weights = np.repeat(np.eye(4, dtype=np.int8), ((SIDE - 2) // 2) ** 2, axis=1)
    arguments = images, filters, bias, weights

    ip = ipgen.build(ipgen.kernel_from(classify, *arguments, max_operators={"exp": 1, "fdiv": 1}))
    probabilities = np.zeros((BATCH, 4), np.float32)
    run = ipgen.cosim(ip, *arguments, probabilities)

    np.testing.assert_allclose(probabilities, classify(*arguments), atol=1e-5)
    np.testing.assert_array_equal(probabilities.argmax(axis=1), labels)
    products = BATCH * ((SIDE - 2) ** 2 * filters.size + weights.size)
    print(f"classified {BATCH} images in {run.cycles} cycles, for {products} multiplications")


if __name__ == "__main__":
    main()
