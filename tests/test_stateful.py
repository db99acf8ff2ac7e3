"""No sequence of calls crashes an estimator, or leaves it other than its last good fit made it."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import pymanifold as pm

rng = np.random.default_rng(0)
CLOUDS = [rng.random(shape) for shape in [(90, 2), (300, 3), (60, 7), (120, 40), (4, 3), (1, 2)]]
CLOUDS += [CLOUDS[1].round(1).astype(np.float32), pd.DataFrame(CLOUDS[1], columns=list("abc"))]
CLOUDS += [sparse.random_array((80, 900), density=0.02, rng=0, format="csr")]
FAULTS = {
    "none": lambda X, y: (X, y),
    "short y": lambda X, y: (X, y[:-1]),
    "NaN": lambda X, y: (X * np.nan, y),
    "equal rows": lambda X, y: (X * 0, y),
}
PARAMETERS = {
    pm.LocallyLinearEmbedding: {
        "n_neighbors": ["auto", 3, 12, 1000],
        "n_components": [1, 2, 5],
        "method": ["standard", "modified", "hessian", "ltsa", "none"],
        "metric": ["euclidean", "cosine", "precomputed"],
        "eps": [None, 0.5],
    },
    pm.ManifoldRegressor: {
        "n_neighbors": ["auto", 2, 20, 1000],
        "dim": ["auto", 1, 2, 50],
        "method": ["auto", "chart", "tangent", "ambient", "ridge", "noisy", "none"],
    },
    pm.KNeighborsTransformer: {"metric": ["euclidean", "cosine", "none"], "n_jobs": [None, 1]},
}


def answers(model, X):
    """The result of each method, or the kind of its refusal."""
    found = []
    for name in ("predict", "gradient", "transform", "distance_to_data"):
        try:
            result = getattr(model, name)(X) if hasattr(model, name) else None
        except ValueError as error:
            result = isinstance(error, NotFittedError)
        found.append(result.toarray() if sparse.issparse(result) else result)
    return found


def machine(kind):
    changes = [{name: value} for name, values in PARAMETERS[kind].items() for value in values]

    class Machine(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.model, self.reference, self.rows = kind(), kind(), CLOUDS[0]

        @rule(X=st.sampled_from(CLOUDS), fault=st.sampled_from(["none", "none", *FAULTS]))
        def fit(self, X, fault):
            given = FAULTS[fault](X, np.cos(np.arange(X.shape[0])))
            try:
                self.model.fit(*given)
            except ValueError:
                return
            self.reference, self.rows = clone(self.model).fit(*given), given[0] * 1.01

        @rule(change=st.sampled_from(changes))
        def set_params(self, change):
            self.model.set_params(**change)

        @rule(store=st.sampled_from([lambda m: pickle.loads(pickle.dumps(m)), copy.deepcopy]))
        def reload(self, store):
            self.model = store(self.model)

        @rule(X=st.sampled_from(CLOUDS))
        def use_on_other_rows(self, X):
            np.testing.assert_equal(answers(self.model, X), answers(self.reference, X))

        @invariant()
        def is_the_last_good_fit(self):
            self.use_on_other_rows(X=self.rows)

    return Machine


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("kind", PARAMETERS, ids=lambda kind: kind.__name__)
def test_any_sequence_of_calls(kind):
    run_state_machine_as_test(
        machine(kind), settings=settings(max_examples=15, stateful_step_count=15)
    )
