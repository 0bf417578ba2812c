"""Fast, checked least-squares SVMs and SVMs for CPUs, with scikit-learn's interface."""

from importlib.metadata import version
from pkgutil import extend_path

# In a checkout's root this folder hides the installed package. This finds the compiled modules there.
__path__ = extend_path(__path__, __name__)

from lssvm_fast import datasets, plot, solvers
from lssvm_fast._config import show_config
from lssvm_fast._estimators import (
    SVC,
    SVR,
    AutoLSSVMClassifier,
    AutoLSSVMRegressor,
    KernelRidge,
    LSSVMClassifier,
    LSSVMClassifierCV,
    LSSVMRegressor,
    LSSVMRegressorCV,
    NuSVC,
    NuSVR,
    OneClassSVM,
    RobustLSSVMRegressor,
    SparseLSSVMClassifier,
    SparseLSSVMRegressor,
)
from lssvm_fast._io import export_libsvm, load, save
from lssvm_fast._kernels import kernel_matrix

__version__ = version("lssvm_fast")
__all__ = [
    "SVC",
    "SVR",
    "AutoLSSVMClassifier",
    "AutoLSSVMRegressor",
    "KernelRidge",
    "LSSVMClassifier",
    "LSSVMClassifierCV",
    "LSSVMRegressor",
    "LSSVMRegressorCV",
    "NuSVC",
    "NuSVR",
    "OneClassSVM",
    "RobustLSSVMRegressor",
    "SparseLSSVMClassifier",
    "SparseLSSVMRegressor",
    "datasets",
    "export_libsvm",
    "kernel_matrix",
    "load",
    "plot",
    "save",
    "show_config",
    "solvers",
]

# Pickles then name these by their public path, which does not change between releases.
for _name in __all__:
    if isinstance(_item := globals()[_name], type):
        _item.__module__ = __name__
