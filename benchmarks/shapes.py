"""Generated data of several shapes."""

import numpy as np
from scipy import sparse
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import normalize


def table(rows, features, targets=1):
    random = np.random.default_rng(0)
    X = random.normal(size=(rows, features))
    Y = np.sin(X @ random.normal(size=(features, targets)) / features**0.5) + 0.3 * random.normal(size=(rows, targets))
    return X, Y[:, 0] if targets == 1 else Y


def images(rows, pixels=784):
    """Pixels from 0 to 1 that vary together, most of them 0; and ten classes."""
    random = np.random.default_rng(0)
    causes = random.normal(size=(rows, 40))
    X = np.clip(causes @ random.normal(size=(40, pixels)) / 6 + 0.3 * random.normal(size=(rows, pixels)) - 0.3, 0, 1)
    return X, causes[:, :10].argmax(axis=1)


def text(rows, words=50_000, length=120):
    """Unit rows of words whose frequencies follow Zipf's law; and two classes."""
    random = np.random.default_rng(0)
    used = (words ** random.random(rows * length)).astype(np.int32) - 1
    X = sparse.csr_array((np.ones(len(used)), (np.arange(rows, dtype=np.int32).repeat(length), used)), (rows, words))
    X = normalize(X.log1p() * np.log(2 + np.arange(words))).tocsr()
    return X, np.sign(X @ random.normal(size=words) + 0.3 * random.normal(size=rows))


def topics(rows, classes):
    X = text(rows)[0]
    return X, (X @ np.random.default_rng(0).normal(size=(X.shape[1], classes))).argmax(axis=1)


def small_classes(classes, each, features=50):
    random = np.random.default_rng(0)
    y = np.arange(classes).repeat(each)
    return random.normal(size=(classes, features))[y] + random.normal(size=(len(y), features)), y


def flr_system(rows, C=10.0):
    X, y = table(rows, 6)
    return rbf_kernel(X) + np.eye(rows) / C + 1, y
