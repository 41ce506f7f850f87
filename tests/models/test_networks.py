from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pytest
import torch
from torch import nn

from intona.features.store import Clips
from intona.graphs.build import graph_weights
from intona.models.fitted import Predictor, fit_model
from intona.models.interface import Data, Task
from intona.models.networks import layers
from intona.models.networks.batches import augmented, epoch_batches
from intona.models.networks.layers import BiLstm, mean_and_std
from intona.models.networks.loop import Trainer, new_network, train
from intona.models.networks.losses import Loss, center_loss
from intona.models.networks.rnn_layers import PeepholeLstm
from intona.models.networks.tibetan import DESIGNS
from intona.models.networks.wrn_layers import WrnBody, segment_statistics
from intona.registry import Resolver
from intona.runtime.errors import IntonaError

NETWORKS = [*DESIGNS, "rnn", "wrn"]


def task_for(name, config, labels=None):
    """Clips of 1 to 120 frames in which the label raises one column."""
    rng = np.random.default_rng(0)
    labels = np.arange(90) % 3 if labels is None else labels
    lengths = [1, 2, *rng.integers(3, 121, len(labels) - 2)]
    clips = [
        rng.normal(3 * np.eye(9)[3 * y], size=(n, 9)).astype("f4")
        for y, n in zip(labels, lengths, strict=True)
    ]
    data = Data({"": Clips.of(clips, "abcdefghi")})
    inner = ((np.arange(60), np.arange(60, 90)),)
    graph = graph_weights(config.graph) if "gcn" in name else None
    return Task(name, data, labels, 3, inner, 0, graph)


def loop_task(name, config, labels=None):
    """The task as the training loop is given it."""
    model = Resolver(config).model(name)
    with patch("intona.models.networks.loop.train", lambda task: task):
        return model.part.fit(task_for(name, config, labels), *model.settings.values())


@pytest.mark.parametrize(
    ("name", "setting"),
    [
        *[(name, "seed=0") for name in NETWORKS],
        ("gcn_bilstm", "graph.topology=cycle"),
        ("gcn_bilstm", "network.pool_frames=1"),
        ("rnn", "rnn.peepholes=true"),
        ("rnn", "rnn.pooling=attention"),
        ("wrn", "wrn.blocks=2"),
        ("wrn", "wrn.groups=4"),
    ],
)
def test_outputs_do_not_depend_on_batch_or_padding(name, setting, tiny):
    task = loop_task(name, tiny(setting))
    network, clips = new_network(task, np.arange(90)), task.data.clips.take(np.arange(9))
    for alone, together in zip(network.read(clips), network.read(clips, together=9), strict=True):
        np.testing.assert_allclose(alone[0], together[0], atol=2e-5)


@pytest.mark.parametrize("name", NETWORKS)
def test_every_network_learns_and_honours_the_loss(name, tiny):
    def spread(loss):
        epochs = 25 if name == "wrn" else 10  # Its wide centres take longer to arrive.
        settings = [f"model.epochs={epochs}", "model.center_weight=0.1", "network.hidden=16"]
        config = tiny(f"model.loss={loss}", *settings)
        model, task = Resolver(config).model(name), task_for(name, config)
        result = Predictor(model, fit_model(model, task).state)(task.data)
        assert (result.probabilities.argmax(1) == task.labels).mean() > 0.85
        return np.mean([result.embeddings[task.labels == y].var(0).sum() for y in range(3)])

    assert spread("ce_center") < spread("ce")


def test_bilstm_equals_a_packed_bidirectional_lstm():
    ours, reference = BiLstm(3, 4).eval(), nn.LSTM(3, 4, batch_first=True, bidirectional=True)
    back = {f"{name}_reverse": value for name, value in ours.back.state_dict().items()}
    reference.load_state_dict(ours.ahead.state_dict() | back)
    x, lengths = torch.randn(2, 7, 3), torch.tensor([7, 4])
    packed = reference(nn.utils.rnn.pack_padded_sequence(x, lengths, batch_first=True))[0]
    expected, got = nn.utils.rnn.pad_packed_sequence(packed, batch_first=True)[0], ours(x, lengths)
    for i, n in enumerate(lengths):
        torch.testing.assert_close(
            torch.cat([got[i, :n, :4], got[i, :n, 4:].flip(0)], 1), expected[i, :n]
        )


def test_an_lstm_trained_in_runs_equals_one_run(monkeypatch):
    monkeypatch.setattr(layers, "has_bfloat16", lambda device: False)
    monkeypatch.setattr(layers, "_STEPS_A_RUN", 8)
    lstm, x = nn.LSTM(3, 4), torch.randn(11, 2, 3, requires_grad=True)
    outputs = layers.recur(lstm, x), lstm(x)[0]
    torch.testing.assert_close(*outputs)
    inputs = [x, *lstm.parameters()]
    torch.testing.assert_close(*(torch.autograd.grad(y.square().sum(), inputs) for y in outputs))


