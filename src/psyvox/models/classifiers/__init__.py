"""Classifier families, one per module. `CLASSIFIER_GRIDS` maps each family to its hyperparameter grid."""

import importlib
import pkgutil

from psyvox.models.base import Hyperparameters, ModelFamily

_FAMILY_MODULES = [importlib.import_module(f"{__name__}.{module.name}") for module in pkgutil.iter_modules(__path__)]

CLASSIFIER_GRIDS: dict[type[ModelFamily], tuple[Hyperparameters, ...]] = {
    module.FAMILY: module.GRID for module in _FAMILY_MODULES
}
