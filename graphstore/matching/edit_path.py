"""The minimum-cost edit path between two registered graphs.

Substituting a vertex costs the distance; deleting or inserting one costs its degree times alpha. An optimal
path substitutes only where that costs less than a deletion plus an insertion, so the paper's
(m + n)-square assignment problem reduces to a sparse one over those pairs.
"""

import numpy as np

from .._utils.arrays import Floats, Ints
from .._utils.jit import kernel

# The entry of an index array that refers to no element.
UNASSIGNED = -1


def compute_edit_path(
    source_xy: Floats, source_degrees: Ints, destination_xy: Floats, destination_degrees: Ints, alpha: float
) -> tuple[Ints, float]:
    """Return the substitutions, (k, 2) as (source, destination) in destination order, and the total cost."""
    return find_substitutions(
        np.array(source_xy, np.float64, order="C").reshape(-1, 2),
        alpha * np.asarray(source_degrees, np.float64),
        np.array(destination_xy, np.float64, order="C").reshape(-1, 2),
        alpha * np.asarray(destination_degrees, np.float64),
    )


@kernel
def find_substitutions(
    source_xy: Floats, deletion_costs: Floats, destination_xy: Floats, insertion_costs: Floats
) -> tuple[Ints, float]:
    """Return the result of `compute_edit_path`, given each vertex's deletion or insertion cost."""
    row_offsets, columns, costs = _build_cost_matrix(
        source_xy, deletion_costs, destination_xy, insertion_costs
    )
    column_count = len(destination_xy) + len(source_xy)
    row_of_column, row_costs = _solve_assignment(row_offsets, columns, costs, column_count)
    substituted = np.flatnonzero(row_of_column[: len(destination_xy)] != UNASSIGNED)
    total_cost = float(deletion_costs.sum() + insertion_costs.sum() + row_costs.sum())
    return np.column_stack((row_of_column[substituted], substituted)), max(total_cost, 0.0)


@kernel
def _build_cost_matrix(
    source_xy: Floats, deletion_costs: Floats, destination_xy: Floats, insertion_costs: Floats
) -> tuple[Ints, Ints, Floats]:
    """Return the negative net costs in CSR form. Each row ends in its own zero-cost column: its deletion."""
    source_count, destination_count = len(source_xy), len(destination_xy)
    row_offsets = np.zeros(source_count + 1, np.int64)
    capacity = source_count * (destination_count + 1)  # pages that are never written take no memory
    columns, costs = np.empty(capacity, np.int32), np.empty(capacity)
    entry_count = 0
    for i in range(source_count):
        x, y = source_xy[i, 0], source_xy[i, 1]
        for j in range(destination_count):
            squared_distance = (x - destination_xy[j, 0]) ** 2 + (y - destination_xy[j, 1]) ** 2
            avoided_cost = deletion_costs[i] + insertion_costs[j]
            if squared_distance < avoided_cost * avoided_cost:
                columns[entry_count], costs[entry_count] = j, np.sqrt(squared_distance) - avoided_cost
                entry_count += 1
        columns[entry_count], costs[entry_count] = destination_count + i, 0.0
        entry_count += 1
        row_offsets[i + 1] = entry_count
    return row_offsets, columns, costs


@kernel
def _solve_assignment(
    row_offsets: Ints, columns: Ints, costs: Floats, column_count: int
) -> tuple[Ints, Floats]:
    """Return each column's row and each row's cost, by shortest augmenting paths (Jonker and Volgenant)."""
    row_count = len(row_offsets) - 1
    row_of_column, column_of_row = np.full(column_count, UNASSIGNED), np.full(row_count, UNASSIGNED)
    row_costs = np.zeros(row_count)
    potentials, distances = np.zeros(column_count), np.zeros(column_count)
    predecessor_rows, predecessor_costs = np.empty(column_count, np.int64), np.empty(column_count)
    # The root row of the last search that reached or settled each column. They need no reset.
    reached_by, settled_by = np.full(column_count, UNASSIGNED), np.full(column_count, UNASSIGNED)
    queue = np.empty(column_count, np.int64)  # the settled columns, then the frontier
    for root in range(row_count):
        row, offset, settled_count, reached_count = root, 0.0, 0, 0
        while True:  # Dijkstra's algorithm, until it settles an unassigned column
            for k in range(row_offsets[row], row_offsets[row + 1]):
                column = columns[k]
                distance = offset + costs[k] - potentials[column]
                if reached_by[column] != root:
                    reached_by[column], queue[reached_count] = root, column
                    reached_count += 1
                elif settled_by[column] == root or distance >= distances[column]:
                    continue
                distances[column] = distance
                predecessor_rows[column], predecessor_costs[column] = row, costs[k]
            nearest = settled_count
            for k in range(settled_count + 1, reached_count):
                if distances[queue[k]] < distances[queue[nearest]]:
                    nearest = k
            end_column = queue[nearest]
            queue[nearest], queue[settled_count] = queue[settled_count], end_column
            settled_by[end_column] = root
            settled_count += 1
            row = row_of_column[end_column]
            if row == UNASSIGNED:
                break
            offset = distances[end_column] - row_costs[row] + potentials[end_column]
        for k in range(settled_count):
            potentials[queue[k]] += distances[queue[k]] - distances[end_column]
        while end_column != UNASSIGNED:  # augment along the path, back to the root
            row = predecessor_rows[end_column]
            row_of_column[end_column], row_costs[row] = row, predecessor_costs[end_column]
            column_of_row[row], end_column = end_column, column_of_row[row]
    return row_of_column, row_costs
