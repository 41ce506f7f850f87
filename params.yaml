# Every setting of Intona, with its default. Override one with -S key=value.

corpora: [demo]  # the active corpora: names from `corpus` below
models: [svm, gmm, lstm, crnn, cnn, cnn_lstm, gcn, gcn_bilstm, rnn, wrn, ensemble, fusion]
target: emotion  # or a number to predict: arousal, valence, dominance, or any column's header
paper: null  # tibetan, vietnamese, ensemble: that system as published, but for the keys you edit
paper_except: []  # keys that keep their value below under a paper, such as [model.loss]
seed: 0
repeats: 1  # train with this many seeds, counting up from `seed`, and report their mean
plugins: []  # Python files with models or feature sets of your own, which Intona may then run
precomputed: {}  # feature sets from CSV tables, such as {egemaps: egemaps.csv}

# Add an entry for each corpus of your own. Only its path is required.
# emodb and ravdess are downloaded if absent.
corpus:
  emodb: {path: data/raw/emodb, pattern: null, audio: null, columns: {}, tiers: {}}
  ravdess: {path: data/raw/ravdess, pattern: null, audio: null, columns: {}, tiers: {}}
  tbls1: {path: data/raw/tbls1, pattern: null, audio: null, columns: {}, tiers: {}}
  bkemo: {path: data/raw/bkemo, pattern: null, audio: null, columns: {}, tiers: {}}
  mine:
    path: data/raw/mine  # a table or a folder
    pattern: null  # fields in the files' names, such as "{speaker}/{emotion}_{text}"
    audio: null  # the folder of a table's recordings, if not the table's own
    columns:  # a header, or several as in "{session}_{actor}"; "": none; null: a usual header
      path: null
      emotion: null  # or a column per rater: "anna,ben" or "a*_cat"
      votes: null  # a column per emotion, with counts: "anger,joy" or "votes_*"
      rater: null  # for a row per rater
      arousal: null  # like emotion, for that target
      valence: null
      dominance: null
      speaker: null
      text: null
      gender: null
      start: null
      end: null
      fold: null
      channel: null
    tiers: {}  # what each tier of a TextGrid or ELAN file is, such as {mood: emotion, words: ignore}

demo:  # the synthetic corpus
  speakers: 8
  sentences: 6
  seed: 0

ingest:
  label_map: {}  # such as {joy: happiness}; applies to every corpus
  drop_labels: []
  skip_bad_files: false  # true: leave unreadable files out, and list them with the results
  channel: null  # where channels hold different voices: 1 or left, 2 or right, and so on, or mix
  na_speaker: null  # what the speaker NA is: name, missing; null: stop and ask

raters:  # where a corpus has several
  train_on: shares  # shares: each emotion's share of the votes; majority: the label alone

split:
  protocol: speaker  # speaker, loso, given, random, test1 to test4, cross_corpus
  folds: 5  # for speaker and random
  inner_folds: 5  # validation parts within the training side
  train_on: []  # other corpora: the training side of cross_corpus, else pooled into it
  other_speakers: []  # corpora whose speakers are in no other corpus, even where the ids are equal
  scales: {}  # the ends of each corpus's rating scale, such as {mine: [1, 5], other: [1, 7]}
  seed: 0

adapt:
  speaker: false  # normalise by each speaker's own recordings; results are marked speaker-adapted

audio:
  normalize_level: true
  trim_silence: true  # cut out the pauses, and all else that the detector does not take for speech
  detector: silero  # silero; energy, which trims only the quiet ends and takes music for speech

frames:
  window_ms: 25
  hop_ms: 10
  f0_floor_hz: 60
  f0_ceiling_hz: 700
  f0_tracker: autocorrelation  # autocorrelation; dio: WORLD's, which fails on telephone speech

praat:  # the Vietnamese paper's parameters
  moment_power: 2  # the exponent p of the spectral moments
  gender_ceilings: false  # true: the paper's F0 ceilings, 200 Hz male and 350 Hz female

select:  # the columns that every model reads of its feature set; both empty: all
  groups: []  # pitch, energy, spectrum, voice_quality, timing
  columns: []  # further columns, by name or as in mfcc_*

search:  # a model's setting may be a list, as in [0.1, 0.3], or a range, as in 0.1..0.5
  trials: 20  # the most candidates for each fold; a grid of up to this many is tried whole

