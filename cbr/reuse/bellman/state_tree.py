"""The stored states that are nearest to a point, by an R-tree (Guttman, 1984).

It stays balanced as it grows, so that no insertion has to rebuild it.
"""

import math

import cython

from cbr.core.buffers import FLOAT, INT, Buffer
from cbr.reuse.bellman.space import BOXES, Space

_INF = cython.declare(cython.double, math.inf)
_BOXES = cython.declare(cython.Py_ssize_t, BOXES)  # A node with so many entries is split.


@cython.final
@cython.cclass
class Points:
    """Each stored state's coordinates, by its slot, and lists of the nearest ones.

    Such a list is a distance and a slot for each state, the nearest first. An empty place has an
    infinite distance.
    """

    width: cython.Py_ssize_t
    coordinates: Buffer
    ranks: Buffer
    """A hash of each point, which settles ties whatever order the states came in."""

    def __init__(self, width: cython.Py_ssize_t) -> None:
        self.width = width
        self.coordinates, self.ranks = Buffer(1, FLOAT), Buffer(1, FLOAT)

    @cython.cfunc
    def put(self, slot: cython.Py_ssize_t, point: cython.p_double, rank: float) -> None:
        self.coordinates.reserve((slot + 1) * self.width)
        self.ranks.reserve(slot + 1)
        self.ranks.floats[slot] = rank
        for axis in range(self.width):
            self.coordinates.floats[slot * self.width + axis] = point[axis]

    @cython.cfunc
    def at(self, slot: cython.Py_ssize_t) -> cython.p_double:
        return self.coordinates.floats_from(slot * self.width)

    @cython.cfunc
    def offer(
        self,
        nearest: cython.p_double,
        count: cython.Py_ssize_t,
        slot: cython.Py_ssize_t,
        distance: float,
    ) -> None:
        """Put a state into a list of so many, if it is among the nearest."""
        ranks, at = self.ranks.floats, 2 * count
        while at and distance <= nearest[at - 2]:
            other = cython.cast(cython.Py_ssize_t, nearest[at - 1])
            if distance == nearest[at - 2] and ranks[slot] > ranks[other]:
                break
            if at < 2 * count:
                nearest[at], nearest[at + 1] = nearest[at - 2], nearest[at - 1]
            at -= 2
        if at < 2 * count:
            nearest[at], nearest[at + 1] = distance, slot


@cython.final
@cython.cclass
class _Node:
    size: cython.Py_ssize_t
    boxes: Buffer
    """One for each entry, as `Space.to_boxes` takes them. In a leaf, a box is a point."""
    slots: Buffer
    children: list["_Node"] | None
    """None in a leaf."""
    gaps: Buffer
    """For a search, the distance to each box."""

    def __init__(self, width: cython.Py_ssize_t, children: list["_Node"] | None) -> None:
        self.size, self.children = 0, children
        self.boxes = Buffer(2 * width * _BOXES, FLOAT)
        self.slots, self.gaps = Buffer(_BOXES, INT), Buffer(_BOXES, FLOAT)


