"""From a cloud to its embedding, stage by stage. This much loads without scikit-learn."""

import numpy as np

from .._base.cloud import Cloud
from .._base.errors import warn
from .._base.progress import report
from .._types import MatrixLike
from ..neighbors.approximate import NeighborSearch
from ..neighbors.duplicates import merge_duplicates
from ..neighbors.metrics import METRICS
from .candidates import candidate_settings, search_size
from .graph import Graph
from .neighborhoods import neighbor_graph
from .refine import refine
from .selection import best_embedding
from .settings import Settings
from .solve import Embedding, embed
from .state import FittedEmbedding


def fit_embedding(
    cloud: Cloud, settings: Settings, neighbors: MatrixLike | None
) -> FittedEmbedding:
    report("neighbours", 0.0)
    metric = METRICS[settings.metric]
    whole = metric.space(metric.to_rows(cloud.rows, training=True), cloud.precision.max())
    search = NeighborSearch(settings.algorithm)
    distinct = merge_duplicates(whole, search_size(whole, settings), search)

    def attempt(candidate: Settings) -> Embedding:
        return embed(distinct, neighbor_graph(distinct, candidate, neighbors, search), candidate)

    candidates = candidate_settings(distinct.space, settings, neighbors is not None)
    best = best_embedding(distinct, candidates, attempt)
    if settings.refine:
        best = best._replace(coordinates=refine(best.coordinates, best.residual, settings.seed))
    state = FittedEmbedding.of(whole, distinct, best, search.recall)
    _warn_of_repairs(state, best.graph)
    return state


def _warn_of_repairs(state: FittedEmbedding, graph: Graph) -> None:
    """One warning says them all."""
    sizes, repairs = np.bincount(state.pieces[state.groups.labels]), []
    if len(sizes) > 1:
        listed = ", ".join(map(str, sizes[:20])) + ", ..." * (len(sizes) > 20)
        repairs.append(
            f"The data falls into {len(sizes)} separate pieces, of sizes {listed}. Each is "
            "embedded by itself, so their relative positions mean nothing. "
            "See the estimator's labels_."
        )
    if graph.grown:
        repairs.append(
            f"{graph.grown} neighbourhoods were grown to open closed groups of points, which "
            "would have collapsed the embedding. A larger n_neighbors avoids this."
        )
    if state.estimated_share:
        repairs.append(
            f"{state.estimated_share:.1%} of the distances within neighbourhoods are missing from "
            "X, and were estimated from the stored ones. Storing more in each row avoids this."
        )
    if repairs:
        warn(" ".join(repairs))
