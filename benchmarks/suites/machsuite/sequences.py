"""Searching, aligning and decoding sequences."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from benchmarks.suites.algorithm import Algorithm, Bytes, Floats, Ints
from ipgen import f32, i32, kernel, u8


@kernel
def kmp(word: Bytes[0], text: Bytes[1], borders: Ints[2]) -> i32:
    """Counts the places where `word` stands in `text`, by Knuth, Morris and Pratt's method."""
    matched = i32(0)
    borders[0] = 0
    for at in range(1, len(word)):
        while matched > 0 and word[matched] != word[at]:
            matched = borders[matched - 1]
        if word[matched] == word[at]:
            matched += 1
        borders[at] = matched
    matched, count = i32(0), 0
    for letter in text:
        while matched > 0 and word[matched] != letter:
            matched = borders[matched - 1]
        if word[matched] == letter:
            matched += 1
        if matched == len(word):
            count += 1
            matched = borders[matched - 1]
    return count


def _text(rng, length, letters):
    word, text = np.array([0, 1, 0, 0, 1], u8), rng.integers(0, letters, length, u8)
    text[3:11] = [*word[:3], *word]  # two places that overlap
    return word, text, np.zeros(len(word), i32)


SAME, DIFFERENT, GAP = 1, -1, -1  # scores
DIAGONAL, LEFT, UP = range(3)
DASH, BLANK = b"- "


@kernel
def nw(s: Bytes[0], t: Bytes[1], scores: Ints[2], moves: Bytes[3], s_out: Bytes[4], t_out: Bytes[5]):
    """Needleman and Wunsch's alignment. It comes out backwards, and padded with blanks."""
    for j in range(len(s) + 1):
        scores[0, j] = j * GAP
    for i in range(len(t) + 1):
        scores[i, 0] = i * GAP
    for i in range(1, len(t) + 1):
        for j in range(1, len(s) + 1):
            diagonal = scores[i - 1, j - 1] + (SAME if s[j - 1] == t[i - 1] else DIFFERENT)
            up, left = scores[i - 1, j] + GAP, scores[i, j - 1] + GAP
            best = max(diagonal, up, left)
            scores[i, j] = best
            moves[i, j] = LEFT if best == left else UP if best == up else DIAGONAL
    i, j, length = len(t), len(s), 0
    while i > 0 or j > 0:
        if i == 0 or (j > 0 and moves[i, j] == LEFT):
            j -= 1
            s_out[length], t_out[length] = s[j], DASH
        elif j == 0 or moves[i, j] == UP:
            i -= 1
            s_out[length], t_out[length] = DASH, t[i]
        else:
            i, j = i - 1, j - 1
            s_out[length], t_out[length] = s[j], t[i]
        length += 1
    for at in range(length, len(s_out)):
        s_out[at] = BLANK
    for at in range(length, len(t_out)):
        t_out[at] = BLANK


def _strands(rng, n, m):
    s, t = (rng.choice(np.frombuffer(b"acgt", u8), length) for length in (n, m))
    return s, t, np.zeros((m + 1, n + 1), i32), np.zeros((m + 1, n + 1), u8), np.zeros(n + m, u8), np.zeros(n + m, u8)


def _check_nw(old, new):
    """The alignment spells both sequences, and has the best score, which running maxima find a row at a time."""
    ramp = GAP * np.arange(len(old.s) + 1)
    row = ramp
    for letter in old.t:
        from_above = np.maximum(row[1:] + GAP, row[:-1] + np.where(old.s == letter, SAME, DIFFERENT))
        row = np.maximum.accumulate(np.append(row[0] + GAP, from_above) - ramp) + ramp
    s, t = (out[out != BLANK][::-1] for out in (new.s_out, new.t_out))
    score = np.where((s == DASH) | (t == DASH), GAP, np.where(s == t, SAME, DIFFERENT)).sum()
    return [(s[s != DASH], old.s), (t[t != DASH], old.t), (score, row[-1]), (new.scores[-1], row)]


MOST_STEPS, MOST_STATES = 32, 32


@kernel
def viterbi(seen: Bytes[0], start: Floats[1], move: Floats[2], emit: Floats[3], states: Bytes[4]):
    """The likeliest states of a hidden Markov model. Its tables have negated logarithms of probabilities."""
    steps, count = len(seen), len(start)
    assert steps <= MOST_STEPS and count <= MOST_STATES
    costs = np.zeros((MOST_STEPS, MOST_STATES), f32)
    for state in range(count):
        costs[0, state] = start[state] + emit[state, seen[0]]
    for step in range(1, steps):
        for state in range(count):
            least = costs[step - 1, 0] + move[0, state] + emit[state, seen[step]]
            for source in range(1, count):
                cost = costs[step - 1, source] + move[source, state] + emit[state, seen[step]]
                if cost < least:
                    least = cost
            costs[step, state] = least
    best, least = 0, costs[steps - 1, 0]
    for state in range(1, count):
        if costs[steps - 1, state] < least:
            best, least = state, costs[steps - 1, state]
    states[steps - 1] = best
    for step in reversed(range(steps - 1)):
        best, least = 0, costs[step, 0] + move[0, states[step + 1]]
        for state in range(1, count):
            cost = costs[step, state] + move[state, states[step + 1]]
            if cost < least:
                best, least = state, cost
        states[step] = best


def _model(rng, steps, count):
    start, move, emit = (-np.log(rng.dirichlet(np.ones(count), rows)).astype(f32) for rows in (None, count, count))
    return rng.integers(0, count, steps, u8), start, move, emit, np.zeros(steps, u8)


def _check_viterbi(old, new):
    """The path costs the least that any does, which a pass from the end finds."""
    rest = np.zeros(len(old.start))
    for symbol in old.seen[:0:-1]:
        rest = (old.move + old.emit[:, symbol] + rest).min(axis=1)
    path = new.states
    cost = old.start[path[0]] + old.move[path[:-1], path[1:]].sum() + old.emit[path, old.seen].sum()
    return [(cost, (old.start + old.emit[:, old.seen[0]] + rest).min())]


ALGORITHMS = [
    Algorithm(
        kmp,
        _text,
        lambda old, new: [(new.result, (sliding_window_view(old.text, len(old.word)) == old.word).all(axis=1).sum())],
        size=(20_000, 4),
        tiny=(60, 2),
    ),
    Algorithm(nw, _strands, _check_nw, size=(160, 150), tiny=(9, 7)),
    Algorithm(viterbi, _model, _check_viterbi, size=(32, 32), tiny=(6, 4)),
]
