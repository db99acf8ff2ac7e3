"""Learning from data on a manifold: LLE, its spectrum, and regression that respects curvature."""

from importlib import import_module
from typing import TYPE_CHECKING

from ._kernels import backend as backend
from ._types import ConvergenceError as ConvergenceError

__version__ = "0.1.0"

if TYPE_CHECKING:
    from . import distributed as distributed
    from . import studies as studies
    from . import theory as theory
    from .compare import Comparison as Comparison
    from .compare import compare_spectra as compare_spectra
    from .domains import Annulus as Annulus
    from .domains import Ball as Ball
    from .domains import Disc as Disc
    from .domains import Interval as Interval
    from .domains import RadialDomain as RadialDomain
    from .domains import SphericalCap as SphericalCap
    from .geometry.curves import FrenetFrames as FrenetFrames
    from .geometry.curves import frenet_frames as frenet_frames
    from .geometry.depth import boundary_depth as boundary_depth
    from .geometry.dimension import intrinsic_dimension as intrinsic_dimension
    from .geometry.surfaces import LocalGeometry as LocalGeometry
    from .geometry.surfaces import local_geometry as local_geometry
    from .limit.asymptotic import limit_spectrum as limit_spectrum
    from .limit.continuum import continuum_spectrum as continuum_spectrum
    from .limit.modes import RadialSpectrum as RadialSpectrum
    from .limit.operator import Coefficients as Coefficients
    from .limit.operator import LimitOperator as LimitOperator
    from .limit.operator import OperatorSpectrum as OperatorSpectrum
    from .lle.estimator import LocallyLinearEmbedding as LocallyLinearEmbedding
    from .lle.fitting import locally_linear_embedding as locally_linear_embedding
    from .lle.linear_operator import lle_operator as lle_operator
    from .lle.spectrum import Spectrum as Spectrum
    from .lle.spectrum import lle_spectrum as lle_spectrum
    from .lle.weights import lle_matrix as lle_matrix
    from .lle.weights import lle_weights as lle_weights
    from .neighbors.search import knn as knn
    from .neighbors.search import radius_neighbors as radius_neighbors
    from .neighbors.transformer import KNeighborsTransformer as KNeighborsTransformer
    from .regression.affine import AffineFit as AffineFit
    from .regression.affine import affine_fit as affine_fit
    from .regression.diagnosis import Diagnosis as Diagnosis
    from .regression.estimator import ManifoldRegressor as ManifoldRegressor
    from .studies.conjectures import QuadraticForms as QuadraticForms
    from .studies.convergence import ConvergenceStudy as ConvergenceStudy
    from .studies.convergence import convergence_study as convergence_study
    from .studies.images import ImageStudy as ImageStudy
    from .theory import Uniqueness as Uniqueness

# Names load on first use, so that a search does not wait for SciPy or scikit-learn.
_MODULES = ("distributed", "studies", "theory")
_NAMES = {
    "compare": ["Comparison", "compare_spectra"],
    "domains": ["Annulus", "Ball", "Disc", "Interval", "RadialDomain", "SphericalCap"],
    "geometry.curves": ["FrenetFrames", "frenet_frames"],
    "geometry.depth": ["boundary_depth"],
    "geometry.dimension": ["intrinsic_dimension"],
    "geometry.surfaces": ["LocalGeometry", "local_geometry"],
    "limit.asymptotic": ["limit_spectrum"],
    "limit.continuum": ["continuum_spectrum"],
    "limit.modes": ["RadialSpectrum"],
    "limit.operator": ["Coefficients", "LimitOperator", "OperatorSpectrum"],
    "lle.estimator": ["LocallyLinearEmbedding"],
    "lle.fitting": ["locally_linear_embedding"],
    "lle.linear_operator": ["lle_operator"],
    "lle.spectrum": ["Spectrum", "lle_spectrum"],
    "lle.weights": ["lle_matrix", "lle_weights"],
    "neighbors.search": ["knn", "radius_neighbors"],
    "neighbors.transformer": ["KNeighborsTransformer"],
    "regression.affine": ["AffineFit", "affine_fit"],
    "regression.diagnosis": ["Diagnosis"],
    "regression.estimator": ["ManifoldRegressor"],
    "theory": ["Uniqueness"],
    "studies.conjectures": ["QuadraticForms"],
    "studies.images": ["ImageStudy"],
    "studies.convergence": ["ConvergenceStudy", "convergence_study"],
}
_HOMES = {name: module for module, names in _NAMES.items() for name in names}

if not TYPE_CHECKING:
    __all__ = ["ConvergenceError", "backend", "theory", *_HOMES]

    def __getattr__(name: str) -> object:
        if name in _MODULES:
            return import_module(f".{name}", __name__)
        if name not in _HOMES:
            raise AttributeError(f"module 'pymanifold' has no attribute {name!r}")
        value = globals()[name] = getattr(import_module(f".{_HOMES[name]}", __name__), name)
        return value

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
