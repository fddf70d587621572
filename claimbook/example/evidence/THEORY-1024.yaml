# Hase et al., arXiv 2301.04213. R² and rewrite scores are in percent. The criteria were fixed from
# §4 before the first run. The bound of 3.2 points is the largest gain of any editing method in the
# paper; ROME's own gain there is 0.1. The precondition on ROME is the bound of NOTE-782.C5.

THEORY-1024:
  script: cited_works/theory_1024_edit_success.py
  covers: >-
    ROME's rewrite score for a false object, regressed on the edited layer, on the fact's tracing
    effect in that layer, and on both with their interaction. The tracing effect is that of a window
    of MLPs at the best token, as a fraction of the total effect. We limit it to between 0 and 1,
    and omit facts whose total effect is not positive, since outliers would lower its R². R² is
    adjusted for the number of coefficients, which matters for our samples and not for the paper's.
    As in the paper, the last layer is included, although an edit of the subject there cannot reach
    the prediction; `added_r2_before_last` omits it and is not judged. The 96% is compared, but no
    condition rests on it. The facts are those of our own 401 that the model knows, not 652 of
    CounterFact, and the covariance comes from text that GPT-2 Small generates. ROME has its
    constants for GPT-2 XL, where the paper raises the KL weight for GPT-J. Other editing methods,
    objectives and scores are not tested. `quick` and `large` run GPT-2 with fewer layers and noise
    samples, and fit ROME on the bare prompt alone. `paper` has not been run. The control discards
    each edit whose tracing effect is not above its layer's median, so that tracing does predict
    success.
  setting:
    model: EleutherAI/gpt-j-6b
    layers: [0, 4, 5, 8, 12, 16, 20, 24, 27]  # the paper counts from 1
    window: 5  # adjacent MLPs that are restored together
    discard_untraced_edits: false
  params:
    max_fact_count: 652
    facts_file: null  # a CounterFact JSON file, instead of our list
    noise_sample_count: 10
    tokens_per_neuron: 16
    rome_prefix_count: 20
    seed: 0
  profiles:
    quick:
      model: openai-community/gpt2
      layers: [0, 3, 6, 9, 11]
      window: 3
      max_fact_count: 24
      noise_sample_count: 2
      tokens_per_neuron: 3
      rome_prefix_count: 0
    large:
      model: openai-community/gpt2-large
      layers: [0, 7, 14, 21, 28, 35]
      window: 7
      max_fact_count: 40
      noise_sample_count: 2
      tokens_per_neuron: 3
      rome_prefix_count: 0
    paper: {}
  controls:
    tracing_decides: {discard_untraced_edits: true}
  preconditions:
    - corrupted_probability <= 0.5 * clean_probability
    - best_layer_rewrite >= 50
  holds_if:
    - added_r2 <= 3.2
    - tracing_r2 <= 0.5 * layer_r2
  reported:
    layer_r2: {value: 94.7, within: 10, where: Table 1, quote: "94.7%"}
    tracing_r2: {value: 1.6, within: 3, where: Table 1, quote: "1.6%"}
    added_r2: {value: 0.1, within: 1, where: Table 1, quote: "0.1 points"}
    # The paper gives a lower bound of 96, and no score exceeds 100.
    lowest_rewrite_before_last: {value: 98, within: 2, where: "§4.1"}
