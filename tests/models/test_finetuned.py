"""Fine-tuning Whisper's upper layers, on a small untrained checkpoint."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.numpy import load_file

import intona
from intona import IntonaError
from intona.features.encoders.whisper import THINNING, Whisper
from intona.features.store import Clips
from intona.models.finetuned import average
from intona.models.finetuned.adapted import Adapted, Adapter
from intona.models.finetuned.descent import snippets_of
from intona.models.fitted import Predictor, fit_model
from intona.models.interface import Data, Task
from intona.registry import Resolver

KEY = "encoder.checkpoints.whisper_small"


@pytest.fixture(scope="module")
def settings(tiny, random_whisper):
    quick = [f"{KEY}={random_whisper}", "encoder.copies=[]", "finetune.depth=[0.25, 0.75]"]
    return lambda *more: tiny(*quick, "encoder.precision=float32", "finetune.rank=4", *more)


def lora(config):
    return Resolver(config).model("whisper_lora")


def checkpoint(config):
    return lora(config).requests[0].spec.arguments[0]


def made_up(rating=False, count=96):
    """Clips of 1 to 40 frames, whose class shifts them. The last third validates."""
    rng, labels, rows = np.random.default_rng(0), np.arange(count) % 3, np.arange(count)
    shifts = 2 * rng.standard_normal((3, 16), "f")
    arrays = [shifts[k] + rng.standard_normal((i % 40 + 1, 16), "f") for i, k in enumerate(labels)]
    data = Data({"": Clips.of(arrays, map(str, range(16)))})
    task = Task("whisper_lora", data, labels, 3, ((rows[:64], rows[64:]),), 0)
    return (
        replace(task, labels=0 * labels, classes=1, graded=labels[:, None] + 1.0)
        if rating
        else task
    )


def test_an_adapter_and_its_gradients_equal_those_of_the_merged_weights():
    random = torch.Generator().manual_seed(0)
    weight, bias, x, up = (
        torch.randn(*shape, generator=random) for shape in [(6, 5), (6,), (2, 3, 5), (6, 2)]
    )
    adapter, x = Adapter(weight, bias, 2, random), x.requires_grad_()
    adapter.up.data = up
    found, expected = adapter(x), x @ (weight + adapter.up @ adapter.down).T + bias
    torch.testing.assert_close(found, expected)
    gradients = (
        torch.autograd.grad(y.sin().sum(), [x, adapter.up, adapter.down]) for y in (found, expected)
    )
    torch.testing.assert_close(*gradients)


@torch.no_grad()
def test_untrained_it_is_the_frozen_encoder_with_each_snippet_repeated(settings):
    """Against the frozen layers and torch's attention, for a batch of clips of two lengths."""
    found = checkpoint(settings())
    frozen, frames = Whisper(found, "cpu", torch.float32), np.array([10, 30])
    snippets = np.random.default_rng(0).standard_normal((2, 5, 16), "f")
    embeddings = Adapted(found, 4, 3).embed(snippets, frames)
    assert found.layers == (1, 2, 3)
    for own, steps, embedding in zip(snippets, 2 * frames, embeddings, strict=True):
        x, pooled = torch.from_numpy(own.repeat(steps // 5, 0)), []
        for layer, stored in zip(frozen.layers[1:], frozen.padding[1:], strict=True):
            after = [
                s[:, :, -(-steps // THINNING) :].repeat_interleave(THINNING, 2) for s in stored
            ]
            x = layer(x, after, None)[0]
            pooled += [x.mean(0), x.std(0, correction=0)]
        torch.testing.assert_close(embedding, torch.cat(pooled), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("frames", [1, 2, 7, 100])
def test_snippets_are_drawn_in_order_from_all_of_the_clip(frames):
    clip, rng = np.arange(frames, dtype="f")[:, None], np.random.default_rng(0)
    drawn = np.array([snippets_of(clip, 4, rng)[:, 0] for _ in range(200)])
    assert (np.diff(drawn) >= 0).all()
    assert set(drawn.ravel()) == (set(np.arange(frames - 1) + 0.5) or {0})


@pytest.mark.parametrize("precision", ["float32", "auto"])
def test_it_learns_with_every_adapter_and_a_clips_answer_is_its_own(settings, precision):
    config = settings(f"encoder.precision={precision}", "finetune.learning_rate=0.02")
    model, task = lora(config), made_up()
    fit = fit_model(model, task)
    assert list(fit.heldout) == list(range(64, 96))
    assert np.mean(fit.scores.argmax(1) == task.labels[64:]) > 0.85
    assert [array.any() for name, array in fit.state.items() if name.endswith(".up")] == [True] * 8
    predict, rows = Predictor(model, fit.state), np.array([50, 3])
    some = predict(Data({"": task.data.clips.take(rows)})).probabilities
    np.testing.assert_array_equal(some, predict(task.data).probabilities[rows])
    long = Clips.of([np.tile(task.data.clips[38], (50, 1))], task.data.clips.columns)  # 78 s
    assert predict(Data({"": long})).probabilities.argmax() == task.labels[38]


def test_the_seed_alone_decides_the_bytes(settings):
    model, task = lora(settings()), made_up()
    first, again, other = (model.fit(replace(task, seed=seed)).state for seed in (0, 0, 1))
    np.testing.assert_equal(first, again)
    assert not np.array_equal(first["net.weights"], other["net.weights"])


@pytest.mark.parametrize("refits", [True, False])
def test_the_validation_part_trains_only_after_it_is_scored_and_only_if_it_may(settings, refits):
    model, task = lora(settings()), replace(made_up(), refits=refits)
    labels = np.r_[task.labels[:64], np.roll(task.labels[64:], 1)]
    before, after = model.fit(task), model.fit(replace(task, labels=labels))
    np.testing.assert_array_equal(before.scores, after.scores)
    assert np.array_equal(before.state["net.weights"], after.state["net.weights"]) != refits


def test_it_learns_a_rating(settings):
    task = made_up(rating=True)
    fit = fit_model(lora(settings("finetune.learning_rate=0.02")), task)
    assert np.corrcoef(fit.scores[:, 0], task.graded[64:, 0])[0, 1] > 0.85


def test_a_members_temperature_does_not_change_its_share_of_the_average():
    scores = torch.randn(30, 2, 4, generator=torch.Generator().manual_seed(0)) / 2

    def averaged(temperatures):
        members = (scores / torch.tensor(temperatures)[:, None]).softmax(2).numpy()
        found = average.fit(Task("", Data(members=members), np.arange(30) % 4, 4, (), 0)).scores
        found = found - found.mean(1, keepdims=True)
        return found / found.std()

    np.testing.assert_allclose(averaged([1, 1]), averaged([1, 4]), atol=0.01)


def test_the_bundle_holds_only_what_changed_and_finds_a_moved_encoder(
    settings, tiny, demo, random_whisper, tmp_path
):
    folder = shutil.copytree(random_whisper, tmp_path / "encoder")
    config = settings(f"{KEY}={folder}", "finetune.epochs=1", "finetune.copies=[noise]")
    bundle = intona.train("demo", "finetuned", tmp_path / "bundle", config)
    stored = load_file(bundle / "weights.safetensors")
    kinds = {name.rpartition(".")[2] for name in stored if "net." in name}
    assert kinds == {"down", "up", "weights", "bias", "mean", "scale"}
    file = demo.file(demo.utterances[0])
    expected = intona.load(bundle).predict(file).probabilities
    moved = folder.rename(tmp_path / "moved")
    with pytest.raises(IntonaError, match=f"-S {KEY}=FOLDER"):
        intona.load(bundle)
    assert intona.load(bundle, tiny(f"{KEY}={moved}")).predict(file).probabilities == expected


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("finetune.depth=[0.7, 0.4]", "finetune.depth must be two rising shares"),
        ("finetune.depth=[0.45, 0.55]", "holds only layer 2"),
        ("finetune.learning_rate=1e9", "diverged. Lower finetune.learning_rate"),
    ],
)
def test_settings_that_cannot_work_are_refused(settings, setting, message):
    with pytest.raises(IntonaError, match=message):
        lora(settings(setting)).fit(made_up())


def test_speaker_adaptation_is_refused_before_the_corpus_is_read(settings):
    with pytest.raises(IntonaError, match=r"Set adapt\.speaker=false"):
        intona.evaluate("absent", "finetuned", settings("adapt.speaker=true"))


def test_only_whisper_is_tuned(settings, random_w2v_bert):
    with pytest.raises(IntonaError, match="Only Whisper"):
        checkpoint(settings(f"{KEY}={random_w2v_bert}"))
