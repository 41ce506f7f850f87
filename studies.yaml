# The papers' experiments, as optional stages of dvc.yaml.

studies: []  # any of tibetan, vietnamese, ensemble; each runs on every active corpus
full_studies: false  # true: the papers' own settings, which take much longer
