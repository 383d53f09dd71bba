"""The order of blocks, which decides where lanes reconverge, and who may skip a barrier."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from .builder import Block


@dataclass(frozen=True)
class Loop:
    header: str
    body: list["str | Loop"]
    """Starts with the header."""


def block_order(successors: Mapping[str, Sequence[str]]) -> list[str | Loop]:
    """A topological order in which each loop is contiguous.

    The machine always runs the earliest block that has lanes waiting. In this order, that brings
    lanes together again as early as they can be.
    """
    return _order(successors, set(successors), next(iter(successors)))


def _order(successors: Mapping[str, Sequence[str]], nodes: set[str], head: str) -> list[str | Loop]:
    """Tarjan's components of `nodes` without the edges to `head`, and then the same within each."""

    def following(node: str) -> Iterator[str]:
        return (n for n in reversed(successors[node]) if n in nodes and n != head)

    finished: list[str | Loop] = []
    open_nodes, low = [head], {head: 0}
    path = [(head, 0, following(head))]
    while path:
        node, place, remaining = path[-1]
        child = next(remaining, None)
        if child is None:
            path.pop()
            if low[node] < place:
                low[path[-1][0]] = min(low[path[-1][0]], low[node])
                continue
            component = set(open_nodes[place:])
            del open_nodes[place:]
            low.update(dict.fromkeys(component, len(nodes)))
            is_loop = len(component) > 1 or node in following(node)
            finished.append(Loop(node, _order(successors, component, node)) if is_loop else node)
        elif child in low:
            low[node] = min(low[node], low[child])
        else:
            low[child] = len(open_nodes)
            path.append((child, len(open_nodes), following(child)))
            open_nodes.append(child)
    return finished[::-1]


def barrier_rules(
    blocks: list[Block], barriers: list[tuple[Block, int]], end: int
) -> Iterator[tuple[int, list[int]]]:
    """For each barrier, the code that no lane may run, or be heading for, while others wait at it.

    A lane that returns early is no fault: the hardware stops counting it. A lane that goes around
    the barrier and carries on with the work after it is. The rule is two counted lists of ranges:
    the work after the barrier, and the blocks that lead to that work or to any barrier.
    """
    if not barriers:
        return
    bit = {block: 1 << n for n, block in enumerate(blocks)}
    ends = [block.start for block in blocks[1:]] + [end]
    ahead: dict[Block, int] = {}  # reachable without going around a loop
    for block in reversed(blocks):
        ahead[block] = bit[block]
        for successor in block.successors:
            ahead[block] |= ahead.get(successor, 0)
    reachable = dict(ahead)
    for block in blocks:  # a loop's header comes before everything that can return to it
        for successor in block.successors:
            reachable[block] |= reachable[successor]
    working = sum(bit[block] for block in blocks if _works(block))
    waiting = sum({bit[block] for block, _ in barriers})

    def ranges(chosen: list[tuple[int, int]]) -> list[int]:
        edges: list[int] = []
        for start, stop in chosen:
            if edges and edges[-1] == start:
                edges[-1] = stop
            else:
                edges += (start, stop)
        return [len(edges) // 2, *edges]

    spans = list(zip(blocks, ends, strict=True))
    for own, position in barriers:
        after = ahead[own] & working
        work = [(max(b.start, position), stop) for b, stop in spans if bit[b] & after]
        leads = [(b.start, stop) for b, stop in spans if reachable[b] & (after | waiting)]
        yield position, ranges(work) + ranges(leads)


def _works(block: Block) -> bool:
    """The compiler merges `out = 0; return;` with the kernel's last store, so that is not work."""
    names = {operation[0].rstrip("0123456789") for operation in block.operations}
    if names & {"load", "atomic", "copy", "locate_lds"}:
        return True
    return "store" in names and not block.merges_values