@pytest.mark.parametrize("frames", [2, 3, 4])
def test_windows_and_both_directions_have_the_numerical_gradient(frames):
    torch.manual_seed(frames)
    x, lengths = torch.randn(3, 8, 2, dtype=torch.float64), torch.tensor([8, 1, 5])
    bilstm = BiLstm(2, 2).double().eval()
    for own, n, got, steps in zip(x, lengths, *layers.pooled(x, lengths, frames), strict=True):
        expected = torch.stack([window.sum(0) / frames for window in own[:n].split(frames)])
        torch.testing.assert_close(got[:steps], expected)
    x.requires_grad_()
    assert torch.autograd.gradcheck(lambda x: bilstm(*layers.pooled(x, lengths, frames)), x)


def test_the_loss_is_weighted_and_smoothed_cross_entropy(tiny):
    torch.manual_seed(0)
    logits, targets, weights = torch.randn(5, 3), torch.rand(5, 3).softmax(1), torch.rand(3)
    got = Loss(tiny("model.label_smoothing=0.2").model, weights, 1)(logits, None, targets, 1)
    each = nn.functional.cross_entropy(logits, targets, reduction="none", label_smoothing=0.2)
    torch.testing.assert_close(got, (each * (targets @ weights)).mean())


def test_pooling_equals_torch_on_each_utterance_and_has_the_numerical_gradient():
    x = torch.randn(3, 6, 2, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    lengths = torch.tensor([6, 1, 4])
    for own, n, got in zip(x, lengths, mean_and_std(x, lengths), strict=True):
        variance, mean = torch.var_mean(own[:n], 0, correction=0)
        torch.testing.assert_close(got, torch.cat([mean, (variance + 1e-4).sqrt()]))
    assert torch.autograd.gradcheck(lambda x: mean_and_std(x, lengths), x.requires_grad_())


@pytest.mark.parametrize("name", DESIGNS)
def test_training_in_bfloat16_follows_the_float32_gradient(name, tiny, monkeypatch):
    task = loop_task(name, tiny("model.dropout=0", "model.device=cpu"))
    torch.manual_seed(0)
    network = new_network(task, np.arange(90)).train()
    batch, gradients = network.batch([task.data.clips[i] for i in range(16)]), []
    for reduced in (False, layers.has_bfloat16("cpu")):
        monkeypatch.setattr(layers, "has_bfloat16", lambda device, reduced=reduced: reduced)
        loss = nn.functional.cross_entropy(network(*batch)[0], torch.tensor(task.labels[:16]))
        parts = torch.autograd.grad(loss, list(network.parameters()))
        gradients.append(torch.cat([part.flatten() for part in parts]))
    if not reduced:
        pytest.skip("needs a processor with bfloat16")
    assert 0 < (gradients[1] - gradients[0]).norm() < 0.2 * gradients[0].norm()


@pytest.mark.parametrize(("columns", "reduced"), [(1, False), (3, False), (17, True)])
@pytest.mark.parametrize("name", ["wrn", "crnn"])
def test_narrow_images_are_convolved_in_float32(name, columns, reduced, tiny):
    body, types = loop_task(name, tiny()).body(columns), []
    stem = next(layer for layer in body.modules() if isinstance(layer, nn.Conv2d))
    stem.register_forward_hook(lambda layer, inputs, output: types.append(output.dtype))
    body(torch.randn(16, 96, columns), torch.full([16], 96)).square().mean().backward()
    assert types == [torch.bfloat16 if reduced and layers.has_bfloat16("cpu") else torch.float32]
    assert stem.weight.grad.abs().max() < 100


def test_peepholes_follow_the_equations():
    ours, x = PeepholeLstm(2, 1), torch.randn(1, 5, 2)
    nn.init.normal_(ours.peepholes)
    w, b, u, p = (
        t.detach().numpy()
        for t in (*ours.from_input.parameters(), ours.from_output.weight, ours.peepholes)
    )
    h = c = 0.0
    for step in x[0].numpy():
        i, f, g, o = w @ step + b + u[:, 0] * h
        c = c / (1 + np.exp(-f - p[1, 0] * c)) + np.tanh(g) / (1 + np.exp(-i - p[0, 0] * c))
        h = np.tanh(c) / (1 + np.exp(-o - p[2, 0] * c))
    assert ours(x)[0][0, -1].item() == pytest.approx(h, abs=1e-6)


def test_center_loss_by_hand_and_its_gradient_moves_the_centres():
    centres = torch.tensor([[0.0, 0], [1, 1]], requires_grad=True)
    loss = center_loss(torch.tensor([[3.0, 4], [1, 2]]), torch.eye(2), centres)
    loss.sum().backward()
    assert loss.tolist() == [12.5, 0.5]
    assert centres.grad.tolist() == [[-3, -4], [0, -1]]


@pytest.mark.parametrize(("epoch", "pull"), [(1, 0), (10, 0), (15, 0.5), (20, 1), (50, 1)])
def test_centres_learn_from_the_start_and_pull_only_later(tiny, epoch, pull):
    settings = tiny("model.loss=ce_center", "model.center_weight=1", "model.epochs=40").model
    loss, embedding = Loss(settings, torch.ones(2), 1), torch.tensor([[2.0]], requires_grad=True)
    loss(torch.zeros(1, 2), embedding, torch.eye(2)[:1], epoch).backward()
    assert (embedding.grad.item(), loss.centres.grad[0].item()) == (2 * pull, -2)


def test_a_step_equals_torch_adamw_after_clipping(tiny):
    task = loop_task("cnn", tiny("model.dropout=0"))
    ours, theirs = (new_network(task, np.arange(90)) for _ in range(2))
    theirs.load_state_dict(ours.state_dict())
    trainer = Trainer(task, ours, np.arange(90))
    optimiser = torch.optim.AdamW(
        theirs.parameters(), 0.01, (0.9, 0.99), weight_decay=task.training.weight_decay
    )
    batch = ours.batch([task.data.clips[i] for i in range(8)])
    for gain in (100, 0.1, 100):
        trainer.step(gain * ours(*batch)[0].square().mean(), 0.01)
        optimiser.zero_grad()
        (gain * theirs(*batch)[0].square().mean()).backward()
        nn.utils.clip_grad_norm_(theirs.parameters(), 2)
        optimiser.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict(), atol=2e-4, rtol=0)


