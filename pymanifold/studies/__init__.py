"""The experiments of both papers."""

from .conjectures import QuadraticForms, perturbed_energy, quadratic_forms
from .convergence import ConvergenceStudy, convergence_study
from .images import ImageStudy, fetch_mnist_twos, image_study

__all__ = [
    "ConvergenceStudy",
    "ImageStudy",
    "QuadraticForms",
    "convergence_study",
    "fetch_mnist_twos",
    "image_study",
    "perturbed_energy",
    "quadratic_forms",
]
