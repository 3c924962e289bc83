"""Training of a perceptron with two hidden layers."""

import numpy as np

from benchmarks.suites.algorithm import Algorithm, Floats, uniform
from ipgen import f32, kernel

WIDEST = 32  # layer
RATE = 0.05


def exp(x):
    """The language has none. This is a cubic for a sixteenth of `x`, squared four times."""
    small = x * 0.0625
    power = 1 + small * (1 + small * (0.5 + small * (1 / 6)))
    for _ in range(4):
        power *= power
    return power


def forward(inputs, weights, biases, outputs, slopes):
    fan_in, width = weights.shape
    for j in range(width):
        outputs[j] = 0
        for i in range(fan_in):
            outputs[j] += weights[i, j] * inputs[i]
    for j in range(width):
        outputs[j] += biases[j]
    for j in range(width):
        outputs[j] = 1 / (1 + exp(-outputs[j]))
        slopes[j] = outputs[j] * (1 - outputs[j])


def gradient_of(weights, inputs, errors, gradient):
    for i in range(weights.shape[0]):
        for j in range(weights.shape[1]):
            gradient[i, j] = inputs[i] * errors[j]


def backward(weights, later_errors, slopes, errors):
    for i in range(weights.shape[0]):
        errors[i] = 0
        for j in range(weights.shape[1]):
            errors[i] += later_errors[j] * weights[i, j]
        errors[i] *= slopes[i]


def descend(weights, biases, gradient, errors):
    """Takes a step, then scales the weights and the biases to a norm of 1."""
    fan_in, width = weights.shape
    weight_squares = bias_squares = f32(0)
    for i in range(fan_in):
        for j in range(width):
            weights[i, j] -= RATE * gradient[i, j]
            weight_squares += weights[i, j] * weights[i, j]
    for j in range(width):
        biases[j] -= RATE * errors[j]
        bias_squares += biases[j] * biases[j]
    weight_norm, bias_norm = np.sqrt(weight_squares), np.sqrt(bias_squares)
    for i in range(fan_in):
        for j in range(width):
            weights[i, j] /= weight_norm
    for j in range(width):
        biases[j] /= bias_norm


@kernel
def backprop(
    w1: Floats[0],
    w2: Floats[1],
    w3: Floats[2],
    b1: Floats[3],
    b2: Floats[4],
    b3: Floats[5],
    samples: Floats[6],
    labels: Floats[7],
):
    out1, out2, out3 = [np.zeros(WIDEST, f32) for _ in range(3)]
    slopes1, slopes2, slopes3 = [np.zeros(WIDEST, f32) for _ in range(3)]
    errors1, errors2, errors3 = [np.zeros(WIDEST, f32) for _ in range(3)]
    gradient1, gradient2, gradient3 = [np.zeros((WIDEST, WIDEST), f32) for _ in range(3)]
    shares = np.zeros(WIDEST, f32)
    count, classes = labels.shape
    for sample in range(count):
        forward(samples[sample], w1, b1, out1, slopes1)
        forward(out1, w2, b2, out2, slopes2)
        forward(out2, w3, b3, out3, slopes3)
        total = f32(0)
        for j in range(classes):
            total += exp(out3[j])
        for j in range(classes):
            shares[j] = exp(out3[j]) / total
        for j in range(classes):
            errors3[j] = (shares[j] - labels[sample, j]) * slopes3[j]
        gradient_of(w3, out2, errors3, gradient3)
        backward(w3, errors3, slopes2, errors2)
        gradient_of(w2, out1, errors2, gradient2)
        backward(w2, errors2, slopes1, errors1)
        gradient_of(w1, samples[sample], errors1, gradient1)
        descend(w1, b1, gradient1, errors1)
        descend(w2, b2, gradient2, errors2)
        descend(w3, b3, gradient3, errors3)


def _network(rng, count, features, hidden, classes):
    shapes = (features, hidden), (hidden, hidden), (hidden, classes), hidden, hidden, classes
    parameters = (each / np.linalg.norm(each) for each in uniform(rng, *shapes))
    return *parameters, *uniform(rng, (count, features)), np.eye(classes, dtype=f32)[rng.integers(0, classes, count)]


def _check(old, new):
    """Against the gradient of the cross-entropy, taken numerically along the imaginary axis."""
    parameters = [each.astype(complex) for each in (old.w1, old.w2, old.w3, old.b1, old.b2, old.b3)]

    def loss(signal, label):
        for weights, biases in zip(parameters[:3], parameters[3:], strict=True):
            signal = 1 / (1 + np.exp(-(signal @ weights + biases)))
        return np.log(np.exp(signal).sum()) - signal @ label

    def gradient(array, example):
        slopes = np.zeros(array.shape)
        for at in np.ndindex(array.shape):
            array[at] += 1e-20j
            slopes[at] = loss(*example).imag * 1e20
            array[at] = array[at].real
        return slopes

    for example in zip(old.samples, old.labels, strict=True):
        stepped = [array - RATE * gradient(array, example) for array in parameters]
        parameters[:] = [array / np.linalg.norm(array) for array in stepped]
    return zip((new.w1, new.w2, new.w3, new.b1, new.b2, new.b3), parameters, strict=True)


ALGORITHMS = [Algorithm(backprop, _network, _check, size=(4, 13, 32, 3), tiny=(2, 3, 4, 2))]
