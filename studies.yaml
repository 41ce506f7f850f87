# Studies, as optional stages of dvc.yaml.

studies: []  # any of tibetan, vietnamese, ensemble, features, speakers; each runs on every active corpus
full_studies: false  # true: the papers' own settings, or more draws; both take much longer
study_model: null  # the model that features and speakers ask about; null: bundle.model