def test_segments_cover_a_clip_and_give_the_four_statistics(tiny):
    body = WrnBody(9, tiny("wrn.segment_frames=40").wrn)
    for frames in (1, 39, 40, 41, 333):
        pieces = body.pieces(np.arange(frames)[:, None])
        assert {len(piece) for piece in pieces} == {40}
        assert set(np.concatenate(pieces).ravel()) == set(range(frames))
    got = segment_statistics(np.log([[0.9, 0.1], [0.6, 0.4], [0.3, 0.7]]))
    np.testing.assert_allclose(got, [0.6, 0.4, 0.3, 0.1, 0.9, 0.7, 2 / 3, 1 / 3])


def test_balanced_sampling_evens_out_the_emotions(tiny):
    task = loop_task(
        "cnn", tiny("model.balance=sampling", "augment.mixup=0"), np.repeat([0, 1, 2], [76, 7, 7])
    )
    network, rng = new_network(task, np.arange(90)), np.random.default_rng(0)
    drawn = torch.cat(
        [t for _ in range(9) for *_, t in epoch_batches(task, np.arange(90), network, rng)]
    )
    np.testing.assert_allclose(drawn.mean(0), 1 / 3, atol=0.06)


def test_masks_and_mixup(tiny):
    def run(*settings):
        off = [f"augment.{key}=0" for key in ("offset", "time_mask", "feature_mask", "mixup")]
        x, targets = torch.arange(1.0, 21).view(20, 1, 1).repeat(1, 50, 10), torch.eye(20)
        return augmented(
            x,
            torch.full([20], 50),
            targets,
            tiny(*off, *settings).augment,
            np.random.default_rng(0),
        )

    assert 5 < (run("augment.time_mask=0.2")[0] == 0).all(2).sum(1).max() <= 10
    assert (run("augment.feature_mask=0.3")[0] == 0).all(1).sum(1).max() == 3
    x, _, targets = run("augment.mixup=1")
    torch.testing.assert_close(x[:, 0, 0], targets @ torch.arange(1.0, 21))
    assert targets.max(1).values.min() < 0.8


def test_early_stopping_keeps_the_best_epoch(tiny):
    config = tiny("model.epochs=200", "model.min_epochs=3", "model.patience=4")
    task = loop_task("cnn", config)
    task.labels[60:] = (task.labels[60:] + 1) % 3  # Learning can only make validation worse.
    fit = train(task)
    losses = fit.curves["validation_loss"]
    assert fit.chosen["epoch"] == 3 + np.argmin(losses[2:]) == len(losses) - 4


@pytest.mark.parametrize("refits", [True, False])
def test_retraining_starts_anew_on_all_rows_and_keeps_the_heldout_scores(tiny, refits):
    def run(retrain):
        config = tiny(f"model.retrain={retrain}", "model.epochs=3", "model.refit_share=0")
        with patch("intona.models.networks.loop.epoch_batches", wraps=epoch_batches) as spy:
            fit = train(replace(loop_task("cnn", config), refits=refits))
        return fit, [call.args[1:3] for call in spy.call_args_list]

    (plain, first), (fit, epochs) = run("false"), run("true")
    np.testing.assert_array_equal(fit.scores, plain.scores)
    added = epochs[len(first) :]
    assert [len(rows) for rows, _ in added] == [90] * fit.chosen["epoch"] * refits
    assert all(network is not epochs[0][1] for _, network in added)
    final = added[-1][1].arrays() if refits else plain.state
    np.testing.assert_equal(fit.state, final)


def test_a_diverging_loss_is_an_error(tiny):
    with pytest.raises(IntonaError, match=r"diverged.*learning_rate"):
        train(loop_task("cnn", tiny("model.learning_rate=1e6")))
