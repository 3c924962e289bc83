"""Lennard-Jones forces between atoms."""

import numpy as np

from benchmarks.suites.algorithm import Algorithm, Floats, Ints, ports, uniform
from ipgen import f32, i32, kernel

VECTOR = np.dtype([("x", f32), ("y", f32), ("z", f32)])
Vectors = ports(VECTOR)
REPULSION, ATTRACTION = 1.5, 2.0


def strength(dx, dy, dz):
    """The force over the distance."""
    inverse_square = 1 / (dx * dx + dy * dy + dz * dz)
    inverse_sixth = inverse_square * inverse_square * inverse_square
    return inverse_square * (inverse_sixth * (REPULSION * inverse_sixth - ATTRACTION))


def _forces(positions, near):
    """`near[i, j]` says whether atom `j` acts on atom `i`."""
    apart = positions[:, None] - positions
    distance = np.where(near, np.linalg.norm(apart, axis=2), np.inf)
    return (apart * (REPULSION * distance**-14 - ATTRACTION * distance**-8)[..., None]).sum(axis=1)


def _lattice(rng, *shape):
    """Points that are shaken a little, so that no two come close."""
    points = np.indices(shape).reshape(3, -1).T
    return (points + rng.uniform(-0.1, 0.1, points.shape)).astype(f32)


@kernel
def md_knn(x: Floats[0], y: Floats[1], z: Floats[2], nearest: Ints[3], fx: Floats[4], fy: Floats[5], fz: Floats[6]):
    atoms, neighbours = nearest.shape
    for atom in range(atoms):
        own_x, own_y, own_z = x[atom], y[atom], z[atom]
        push_x = push_y = push_z = f32(0)
        for k in range(neighbours):
            other = nearest[atom, k]
            dx, dy, dz = own_x - x[other], own_y - y[other], own_z - z[other]
            scale = strength(dx, dy, dz)
            push_x += scale * dx
            push_y += scale * dy
            push_z += scale * dz
        fx[atom], fy[atom], fz[atom] = push_x, push_y, push_z


def _neighbour_lists(rng, side, neighbours):
    points = rng.permutation(_lattice(rng, side, side, side))
    nearest = np.linalg.norm(points[:, None] - points, axis=2).argsort(axis=1)[:, 1 : neighbours + 1]
    return *(axis.copy() for axis in points.T), nearest.astype(i32), *uniform(rng, *[len(points)] * 3)


def _check_knn(old, new):
    near = np.zeros((len(old.x),) * 2, bool)
    np.put_along_axis(near, old.nearest, True, axis=1)
    return [(np.column_stack([new.fx, new.fy, new.fz]), _forces(np.column_stack([old.x, old.y, old.z]), near))]


def around(at, length):
    return range(max(at - 1, 0), min(at + 2, length))


@kernel
def md_grid(counts: Ints[0], places: Vectors[1], forces: Vectors[2]):
    """Each cell of a grid holds some atoms, which feel those of the 27 cells round it."""
    nx, ny, nz = counts.shape
    for i in range(nx):
        for j in range(ny):
            for k in range(nz):
                for p in around(i, nx):
                    for q in around(j, ny):
                        for r in around(k, nz):
                            for atom in range(counts[i, j, k]):
                                own, force = places[i, j, k, atom], forces[i, j, k, atom]
                                add_forces(own, places[p, q, r], counts[p, q, r], force)


def add_forces(own, cell, count, force):
    x, y, z = own["x"], own["y"], own["z"]
    push_x, push_y, push_z = force["x"], force["y"], force["z"]
    for slot in range(count):
        other = cell[slot]
        if other["x"] != x or other["y"] != y or other["z"] != z:
            dx, dy, dz = x - other["x"], y - other["y"], z - other["z"]
            scale = strength(dx, dy, dz)
            push_x += scale * dx
            push_y += scale * dy
            push_z += scale * dz
    force["x"], force["y"], force["z"] = push_x, push_y, push_z


def _cells(rng, *shape):
    """A cell has 3 x 2 x 2 sites of the lattice, of which some are taken."""
    nx, ny, nz = shape
    sites = _lattice(rng, 3 * nx, 2 * ny, 2 * nz).reshape(nx, 3, ny, 2, nz, 2, 3)
    places = sites.transpose(0, 2, 4, 1, 3, 5, 6).reshape(*shape, 12, 3).copy().view(VECTOR)[..., 0]
    return rng.integers(2, 11, shape, i32), places, np.zeros_like(places)


def _check_grid(old, new):
    taken = np.arange(old.places.shape[3]) < old.counts[..., None]
    cells = np.argwhere(taken)[:, :3]
    near = (abs(cells[:, None] - cells) <= 1).all(axis=2) & ~np.eye(len(cells), dtype=bool)
    return [(np.array(new.forces[taken].tolist()), _forces(np.array(old.places[taken].tolist()), near))]


ALGORITHMS = [
    Algorithm(md_knn, _neighbour_lists, _check_knn, size=(10, 16), tiny=(2, 4)),
    Algorithm(md_grid, _cells, _check_grid, size=(4, 4, 4), tiny=(3, 1, 2)),
]
