"""scikit-learn's contract: validation, labels and attributes. The numerics are in the packages below."""

from lssvm_fast._estimators.auto import AutoLSSVMClassifier, AutoLSSVMRegressor
from lssvm_fast._estimators.kernel_ridge import KernelRidge
from lssvm_fast._estimators.lssvm import LSSVMClassifier, LSSVMRegressor
from lssvm_fast._estimators.migration import FORMAT_VERSION, upgraded
from lssvm_fast._estimators.one_class import OneClassSVM
from lssvm_fast._estimators.robust import RobustLSSVMRegressor
from lssvm_fast._estimators.sparse import SparseLSSVMClassifier, SparseLSSVMRegressor
from lssvm_fast._estimators.svc import SVC, NuSVC
from lssvm_fast._estimators.svm import SupportVectorModel
from lssvm_fast._estimators.svr import SVR, NuSVR
from lssvm_fast._estimators.targets import MOST_CLASSES, check_labels, check_targets
from lssvm_fast._estimators.tuned import LSSVMClassifierCV, LSSVMRegressorCV

__all__ = [
    "FORMAT_VERSION",
    "MOST_CLASSES",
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
    "SupportVectorModel",
    "check_labels",
    "check_targets",
    "upgraded",
]
