# Each stage runs the script of its name in stages/. A script takes its corpus and model from the
# stage's name, so that no name passes through a shell.
#
# `plan` alone judges what is stale. Every other stage depends on its key in data/plans, and on the
# outputs of earlier stages that it reads.

vars:
  - studies.yaml

stages:
  plan:
    desc: Write a key per stage for its code, libraries, settings, recordings and weights.
    cmd: sh stages/run plan
    always_changed: true
    outs: [data/plans]

  ingest:
    foreach: ${corpora}
    do:
      desc: Read and check every recording, and audit the corpus.
      cmd: sh stages/run ingest
      deps:
        - data/plans/ingest/${item}
      outs:
        - data/manifests/${item}.json
        - results/audits/${item}.json

  split:
    foreach: ${corpora}
    do:
      desc: Add the corpora of split.train_on, and make the folds.
      cmd: sh stages/run split
      deps: [data/plans/split, data/manifests]
      outs:
        - data/splits/${item}/manifest.json
        - data/splits/${item}/folds.json

  features:
    foreach: ${corpora}
    do:
      desc: Extract the feature sets that the active models read.
      cmd: sh stages/run features
      deps:
        - data/plans/features
        - data/splits/${item}/manifest.json
      outs:
        - data/features/${item}

  graphs:
    desc: Build the graphs' edge weights, for the active models that have a graph.
    cmd: sh stages/run graphs
    deps: [data/plans/graphs]
    outs: [data/graphs]

  train:
    matrix:
      corpus: ${corpora}
      model: ${models}
    desc: Train one model on every fold, and write its predictions.
    cmd: sh stages/run train
    deps:
      - data/plans/train/${item.model}
      - data/splits/${item.corpus}
      - data/features/${item.corpus}/${item.model}.json
      - data/graphs/${item.model}.npz
    outs:
      - data/predictions/${item.corpus}/${item.model}.npz

  aggregate:
    desc: Pool the folds into scores, predictions per utterance and the data of `dvc plots`.
    cmd: sh stages/run aggregate
    deps: [data/plans/aggregate, data/splits, data/predictions]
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
        - data/plans/bundle
        - data/splits/${item}
        - data/features/${item}/${bundle.model}.json
        - data/graphs/${bundle.model}.npz
      outs:
        # DVC leaves it in place, so that the stage can keep a card that the user has edited.
        - results/bundles/${item}: {persist: true}

  study:
    matrix:
      corpus: ${corpora}
      name: ${studies}
    desc: Run one study. studies.yaml lists none by default.
    cmd: sh stages/run study
    deps:
      - data/plans/study
      - data/splits/${item.corpus}/manifest.json
    outs:
      - results/studies/${item.corpus}/${item.name}

  report:
    desc: Write the HTML report, and the models by rank.
    cmd: sh stages/run report
    deps: [data/plans/report, data/splits, data/predictions]
    outs: [results/report, results/ranking.txt]

  track:
    desc: Print the ranking, and log the runs, the report and the bundles to MLflow.
    cmd: sh stages/run track
    deps:
      - data/plans/track
      - data/predictions
      - results/bundles
      - results/ranking.txt
      - results/report
    outs:
      # It lies beside the database and is not cached, so the stage runs if that folder is gone.
      - mlflow/logged.json: {cache: false}

plots:
  - results/plots/confusion:
      template: confusion
      x: predicted
      y: actual
  - results/plots/curves:
      x: epoch
      y: [train_loss, validation_loss, validation_uar]
  # For a numeric target.
  - results/plots/ratings:
      template: scatter
      x: actual
      y: predicted
  - results/plots/rating_curves:
      x: epoch
      y: [train_loss, validation_loss, validation_ccc]
