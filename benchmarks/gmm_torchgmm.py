"""Print the seconds of one torchgmm EM iteration. benchmarks/gmm.py runs this in torchgmm's venv.

It calls the hooks that Lightning's trainer calls in an epoch, so the trainer's cost is left out.
"""

import sys
import time
import timeit

import numpy as np
import torch
from torchgmm.bayes.gmm import GaussianMixtureModel, GaussianMixtureModelConfig
from torchgmm.bayes.gmm.lightning_module import GaussianMixtureLightningModule


def main():
    torch.set_num_threads(1)
    start = {name: torch.from_numpy(values) for name, values in np.load(sys.argv[1]).items()}
    model = GaussianMixtureModel(GaussianMixtureModelConfig(*start["means"].shape, "diag"))
    module = GaussianMixtureLightningModule(model)
    module.log = lambda *_, **__: None  # There is no trainer to log to.

    def iteration():
        model.component_probs.copy_(start["weights"])
        model.means.copy_(start["means"])
        model.precisions_cholesky.copy_(start["variances"].rsqrt())
        module.on_train_epoch_start()
        module.nonparametric_training_step(start["frames"], 0)
        module.nonparametric_training_epoch_end()

    print(min(timeit.repeat(iteration, timer=time.process_time, number=1, repeat=3)))


if __name__ == "__main__":
    main()
