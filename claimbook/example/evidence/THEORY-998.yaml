# Meng et al., arXiv 2202.05262. Probabilities and effects are in percentage points. A peak is the
# largest average indirect effect over the layers, and its depth is the layer's index over the
# number of layers. The criteria were fixed from §2.2 and Appendix B before the first run. There
# the state's peak is 0.47 of the total effect at depth 0.31, and the MLPs' peak is 4.1 times
# attention's at depth 0.35. Tolerances are 3 points for the total effect, and else a fifth of the
# value or 1 point, whichever is larger.

THEORY-998:
  script: cited_works/theory_998_causal_tracing.py
  covers: >-
    Causal tracing at the last subject token and at the last token, on those of our own 401 facts
    whose object is the model's top token, without a BOS token. The paper has 1,000 CounterFact
    prompts, selected by a looser rule. The noise is three times the standard deviation of the
    subjects' token embeddings. Not tested: the other tokens, the traces with severed MLPs (Figure
    3), and every result of editing CounterFact. `quick` and `large` run a smaller model with 2
    noise samples for the paper's 10, and `quick` scales the window to its depth. `paper` has not
    been run. Intervals resample facts, each with all of its noise samples.
  setting:
    model: openai-community/gpt2-xl
    window: 10  # adjacent MLP or attention layers that are restored together
    subject_token: last  # or first
  params:
    max_fact_count: 1000
    facts_file: null  # a CounterFact JSON file, instead of our list
    noise_sample_count: 10
    seed: 0
  profiles:
    quick: {model: openai-community/gpt2, window: 3, max_fact_count: 80, noise_sample_count: 2}
    large: {model: openai-community/gpt2-large, max_fact_count: 100, noise_sample_count: 2}
    paper: {}
  controls:
    first_subject_token: {subject_token: first}
  preconditions:
    - corrupted_probability <= 0.5 * clean_probability
  holds_if:
    - subject_state_peak >= 0.25 * total_effect
    - 0.15 <= subject_state_depth <= 0.6
    - 0.15 <= subject_mlp_depth <= 0.6
    - subject_mlp_peak >= 2 * subject_attention_peak
    - final_attention_peak > subject_attention_peak
  reported:
    total_effect: {value: 18.6, within: 3, where: "§2.2", quote: "18.6 points"}
    subject_state_peak: {value: 8.7, within: 1.74, where: "§2.2", quote: "8.7 points"}
    subject_state_depth: {value: 0.31, within: 0.1, where: "§2.2"}
    subject_mlp_peak: {value: 6.6, within: 1.32, where: "§2.2", quote: "6.6 points"}
    subject_attention_peak: {value: 1.6, within: 1, where: "§2.2", quote: "1.6 points"}