@cython.final
@cython.cclass
class StateTree:
    size: cython.Py_ssize_t
    _points: Points
    _width: cython.Py_ssize_t
    _root: _Node

    def __init__(self, points: Points) -> None:
        self.size, self._points, self._width = 0, points, points.width
        self._root = _Node(points.width, None)

    @cython.cfunc
    def find(
        self,
        space: Space,
        point: cython.p_double,
        nearest: cython.p_double,
        count: cython.Py_ssize_t,
    ) -> None:
        """Fill a list of the nearest states."""
        for at in range(count):
            nearest[2 * at], nearest[2 * at + 1] = _INF, 0
        self._search(self._root, space, point, nearest, count)

    @cython.cfunc
    def _search(
        self,
        node: _Node,
        space: Space,
        point: cython.p_double,
        nearest: cython.p_double,
        count: cython.Py_ssize_t,
    ) -> None:
        last, gaps = 2 * count - 2, node.gaps.floats
        space.to_boxes(point, node.boxes.floats, node.size, gaps)
        if node.children is None:
            for at in range(node.size):
                if gaps[at] <= nearest[last]:
                    self._points.offer(nearest, count, node.slots.ints[at], gaps[at])
            return
        for _ in range(node.size):
            best: cython.Py_ssize_t = 0
            least = gaps[0]
            for at in range(1, node.size):
                if gaps[at] < least:
                    best, least = at, gaps[at]
            if least > nearest[last]:
                return
            gaps[best] = _INF
            self._search(node.children[best], space, point, nearest, count)

    @cython.cfunc
    def add(self, space: Space, slot: cython.Py_ssize_t) -> None:
        self.size += 1
        sibling = self._insert(space, self._root, slot)
        if sibling is not None:
            old, self._root = self._root, _Node(self._width, [])
            self._adopt(self._root, old)
            self._adopt(self._root, sibling)

    @cython.cfunc
    def remove(self, space: Space, slot: cython.Py_ssize_t) -> None:
        self.size -= 1
        self._delete(space, self._root, slot)
        if not self.size:
            self._root = _Node(self._width, None)

    @cython.cfunc
    def _fit(self, node: _Node, at: cython.Py_ssize_t, child: _Node) -> None:
        """Make an entry's box the smallest that holds its child's entries."""
        boxes, inner = node.boxes.floats, child.boxes.floats
        for axis in range(self._width):
            lows, highs, low, high = 2 * axis * _BOXES, (2 * axis + 1) * _BOXES, _INF, -_INF
            for entry in range(child.size):
                low, high = min(low, inner[lows + entry]), max(high, inner[highs + entry])
            boxes[lows + at], boxes[highs + at] = low, high

    @cython.cfunc
    def _adopt(self, node: _Node, child: _Node) -> None:
        assert node.children is not None
        node.children.append(child)
        self._fit(node, node.size, child)
        node.size += 1

    @cython.cfunc
    def _insert(self, space: Space, node: _Node, slot: cython.Py_ssize_t) -> _Node | None:
        """Gives the node's new sibling, if it had to split."""
        point, width = self._points.at(slot), self._width
        if node.children is None:
            for end in range(2 * width):
                node.boxes.floats[end * _BOXES + node.size] = point[end // 2]
            node.slots.ints[node.size] = slot
            node.size += 1
        else:
            best: cython.Py_ssize_t = 0
            least = _INF
            for at in range(node.size):
                cost = self._cost_to_hold(space, node.boxes.floats_from(at), point)
                if cost < least:
                    best, least = at, cost
            child: _Node = node.children[best]
            sibling = self._insert(space, child, slot)
            self._fit(node, best, child)
            if sibling is not None:
                self._adopt(node, sibling)
        return self._split(space, node) if node.size == _BOXES else None

    @cython.cfunc
    def _cost_to_hold(self, space: Space, box: cython.p_double, point: cython.p_double) -> float:
        """How much the box's sides would grow; and of boxes that need not, a little of its size."""
        before = after = 0.0
        for axis in range(self._width):
            low, high = box[2 * axis * _BOXES], box[(2 * axis + 1) * _BOXES]
            before += space.extent(axis, high - low)
            after += space.extent(axis, max(high, point[axis]) - min(low, point[axis]))
        return after - 0.99 * before

    @cython.cfunc
    def _split(self, space: Space, node: _Node) -> _Node:
        """Move half the entries to a new node, along the axis on which they are spread widest."""
        width = self._width
        middles = node.boxes.array.reshape(width, 2, _BOXES).sum(1).T / 2
        lows, highs = middles.min(0).tolist(), middles.max(0).tolist()
        spreads = [space.extent(axis, highs[axis] - lows[axis]) for axis in range(width)]
        order = middles[:, spreads.index(max(spreads))].argsort(kind="stable")
        sibling = _Node(width, None if node.children is None else [])
        for at in sorted(order[node.size // 2 :].tolist(), reverse=True):
            self._copy(node, at, sibling, sibling.size)
            sibling.size += 1
            self._drop(node, at)
        return sibling

    @cython.cfunc
    def _copy(
        self, source: _Node, at: cython.Py_ssize_t, target: _Node, place: cython.Py_ssize_t
    ) -> None:
        for end in range(2 * self._width):
            target.boxes.floats[end * _BOXES + place] = source.boxes.floats[end * _BOXES + at]
        target.slots.ints[place] = source.slots.ints[at]
        if source.children is not None and target.children is not None:
            target.children[place : place + 1] = [source.children[at]]

    @cython.cfunc
    def _drop(self, node: _Node, at: cython.Py_ssize_t) -> None:
        """The last entry moves into its place."""
        node.size -= 1
        self._copy(node, node.size, node, at)
        if node.children is not None:
            node.children.pop()

    @cython.cfunc
    def _delete(self, space: Space, node: _Node, slot: cython.Py_ssize_t) -> cython.bint:
        space.to_boxes(self._points.at(slot), node.boxes.floats, node.size, node.gaps.floats)
        for at in range(node.size):
            if node.children is None:
                if node.slots.ints[at] == slot:
                    self._drop(node, at)
                    return True
            elif not node.gaps.floats[at]:
                child: _Node = node.children[at]
                if self._delete(space, child, slot):
                    self._fit(node, at, child)
                    if not child.size:
                        self._drop(node, at)
                    return True
        return False
