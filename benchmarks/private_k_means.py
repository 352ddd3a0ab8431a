"""For privacy_budget.py: diffprivlib's k-means. It needs an older scikit-learn, so it runs in its own environment.

python private_k_means.py IN.npz OUT.npy
"""

import sys

import numpy as np
from diffprivlib.models import KMeans

if __name__ == "__main__":
    with np.load(sys.argv[1]) as given:
        rows, clusters, seed = given["rows"], int(given["clusters"]), int(given["seed"])
        bounds = rows.min(0), rows.max(0)  # given for nothing, though they are private too
        models = [KMeans(clusters, epsilon=epsilon, bounds=bounds, random_state=seed) for epsilon in given["epsilons"]]
    np.save(sys.argv[2], [model.fit(rows).labels_ for model in models])