graph:
  topology: chain  # chain, cycle
  directed: false
  propagation: kipf  # kipf, sum, laplacian (the Tibetan paper's eq. 4)

model:  # how every network trains
  loss: ce  # ce, ce_center
  center_weight: 0.01
  epochs: 40
  min_epochs: 30  # the best epoch from here on is kept
  patience: 10  # epochs without a better one that end a longer run early
  batch_size: 16
  learning_rate: 0.004
  weight_decay: 0.05
  label_smoothing: 0.1
  dropout: 0.2
  balance: weights  # weights, sampling, none
  refit_share: 0.25  # share of the epochs run again at the end, with the validation part added
  retrain: false  # true: instead, train anew on both parts, up to the epoch that validation chose
  device: auto  # auto, cpu, cuda; also for mixtures and encoders

augment:  # the training side of every network
  copies: [noise, channel, speed]  # altered copies of the audio
  time_mask: 0.1  # longest masked share of the frames
  feature_mask: 0.1  # longest masked share of the columns or bands
  offset: 0.3  # standard deviation of a random shift of each column
  mixup: 0.0  # alpha of the mixing weight's beta distribution; 0 is off

network:  # lstm, crnn, cnn, cnn_lstm, gcn, gcn_bilstm
  features: frame35
  hidden: 64
  pool_frames: 4  # frames averaged into one step of a recurrent layer

rnn:
  features: frame32
  window_frames: 8
  hidden: 96
  peepholes: false
  pooling: mean  # mean, attention

wrn:
  groups: 3  # 4, as in the paper, adds a first group of 16 channels
  blocks: 1  # residual blocks in each group
  width: 1  # k: the groups have 16, 16k, 32k and 64k channels
  segment_frames: 96

gmm:
  features: prm87
  columns: []  # a subset of the set's columns; empty is all of them
  components: 256
  method: map  # map: adapt a background model; em: one mixture per emotion, as in the paper
  covariance: diagonal  # full: as in the paper's eq. 12, which needs far more frames
  iterations: 3  # EM iterations after each split
  variance_floor: 0.3  # share of the global variance
  relevance: 32  # frames at which a component moves halfway from the background
  nuisance_directions: 6  # projected out, at most one per ten columns; 0 as in the paper
  copies: [speed]

svm:
  features: statistics  # of a set with frames, it reads each column's mean and deviation
  loss: squared  # squared: the least-squares SVM; hinge: the classic one
  copies: [noise, channel, speed, room]

fusion:
  members: [svm, svm_dynamics]

best:
  members: [whisper_small, whisper_medium, w2v_bert]  # general may stand in for whisper_small

encoder:
  checkpoints:  # hub names or folders: Whisper, w2v-BERT, or the wav2vec2 family
    whisper_base: openai/whisper-base
    whisper_small: openai/whisper-small
    whisper_medium: openai/whisper-medium
    whisper_large: openai/whisper-large-v3-turbo
    w2v_bert: facebook/w2v-bert-2.0
  depth: [0.4, 0.85]  # the layers kept, as shares of the depth
  precision: int8  # int8; auto: bfloat16 where the hardware has it, else float32; float32
  copies: [room]  # each costs another pass of the encoder

whisper_medium:  # in place of encoder.depth and encoder.copies
  depth: [0.4, 0.85]
  copies: []

w2v_bert:  # likewise
  depth: [0.2, 0.67]
  copies: []

finetune:  # whisper_lora, and so finetuned
  depth: [0.4, 0.7]  # shares of whisper_small's depth: the first layer is cached, the others tuned
  copies: []  # each costs another pass of the lower layers
  rank: 16  # of the adapters
  epochs: 3
  refit_epochs: 2  # run at the end, with the validation part added
  learning_rate: 0.002
  snippets: 16  # of 80 ms, drawn from each clip at each step

general:
  start: null  # a bundle of your own, trained with an encoder or general; null: the shipped model
  other_speakers: false  # true: that bundle heard other people, even where the ids are equal

bundle:
  model: svm  # the model that the pipeline fits on each whole corpus

run:  # no result depends on these, and no DVC stage hashes them
  workers: 0  # 0: as many as the cores and memory allow
  cluster: null  # null: local processes; local, or a scheduler's address: Dask
