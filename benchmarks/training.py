"""An epoch of gcn_bilstm on EmoDB against the textbook version of the same size, on one core.

The textbook version joins a batch's graphs in one sparse matrix, as graph libraries do, and uses a
packed bidirectional nn.LSTM and torch's AdamW on shuffled batches, in float32. It is spared
Intona's other work: standardising, augmenting and clipping gradients. Intona trains in bfloat16
where the processor has it, so it is timed in float32 too. The sides take turns, and each one's best
epoch counts. First comes the paper's network, in which every frame is a step; the last line is the
ratio on default settings, where both sides pool frames before the LSTM.
"""

import copy
import time
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn
from torch.nn.utils.rnn import pack_sequence, pad_packed_sequence

from benchmarks.harness import emodb_folder, finish, network_task
from intona import api
from intona.models.networks.layers import mean_and_std
from intona.models.networks.loop import Trainer, new_network
from intona.runtime.devices import has_bfloat16
from intona.runtime.memory import reuse_freed_memory
from intona.runtime.workers import one_thread
from intona.settings import load_config

REPEATS = 5


class Chain(NamedTuple):
    frames: torch.Tensor
    edges: torch.Tensor
    weights: torch.Tensor

    @classmethod
    def of(cls, frames):
        """With self-loops, and Kipf and Welling's normalisation."""
        joined = torch.ones(len(frames), len(frames)).triu(-1).tril(1)
        roots = joined.sum(1).rsqrt()
        matrix = (roots[:, None] * joined * roots).to_sparse()
        return cls(frames, matrix.indices(), matrix.values())


class Textbook(nn.Module):
    def __init__(self, ours):
        super().__init__()
        body = ours.body
        self.convolutions = nn.ModuleList(copy.deepcopy(layer.linear) for layer in body.local)
        self.lstm = nn.LSTM(body.width, body.width, batch_first=True, bidirectional=True)
        back = {f"{k}_reverse": v for k, v in body.bilstm.back.state_dict().items()}
        self.lstm.load_state_dict(body.bilstm.ahead.state_dict() | back)
        self.norm, self.embed, self.classify = body.norm, body.embed, ours.classify
        self.pool = body.pool_frames

    def forward(self, graphs):
        sizes = [len(graph.frames) for graph in graphs]
        firsts, x = np.cumsum([0, *sizes[:-1]]), torch.cat([graph.frames for graph in graphs])
        edges = torch.cat([g.edges + first for g, first in zip(graphs, firsts, strict=True)], 1)
        weights = torch.cat([graph.weights for graph in graphs])
        joined = torch.sparse_coo_tensor(edges, weights, is_coalesced=True, check_invariants=False)
        for linear in self.convolutions:
            x = linear(torch.sparse.mm(joined, x)).relu()
        sequences = x.split(sizes)
        if self.pool > 1:
            padded = [F.pad(s, (0, 0, 0, -len(s) % self.pool)) for s in sequences]
            sequences = [s.unflatten(0, (-1, self.pool)).mean(1) for s in padded]
        packed = pack_sequence(sequences, enforce_sorted=False)
        states = self.lstm(packed._replace(data=self.norm(packed.data)))[0]
        return self.classify(self.embed(mean_and_std(*pad_packed_sequence(states, True))))


def cpu_seconds(function):
    start = time.process_time()
    function()
    return time.process_time() - start


def compare(task, config):
    clips, settings, rows = task.data.clips, task.training, np.arange(len(task.labels))
    ours = new_network(task, rows)
    graphs = [Chain.of(ours.batch([clips[row]])[0][0, : clips.lengths[row]]) for row in rows]
    theirs = Textbook(ours).eval()
    with torch.no_grad():
        outputs = ours.eval()(*ours.batch([clips[row] for row in range(32)]))[0]
        difference = (outputs - theirs(graphs[:32])).abs().max()
    assert difference < 1e-4, f"the outputs differ by {difference}"

    optimiser = torch.optim.AdamW(theirs.train().parameters(), settings.learning_rate)

    def textbook_epoch():
        for batch in torch.randperm(len(rows)).split(settings.batch_size):
            logits = theirs([graphs[row] for row in batch])
            optimiser.zero_grad()
            F.cross_entropy(logits, torch.tensor(task.labels)[batch]).backward()
            optimiser.step()

    default, exact = (
        Trainer(task, network, rows).epochs(rows, 100, settings.learning_rate)
        for network in (ours, new_network(task, rows))
    )

    def float32_epoch():
        with patch("intona.models.networks.layers.has_bfloat16", lambda device: False):
            next(exact)

    sides = (textbook_epoch, float32_epoch, lambda: next(default))
    their_s, float32_s, our_s = np.min([list(map(cpu_seconds, sides)) for _ in range(REPEATS)], 0)
    print(f"pool_frames {config.network.pool_frames}; outputs differ by {difference:.0e}")
    print(f"  textbook, float32: {their_s:.2f} s of CPU time, the best of {REPEATS} epochs")
    print(f"  Intona, float32: {float32_s:.3f} s, {their_s / float32_s:.1f}x")
    precision = "bfloat16" if has_bfloat16("cpu") else "float32"
    print(f"  Intona, by default ({precision}): {our_s:.3f} s, {their_s / our_s:.1f}x")
    return their_s / our_s


def main():
    reuse_freed_memory()  # As in a worker. Both sides gain by it.
    for overrides in (["network.pool_frames=1"], []):
        config = load_config(["model.device=cpu", *overrides])
        trial = api.trial(api.read_corpus(emodb_folder(), config), ["gcn_bilstm"], config, [])
        with api.temporary_features([trial]) as features, one_thread():
            ratio = compare(network_task(trial, features), config)
    finish(ratio, "the textbook network")


if __name__ == "__main__":
    main()
