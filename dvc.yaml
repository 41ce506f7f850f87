# Each stage runs the script of its name in stages/. A script takes its corpus and model from the
# stage's name, so that no name passes through a shell. docs/pipeline.md describes the whole.

vars:
  - studies.yaml

stages:
  link:
    foreach: ${corpora}
    do:
      desc: Link to the corpus's files, wherever they lie, so that DVC sees them change.
      cmd: sh stages/run link
      params: [corpus, demo]
      deps: [stages/link.py, src/intona/pipeline/sources.py]
      outs:
        - data/sources/${item}/settings.json: {cache: false}

  ingest:
    foreach: ${corpora}
    do:
      desc: Read and check every recording, and audit the corpus.
      cmd: sh stages/run ingest
      params: [ingest]
      deps:
        - data/sources/${item}/settings.json
        - data/sources/${item}/folder
        - data/sources/${item}/files
        - stages/ingest.py
        - src/intona/channels.py
        - src/intona/decoders/common.py
        - src/intona/decoders/ffmpeg.py
        - src/intona/decoders/libsndfile.py
        - src/intona/decoders/ogg.py
        - src/intona/decoders/opening.py
        - src/intona/interrupts.py
        - src/intona/staging.py
        - src/intona/audio.py
        - src/intona/corpus
        - src/intona/outputs.py
        - src/intona/pipeline/sources.py
        - src/intona/world.py
      outs:
        - data/manifests/${item}.json
        - results/audits/${item}.json

  split:
    foreach: ${corpora}
    do:
      desc: Add the corpora of split.train_on, and make the folds.
      cmd: sh stages/run split
      params: [split]
      deps:
        - data/manifests
        - stages/split.py
        - src/intona/audio.py
        - src/intona/channels.py
        - src/intona/corpus/duplicates.py
        - src/intona/corpus/fields.py
        - src/intona/corpus/fingerprint.py
        - src/intona/corpus/known.py
        - src/intona/corpus/matching.py
        - src/intona/decoders/common.py
        - src/intona/decoders/ffmpeg.py
        - src/intona/decoders/libsndfile.py
        - src/intona/decoders/ogg.py
        - src/intona/decoders/opening.py
        - src/intona/api.py
        - src/intona/corpus/combine.py
        - src/intona/corpus/manifest.py
        - src/intona/splits
      outs:
        - data/splits/${item}/manifest.json
        - data/splits/${item}/folds.json

  features:
    foreach: ${corpora}
    do:
      desc: Extract the feature sets that the active models read.
      cmd: sh stages/run features
      params:
        - models
        - adapt
        - audio
        - frames
        - praat
        - encoder
        - augment.copies
        - bundle.model
        - fusion.members
        - gmm.copies
        - gmm.features
        - model.device
        - network.features
        - rnn.features
        - svm.copies
      deps:
        - data/splits/${item}/manifest.json
        - stages/features.py
        - src/intona/channels.py
        - src/intona/decoders/common.py
        - src/intona/decoders/ffmpeg.py
        - src/intona/decoders/libsndfile.py
        - src/intona/decoders/ogg.py
        - src/intona/decoders/opening.py
        - src/intona/audio.py
        - src/intona/corpus/manifest.py
        - src/intona/devices.py
        - src/intona/features
        - src/intona/models/table.py
        - src/intona/world.py
      outs:
        - data/features/${item}

  graphs:
    desc: Build the graphs' edge weights with DGL, if an active model has a graph.
    cmd: sh stages/run graphs
    params: [graph, models, bundle.model, fusion.members]
    deps: [stages/graphs.py, src/intona/graphs, src/intona/models/table.py]
    outs: [data/graphs.npz]

  plan:
    foreach: ${corpora}
    do:
      desc: Write a key per model for its own code, settings and data. A changed key retrains it.
      cmd: sh stages/run plan
      params:
        [models, seed, repeats, model, augment, graph, network, rnn, wrn, gmm, svm, fusion, encoder,
         bundle, split]
      deps:
        - data/splits/${item}
        - data/features/${item}
        - data/graphs.npz
        - stages/plan.py
        - src/intona/corpus/fingerprint.py
        - src/intona/corpus/matching.py
        - src/intona/evaluation/baseline.py
        - src/intona/evaluation/confounds.py
        - src/intona/evaluation/marks.py
        - src/intona/features/hub.py
        - src/intona/features/weights.py
        - src/intona/splits/groups.py
        - src/intona/corpus/manifest.py
        - src/intona/devices.py
        - src/intona/evaluation/crossval.py
        - src/intona/evaluation/results.py
        - src/intona/evaluation/scores.py
        - src/intona/features/checkpoints.py
        - src/intona/features/sets.py
        - src/intona/features/store.py
        - src/intona/models
        - src/intona/pipeline/experiment.py
        - src/intona/splits/fold.py
      outs:
        - data/plans/${item}

  # No train stage depends on this one, so that `dvc repro train@demo-svm` trains that model alone.
  # It runs before them because it stands before them.
  fit:
    desc: Fit the folds of all outdated models in one pool of workers, into Intona's cache.
    cmd: sh stages/run fit
    params: [corpora, models]
    deps:
      - data/plans
      - stages/fit.py
      - src/intona/pipeline/experiment.py
    outs: [data/fitted.json]

  train:
    matrix:
      corpus: ${corpora}
      model: ${models}
    desc: Write one model's predictions on every fold, and train the folds that the cache lacks.
    cmd: sh stages/run train
    deps:
      - data/plans/${item.corpus}/${item.model}.json
      - stages/train.py
      - src/intona/pipeline/experiment.py
    outs:
      - data/predictions/${item.corpus}/${item.model}.npz

  aggregate:
    desc: Pool the folds into scores, predictions per utterance and the data of `dvc plots`.
    cmd: sh stages/run aggregate
    params: [corpora, models, adapt, audio, frames, split]
    deps:
      - data/splits
      - data/fitted.json
      - data/predictions
      - stages/aggregate.py
      - src/intona/corpus/fingerprint.py
      - src/intona/corpus/matching.py
      - src/intona/evaluation/baseline.py
      - src/intona/evaluation/confounds.py
      - src/intona/evaluation/jackknife.py
      - src/intona/evaluation/marks.py
      - src/intona/interrupts.py
      - src/intona/splits/groups.py
      - src/intona/staging.py
      - src/intona/corpus/manifest.py
      - src/intona/evaluation/export.py
      - src/intona/evaluation/results.py
      - src/intona/evaluation/scores.py
      - src/intona/evaluation/statistics.py
      - src/intona/models/table.py
      - src/intona/outputs.py
      - src/intona/pipeline/evaluations.py
      - src/intona/splits/fold.py
    metrics:
      - metrics/summary.json: {cache: false}
    outs:
      - metrics/details.json: {cache: false}
      - results/predictions.csv
      - results/plots

  bundle:
    foreach: ${corpora}
    do:
      desc: Fit bundle.model on the whole corpus, for `intona predict` and `intona serve`.
      cmd: sh stages/run bundle
      deps:
        - data/plans/${item}/bundle.json
        - stages/bundle.py
        - src/intona/interrupts.py
        - src/intona/splits/parts.py
        - src/intona/staging.py
        - src/intona/pipeline/experiment.py
        - src/intona/recognizer/bundle.py
        - src/intona/recognizer/card.py
        - src/intona/recognizer/settings.py
        - src/intona/recognizer/training.py
        - src/intona/splits/protocols.py
      outs:
        - results/bundles/${item}

  study:
    matrix:
      corpus: ${corpora}
      name: ${studies}
    desc: Run one paper's experiments. studies.yaml lists none by default.
    cmd: sh stages/run study
    params:
      - studies.yaml: [full_studies]
      - params.yaml:
          [seed, repeats, split, adapt, audio, frames, praat, graph, model, augment, network, rnn,
           wrn, gmm]
    deps:
      - data/splits/${item.corpus}/manifest.json
      - stages/study.py
      - src/intona
    outs:
      - results/studies/${item.corpus}/${item.name}

  report:
    desc: Write the HTML report, and print the models by rank.
    cmd: sh stages/run report
    params: [corpora, models, adapt, audio, frames, split]
    deps:
      - data/splits
      - data/predictions
      - stages/report.py
      - src/intona/channels.py
      - src/intona/corpus/fingerprint.py
      - src/intona/corpus/matching.py
      - src/intona/decoders/common.py
      - src/intona/decoders/ffmpeg.py
      - src/intona/decoders/libsndfile.py
      - src/intona/decoders/ogg.py
      - src/intona/decoders/opening.py
      - src/intona/evaluation/baseline.py
      - src/intona/evaluation/confounds.py
      - src/intona/evaluation/jackknife.py
      - src/intona/evaluation/marks.py
      - src/intona/evaluation/subgroups.py
      - src/intona/interrupts.py
      - src/intona/splits/groups.py
      - src/intona/staging.py
      - src/intona/audio.py
      - src/intona/corpus/audit.py
      - src/intona/corpus/manifest.py
      - src/intona/corpus/shortcuts.py
      - src/intona/evaluation/export.py
      - src/intona/evaluation/results.py
      - src/intona/evaluation/scores.py
      - src/intona/evaluation/statistics.py
      - src/intona/features/grid.py
      - src/intona/features/pitch.py
      - src/intona/models/table.py
      - src/intona/outputs.py
      - src/intona/pipeline/evaluations.py
      - src/intona/report
      - src/intona/splits/fold.py
      - src/intona/world.py
    outs:
      - results/report
      # Not cached, so that DVC runs the stage, which prints this, instead of restoring it.
      - results/ranking.txt: {cache: false}

  track:
    desc: Log the runs, the report and the bundles to MLflow. A repeat adds nothing.
    cmd: sh stages/run track
    params: [corpora, models, adapt, audio, frames, split]
    deps:
      - data/splits
      - data/predictions
      - results/bundles
      - results/report
      - stages/track.py
      - src/intona/corpus/fingerprint.py
      - src/intona/corpus/matching.py
      - src/intona/evaluation/baseline.py
      - src/intona/evaluation/confounds.py
      - src/intona/evaluation/jackknife.py
      - src/intona/evaluation/marks.py
      - src/intona/interrupts.py
      - src/intona/splits/groups.py
      - src/intona/staging.py
      - src/intona/corpus/manifest.py
      - src/intona/evaluation/export.py
      - src/intona/evaluation/results.py
      - src/intona/evaluation/scores.py
      - src/intona/evaluation/statistics.py
      - src/intona/models/table.py
      - src/intona/outputs.py
      - src/intona/pipeline/evaluations.py
      - src/intona/recognizer/bundle.py
      - src/intona/recognizer/card.py
      - src/intona/splits/fold.py
      - src/intona/tracking
    outs:
      # Neither cached nor in git, so that the stage runs in a fresh clone. No cached output may
      # have the same content, or DVC would restore this one from it.
      - data/tracked.json: {cache: false}

plots:
  - results/plots/confusion:
      template: confusion
      x: predicted
      y: actual
  - results/plots/curves:
      x: epoch
      y: [train_loss, validation_loss, validation_uar]
